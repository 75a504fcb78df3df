/* Which penalties a scan moves: those of smallest rank, as many as its budget allows. */
#ifndef GN_FIT_SEARCH_MOVERS_H
#define GN_FIT_SEARCH_MOVERS_H

#include "src/fit/pirls/fitter.h"

typedef struct gn_movers {
    const gn_fitter *fitter;
    int64_t *first;  /* count + 1: each penalty's rows in a complement; none if it cannot move */
    int64_t *places; /* for each row of E, its row in a complement, or -1 */
    int64_t rows, most_rank;

    double *complements;    /* how many each penalty's move updates */
    double budget;          /* the flops that are left for selections and moves */
    double rounding_growth; /* of the inverse, which limits how far they can go */
    void *memory;
} gn_movers;

/* A move updates this many complements, and one more if the penalty is marked in `overlaps`, which
 * is optional. A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_movers_open(gn_movers *movers, const gn_fitter *fitter, const gn_inverse *inverse,
                             int complements, const bool *overlaps);
void gn_movers_close(gn_movers *movers);

static inline int64_t gn_mover_rank(const gn_movers *movers, int64_t penalty) {
    return movers->first[penalty + 1] - movers->first[penalty];
}

void gn_pay_for_selection(gn_movers *movers, int64_t penalty);
void gn_pay_for_move(gn_movers *movers, int64_t penalty);

/* Copies the movers' rows of a matrix that has E's, times `factor`. */
void gn_take_mover_rows(const gn_movers *movers, gamnum_view e, double factor, gamnum_view taken);

#endif
