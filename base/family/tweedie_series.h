/* The Tweedie density at a mean equal to y, on the host. */
#ifndef GN_BASE_FAMILY_TWEEDIE_SERIES_H
#define GN_BASE_FAMILY_TWEEDIE_SERIES_H

/* A function of two variables with its derivatives. */
typedef struct gn_surface {
    double value, u, v, uu, uv, vv;
} gn_surface;

/* Its log, in u = log power and v = log precision, for y > 0 and 1 < power <= 2. At 2, the
 * derivatives in u are left 0. */
gn_surface gn_tweedie_saturated(double log_y, double power, double precision);

#endif
