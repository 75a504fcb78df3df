/* The CPU suites, with one thread on both sides. */
#include "tests/bench/bench.h"

#include <cblas.h>

// clang-format off
#define SUITES(X) \
    X(cpu_cholesky) \
    X(cpu_solve) \
    X(cpu_step) \
    X(cpu_many) \
    X(cpu_eigen) \
    X(cpu_qr)
// clang-format on

SUITES(BENCH_DECLARE)

static void start(void) { openblas_set_num_threads(1); }

int main(int argc, char **argv) {
    static const bench_suite *const suites[] = {SUITES(BENCH_ADDRESS) NULL};
    return bench_main(&(bench_program){suites, "cpu", "1", start}, argc, argv);
}
