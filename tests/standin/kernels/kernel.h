/* Host versions of our kernels: serial C on the same argument structs. Each file here mirrors the
 * module of its name. To add a kernel, give it a row in its module's table; to add a module, name
 * it in STANDIN_MODULES. */
#ifndef GN_TESTS_STANDIN_KERNELS_KERNEL_H
#define GN_TESTS_STANDIN_KERNELS_KERNEL_H

#include "base/view.h"
#include "gpu/runtime/arguments.h"
#include "tests/standin/internal.h"

// clang-format off
#define STANDIN_MODULES(X) \
    X(chol_block) X(chol_fragments) X(chol_left) X(chol_ragged) X(chol_thread) X(chol_warp) \
    X(compact) X(design) X(gram) X(hessian) X(many) X(qr_blocked) X(qr_tall) X(selection) X(views)
// clang-format on

typedef struct standin_grid {
    int64_t x, y, threads;
} standin_grid;

/* A module is an array of these, which ends with a NULL name. */
typedef struct standin_kernel {
    const char *name;
    void (*run)(const void *arguments, standin_grid grid);
    size_t argument_bytes;
} standin_kernel;

#define STANDIN_DECLARE_MODULE(name) extern const standin_kernel standin_module_##name[];
STANDIN_MODULES(STANDIN_DECLARE_MODULE)

/* The same view at host addresses. It must lie inside one device allocation, or be absent. */
gamnum_view resolved(gamnum_view view);

/* Resolves, in place, each view that it is given a pointer to. */
#define RESOLVE(...) resolve_each((gamnum_view *const[]){__VA_ARGS__, NULL})
void resolve_each(gamnum_view *const *views);

/* Resolves the sink of so many items. */
gn_sink resolved_sink(gn_sink sink, int64_t items);
void report_outcome(gn_sink sink, int64_t item, gamnum_status status, int pivot);

/* An element of the first item of a resolved view, of floats or doubles. */
void put(gamnum_view view, int64_t row, int64_t col, double value);

static inline double element_or(gamnum_view view, int64_t row, int64_t col, double absent) {
    return gn_present(view) ? gn_element(view, row, col) : absent;
}

static inline gamnum_view item_of(gamnum_view view, int64_t item) {
    return gn_items(view, item, 1);
}

/* Replaces the lower triangle of a packed n x n matrix by its Cholesky factor. Returns 0, or the
 * pivot, from 1, that is not positive. */
int factor_lower(double *a, int64_t n);

/* Replaces b by (L L')^-1 b. */
void solve_with_factor(const double *l, int64_t n, double *b);

/* Fills a zeroed n x n matrix with (L L')^-1. */
void invert_with_factor(const double *l, int64_t n, double *inverse);
double logdet_from_factor(const double *l, int64_t n);

#endif
