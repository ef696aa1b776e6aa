// Template over f32 and f64: the normal distribution function, its logarithm and its inverse.
#include "special_coefficients.h"

#define SQRT_2 0x1.6a09e667f3bcdp+0
#define SQRT_PI 0x1.c5bf891b4ef6bp+0
#define SQRT_2_PI 0x1.40d931ff62706p+1

// For a >= 0, ndtr(-a) is exp(-a^2 / 2) (1 + excess) / divisor, and the excess is small.
INLINE T FN(tail_divisor)(T a) { return madd(a, splat(SQRT_2_PI), splat(2)); }

INLINE T FN(tail_excess)(T a) {
    a = lesser_of(splat(0x1p62), a);
    T v = a / (a + 4);
    return v * POLYNOMIAL(mills, v - (E)0.5);
}

// exp(-rate a^2) (1 + excess), where the rate is a power of two. Rounding the square would cost a^2 units in the last
// place, so its leading part is made exactly.
INLINE T FN(gaussian)(T a, E rate, T excess) {
    T leading = from_bits(bits_of(a) >> BY_WIDTH(12, 27) << BY_WIDTH(12, 27));
    T high = leading * leading * -rate, low = (leading - a) * (leading + a) * rate;
    T shifted = madd(high + low, splat(LOG2_E), splat(SIXTEENTHS)), n = shifted - SIXTEENTHS;
    low = madd(n, splat(-TABLE(ln2)[1]), low + FN(lookup)(TABLE(sixteenths_error), bits_of(shifted)));

    // As in FN(exp_reduced), with the two small factors merged so that only one step rounds at full size.
    T r = madd(n, splat(-TABLE(ln2)[0]), high) + low, growth = madd(r * r, POLYNOMIAL(exp, r), r);
    T power = FN(lookup)(TABLE(sixteenths), bits_of(shifted));
    return FN(scale)(madd(power, excess + madd(growth, excess, growth), power), n);
}

INLINE T FN(tail)(T a, T excess) {
    a = lesser_of(splat(BY_WIDTH(14.5, 38.75)), a);
    return FN(gaussian)(a, 0.5, excess) / FN(tail_divisor)(a);
}

INLINE T FN(ndtr)(T x) {
    T tail = FN(tail)(magnitude(x), FN(tail_excess)(magnitude(x)));
    return where(less(x, splat(0)), tail, 1 - tail);
}

// One logarithm serves both sides: that of the slow factors on the left, and of 1 - tail, as in log1p, on the right.
INLINE T FN(log_ndtr)(T x) {
    Mask is_left = less(x, splat(0));
    T a = lesser_of(splat(0x1p99), magnitude(x)), divisor = FN(tail_divisor)(a);
    T excess = FN(tail_excess)(a) - madd(a, splat(SQRT_2_PI), 2 - divisor) / divisor;  // makes up for its rounding
    T tail = FN(tail)(a, excess), rest = 1 - tail, slow = madd(-divisor, excess / (1 + excess), divisor);
    T exponent, m = FN(split_exponent)(where(is_left, slow, rest), &exponent);
    T lost = where(is_left, splat(0), ((1 - rest) - tail) / rest);
    T size = magnitude(FN(add_multiple)(exponent, TABLE(ln2), FN(log_reduced)(m - 1) + lost));
    return where(is_left, madd(x, x * (E)-0.5, -size), -size);
}

// erfinv(x) / x, given w = -log(1 - x^2).
INLINE T FN(erfinv_ratio)(T w) {
    T usual = PIECEWISE(erfinv_pieces, w, 4, 1);
    return where(less(w, splat(INFINITE)), usual, w);
}

INLINE T FN(erfinv)(T x) { return x * FN(erfinv_ratio)(-FN(log)((1 - x) * (1 + x))); }

INLINE T FN(ndtri)(T p) {
    T x = 2 * p - 1, ratio = FN(erfinv_ratio)(-FN(log)(4 * p * (1 - p)));
    return x * (E)SQRT_2 * ratio;
}

#undef TYPE
#undef W
