/* The null distribution of a term's statistic: a weighted sum of chi-squared variables. */
#ifndef GN_FIT_INFERENCE_MIXTURE_H
#define GN_FIT_INFERENCE_MIXTURE_H

#include <stdint.h>

/* One variable on `plain_df` degrees of freedom, plus `count` on one each, with positive weights.
 */
typedef struct gn_mixture {
    double plain_df;
    const double *weights;
    int64_t count;
} gn_mixture;

/* The chance that the mixture passes the statistic, once it is divided by an independent estimate
 * of a scale of one on residual_df, which may be infinite. It has about six digits, however small.
 */
double gn_mixture_tail(const gn_mixture *mixture, double statistic, double residual_df);

#endif
