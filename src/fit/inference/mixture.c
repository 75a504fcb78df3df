/* With K the cumulant generating function of the mixture less the statistic times the scale's
 * estimate, the tail is the integral of exp(K(s)) / (2 pi i s) upwards across the real axis at any
 * c > 0, and that plus 1 for c < 0. The path goes through the integrand's saddle point, where
 * nothing cancels (Rice 1980, SIAM J. Sci. Stat. Comput. 1, 438-448). It is a hyperbola that leans
 * to the side on which the integrand dies, and on it the trapezoidal rule converges geometrically.
 */
#include "src/fit/inference/mixture.h"

#include "base/system/compiler.h"

#include <complex.h>
#include <math.h>

static const double pi = 3.14159265358979323846;
static const double step = 0.15;
static const double most_lean = 0.4;
static const double negligible = 1e-9;
static const double log_of_underflow = -750;
enum { MOST_SADDLE_STEPS = 200, MOST_NODES = 400 };

typedef struct tail_problem {
    const gn_mixture *mixture;
    double statistic, residual_df;
} tail_problem;

typedef struct weighted_variable {
    double weight, df;
} weighted_variable;

/* The plain one, the weighted ones, and then the scale's estimate unless that is exact. */
static int64_t variable_count(const tail_problem *problem) {
    return problem->mixture->count + (isinf(problem->residual_df) ? 1 : 2);
}

static weighted_variable variable_at(const tail_problem *problem, int64_t j) {
    const gn_mixture *mixture = problem->mixture;
    if (j == 0) {
        return (weighted_variable){mixture->plain_df > 0, mixture->plain_df};
    }
    return j <= mixture->count ? (weighted_variable){mixture->weights[j - 1], 1}
                               : (weighted_variable){-problem->statistic / problem->residual_df,
                                                     problem->residual_df};
}

/* K(s) = -sum of df log(1 - 2 weight s) / 2. clog would take several times as long. */
static double complex cumulants(const tail_problem *problem, double complex s) {
    double complex sum = isinf(problem->residual_df) ? -problem->statistic * s : 0;
    for (int64_t j = 0; j < variable_count(problem); j++) {
        weighted_variable variable = variable_at(problem, j);
        double real = 1 - 2 * variable.weight * creal(s);
        double imaginary = -2 * variable.weight * cimag(s);
        sum -= variable.df * (log(real * real + imaginary * imaginary) / 4 +
                              atan2(imaginary, real) / 2 * (double complex)I);
    }
    return sum;
}

/* The point between low and high at which K(s) - log |s| is least, and its curvature there. */
static double find_saddle(const tail_problem *problem, double low, double high, double *curvature) {
    double s = (low + high) / 2;
    for (int iteration = 0; iteration < MOST_SADDLE_STEPS; iteration++) {
        double slope = -1 / s - (isinf(problem->residual_df) ? problem->statistic : 0);
        *curvature = 1 / (s * s);
        for (int64_t j = 0; j < variable_count(problem); j++) {
            weighted_variable variable = variable_at(problem, j);
            double tilted = variable.weight / (1 - 2 * variable.weight * s);
            slope += variable.df * tilted;
            *curvature += 2 * variable.df * tilted * tilted;
        }
        if (slope * slope < 1e-3 * *curvature) {
            break;
        }
        low = slope < 0 ? s : low;
        high = slope < 0 ? high : s;
        double next = s - slope / *curvature;
        s = next > low && next < high ? next : (low + high) / 2;
    }
    return s;
}

static double integrate(const tail_problem *problem, double saddle, double width, double lean) {
    double peak = creal(cumulants(problem, saddle));
    double sum = width / saddle / 2;
    for (int node = 1; node < MOST_NODES; node++) {
        double growth = exp(node * step);
        double cosine = (growth + 1 / growth) / 2;
        double sine = growth - cosine;
        double complex s = saddle + width * (lean * (cosine - 1) + sine * (double complex)I);
        double complex direction = width * (lean * sine + cosine * (double complex)I);
        double complex term = cexp(cumulants(problem, s) - peak) * direction / s;
        sum += cimag(term);
        if (fabs(creal(term)) + fabs(cimag(term)) < negligible * fabs(sum)) {
            break;
        }
    }
    return exp(peak) * sum * step / pi;
}

double gn_mixture_tail(const gn_mixture *mixture, double statistic, double residual_df) {
    double largest = mixture->plain_df > 0;
    double mean = mixture->plain_df;
    double squares = mixture->plain_df;
    for (int64_t j = 0; j < mixture->count; j++) {
        largest = fmax(largest, mixture->weights[j]);
        mean += mixture->weights[j];
        squares += mixture->weights[j] * mixture->weights[j];
    }
    if (isnan(statistic) || !(residual_df > 0)) {
        return NAN;
    }
    if (statistic <= 1e-40 * mean) {
        return 1;
    }
    const tail_problem problem = {mixture, fmin(statistic, 1e100 * mean), residual_df};
    if (creal(cumulants(&problem, 0.25 / largest)) < log_of_underflow) {
        return 0; /* by Chernoff's bound */
    }

    /* The smaller of the two tails is the one to integrate. */
    double curvature = 0;
    double df = mixture->plain_df + (double)mixture->count;
    double saddle =
        statistic > mean
            ? find_saddle(&problem, 0, 0.5 / largest, &curvature)
            : find_saddle(&problem, -fmin(residual_df, df + 2) / (2 * statistic), 0, &curvature);
    double df_ratio = mean * mean / squares / residual_df;
    double lean = most_lean * (1 - df_ratio) / (1 + df_ratio);
    double integral = integrate(&problem, saddle, 1 / sqrt(curvature), lean);
    return fmin(fmax(saddle > 0 ? integral : 1 + integral, 0), 1);
}
