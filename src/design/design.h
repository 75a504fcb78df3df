/* The design's insides, and what the calls on it share. */
#ifndef GN_DESIGN_DESIGN_H
#define GN_DESIGN_DESIGN_H

#include "base/terms/terms.h"
#include "src/context/context.h"

/* Leaves the function with any status but GAMNUM_OK. */
#define GN_CHECK(call)                                                                             \
    do {                                                                                           \
        gamnum_status gn_checked = (call);                                                         \
        if (gn_checked != GAMNUM_OK) {                                                             \
            return gn_checked;                                                                     \
        }                                                                                          \
    } while (0)

/* Sums of a few p x p matrices then stay far inside 64 bits. */
enum { GN_MAX_COLUMNS = 1 << 20 };

typedef struct gn_shard {
    int index, count;
    gamnum_sum_fn sum; /* NULL if the design holds every row */
    void *user_data;
    bool failure_known; /* every shard is leaving the current call */
} gn_shard;

struct gamnum_design {
    gamnum_context *context;
    gamnum_view x;           /* where there are terms, only its shape */
    gn_terms *terms;         /* or NULL */
    gn_cache cache;          /* of x, or of the terms */
    gn_cache expanded_cache; /* of the terms as X, for the ops that need that */
    gn_shard shard;
    bool x_is_finite;               /* known to be */
    gamnum_view device_matrices[2]; /* p x p, on the device that holds X; kept between calls */
};

/* A job on X, whose other operands are absent. */
gn_job gn_design_job(gamnum_design *design, const gn_op *op);

/* A whole job of design_multiply or design_variances. */
gn_job gn_by_row_job(gamnum_design *design, const gn_op *op, gamnum_view b, gamnum_view result);

/* The squared norms of the rows of X root, a few of its columns at a time. Nothing cancels here as
 * it can in diag(X root root' X'). */
gamnum_status gn_root_variances(gamnum_design *design, gamnum_view root, double *variances);

/* Why a view is not one matrix of doubles, as words that follow its name; or NULL. */
const char *gn_matrix_defect(gamnum_view view);

/* Scans X, once, and names the first element that is not finite. */
gamnum_status gn_check_x(gamnum_design *design, const char *call);

/* Refuses a view that is not one rows x cols matrix of doubles in host memory. */
gamnum_status gn_check_shape(gamnum_context *context, const char *call, const char *name,
                             gamnum_view view, int64_t rows, int64_t cols);

/* The same, and one whose elements overlap. */
gamnum_status gn_check_output(gamnum_context *context, const char *call, const char *name,
                              gamnum_view view, int64_t rows, int64_t cols);

/* As gn_check_shape, and one whose part is not finite. */
gamnum_status gn_check_input(gamnum_context *context, const char *call, const char *name,
                             gamnum_view view, int64_t rows, int64_t cols, gn_part part);

/* Names the cause of a result that is not finite: X, a host input of `job`, or overflow. */
gamnum_status gn_blame_inputs(gamnum_design *design, const gn_job *job);

/* The status and message for what a call of cpu/blas/lapack.h returned. A positive info is let by.
 */
gamnum_status gn_lapack_status(gamnum_context *context, int info);

gamnum_status gn_no_memory(gamnum_context *context);

/* Zeroed doubles for free(), or NULL. */
double *gn_zeros(int64_t length);

void gn_free_device_matrices(gamnum_design *design);

/* These are collective, and do nothing if the design is not sharded. A shard that fails alone just
 * returns to its public call, which always ends with gn_shards_finish; the others hear of it in
 * their next collective call, and return the same status. */
gamnum_status gn_shards_sum(gamnum_design *design, double *values, int64_t length);
gamnum_status gn_shards_broadcast(gamnum_design *design, int index, double *values, int64_t length);
gamnum_status gn_shards_sum_view(gamnum_design *design, gamnum_view view);
gamnum_status gn_shards_finish(gamnum_design *design, gamnum_status status);

/* Sends the leading shard's copy of a struct whose fields are all doubles. */
#define GN_BROADCAST_STRUCT(design, value)                                                         \
    gn_shards_broadcast(design, 0, (double *)&(value), sizeof(value) / (sizeof(double)))

/* Shard 0, the leader, alone does the p x p work, so that all take the same decisions on any
 * hardware. */
static inline bool gn_leads(const gamnum_design *design) { return design->shard.index == 0; }

#endif
