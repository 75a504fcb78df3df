#include "src/fit/search/pulls.h"

#include "base/elements.h"

void gn_find_pulls(const gn_fitter *fitter, double *e_beta, double *e_step, gamnum_view pulls) {
    const gn_penalties *penalties = fitter->penalties;
    gn_penalties_apply(penalties, fitter->here->beta, e_beta, NULL);
    gn_penalties_apply(penalties, fitter->step.change, e_step, NULL);
    for (int64_t i = 0; i < penalties->rows; i++) {
        e_beta[i] = -e_beta[i] - e_step[i];
    }
    for (int64_t j = 0; j < penalties->count; j++) {
        gamnum_view pull = gn_block(pulls, 0, j, fitter->p, 1);
        gn_fill(pull, 0);
        gn_add_one_transposed_root_times(penalties, j, gamnum_vector(e_beta, penalties->rows),
                                         pull);
    }
    for (int64_t i = 0; i < penalties->rows; i++) {
        e_beta[i] = -e_beta[i];
    }
}
