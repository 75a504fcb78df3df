/* The symmetric eigenproblem on LAPACK. */
#include "base/elements.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/items.h"

#include <inttypes.h>

static int decompose_item(const gn_item *item) {
    bool vectors = gn_present(item->operand[GN_EIG_VECTORS]);
    gamnum_view work = vectors ? item->operand[GN_EIG_VECTORS] : item->temporary[0];
    gn_copy(item->operand[GN_EIG_A], work, GN_LOWER);
    return gn_syevd(work, item->operand[GN_EIG_VALUES], vectors);
}

static gamnum_status run(const gn_job *job, gn_result *result) {
    bool vectors = gn_present(job->operand[GN_EIG_VECTORS]);
    if (!gn_syevd_fits(job->n, vectors)) {
        return gn_result_fail(result, GAMNUM_TOO_LARGE,
                              "order %" PRId64 " needs more workspace than LAPACK can index",
                              job->n);
    }
    gn_item_method method = {decompose_item, .temporary = {{vectors ? 0 : job->n, job->n}}};
    return gn_cpu_each_item(job, &method, result);
}

const gn_cpu_kernel gn_cpu_lapack_syevd = {"lapack", GN_OP_BIT(SYEVD), NULL, run};
