/* exp and log in double, to about 2 ulp, with no branch or table, so that the compiler can
 * vectorize a loop that calls them. Both reduce the range (Cody and Waite 1980) and sum a Taylor
 * series:
 *
 *     exp x = 2^k exp r,                             r = x - k ln 2,  |r| <= ln 2 / 2
 *     log x = k ln 2 + 2 atanh((m - 1) / (m + 1)),   m = x / 2^k,     1 / sqrt 2 <= m < sqrt 2 */
#ifndef GN_CPU_SIMD_ELEMENTARY_H
#define GN_CPU_SIMD_ELEMENTARY_H

/* ln 2 in two parts; the first times a small integer is exact. */
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33

/* Adding this rounds to an integer, and leaves it in the low bits. */
#define ROUNDER 0x1.8p52

typedef union double_bits {
    double value;
    uint64_t bits;
} double_bits;

INLINE uint64_t bits_of(double value) { return (double_bits){.value = value}.bits; }
INLINE double from_bits(uint64_t bits) { return (double_bits){.bits = bits}.value; }

/* Horner's rule on the even and odd powers apart, which halves the chain of dependent
 * operations. `count` is even. */
INLINE double polynomial(double x, const double *coefficients, int count) {
    double even = coefficients[count - 2];
    double odd = coefficients[count - 1];
    UNROLLED for (int k = count - 4; k >= 0; k -= 2) {
        even = __builtin_fma(even, x * x, coefficients[k]);
        odd = __builtin_fma(odd, x * x, coefficients[k + 1]);
    }
    return __builtin_fma(odd, x, even);
}

INLINE double power_of_two(double whole) {
    return from_bits(bits_of(whole + (ROUNDER + 1023)) << 52);
}

/* exp(x) = 2^k (1 + excess). The power is in two halves, so that neither leaves the range. */
typedef struct split_exp {
    double excess, half, other_half;
} split_exp;

INLINE split_exp exp_in_parts(double x) {
    static const double taylor[] = {1.0 / 2,        1.0 / 6,         1.0 / 24,
                                    1.0 / 120,      1.0 / 720,       1.0 / 5040,
                                    1.0 / 40320,    1.0 / 362880,    1.0 / 3628800,
                                    1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
    x = x < -750 ? -750 : x;
    x = x > 750 ? 750 : x;
    double k = (x * 0x1.71547652b82fep0 + ROUNDER) - ROUNDER;
    double half = (k / 2 + ROUNDER) - ROUNDER;
    double r = (x - k * LN2_HIGH) - k * LN2_LOW;
    return (split_exp){__builtin_fma(r * r, polynomial(r, taylor, 12), r), power_of_two(half),
                       power_of_two(k - half)};
}

INLINE double branchless_exp(double x) {
    split_exp parts = exp_in_parts(x);
    return (1 + parts.excess) * parts.half * parts.other_half;
}

/* NaN in place of an overflow. */
INLINE double branchless_expm1(double x) {
    split_exp parts = exp_in_parts(x);
    double power = parts.half * parts.other_half;
    return __builtin_fma(power, parts.excess, power - 1);
}

/* NaN for infinity and zero. */
INLINE double branchless_log(double x) {
    static const double taylor[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11,
                                    2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21};
    bool tiny = x < 0x1p-1000;
    uint64_t bits = bits_of(x * (tiny ? 0x1p60 : 1));
    uint64_t exponent = (bits + (bits_of(1) - bits_of(0x1.6a09e667f3bcdp-1))) >> 52;
    double m = from_bits(bits - (exponent << 52) + bits_of(1));
    double k = from_bits(bits_of(ROUNDER) + exponent) - (ROUNDER + (tiny ? 1023 + 60 : 1023));
    double s = (m - 1) / (m + 1);
    double tail = __builtin_fma(s * s * s, polynomial(s * s, taylor, 10), k * LN2_LOW);
    return k * LN2_HIGH + (2 * s + tail) + (x > 0 ? x - x : NAN);
}

/* The quotient puts back what rounding 1 + x lost. */
INLINE double branchless_log1p(double x) {
    double sum = 1 + x;
    return branchless_log(sum) + (x - (sum - 1)) / sum;
}

#endif
