// Template over f32 and f64: the ops whose results are exact.

INLINE T FN(reciprocal)(T x) { return 1 / x; }
INLINE T FN(fmin)(T a, T b) { return where(is_nan(b), a, lesser_of(a, b)); }
INLINE T FN(fmax)(T a, T b) { return where(is_nan(b), a, greater_of(a, b)); }
INLINE Mask FN(signbit)(T x) { return FN(has_bit)(x, BITS - 1); }

INLINE T FN(heaviside)(T x, T at_zero) {
    T step = where(less(x, splat(0)), splat(0), where(greater(x, splat(0)), splat(1), x));
    return where(equal(x, splat(0)), at_zero, step);
}

INLINE T FN(sign)(T x) { return where(less(x, splat(0)), splat(-1), FN(heaviside)(x, splat(0))); }

// The factors are rounded as NumPy rounds them.
INLINE T FN(radians)(T x) { return x * ((E)PI / 180); }
INLINE T FN(degrees)(T x) { return x * (180 / (E)PI); }

INLINE T FN(modf_fraction)(T x) { return with_sign(where(is_inf(x), splat(0), x - FN(trunc)(x)), x); }

// Neighbouring floats of one sign have neighbouring bit patterns.
INLINE T FN(nextafter)(T x, T target) {
    Mask outwards = less(x, target) ^ less(x, splat(0));
    T next = where(outwards, from_bits(bits_of(x) + 1), from_bits(bits_of(x) - 1));
    next = where(equal(x, splat(0)), from_bits((bits_of(target) & SIGN_BIT) + 1), next);
    return where(is_nan(x) | is_nan(target), x + target, where(equal(x, target), target, next));
}

INLINE T FN(spacing)(T x) {
    T gap = from_bits(bits_of(x + 0) + 1) - x;  // adding 0 turns -0.0 into 0.0
    return where(is_finite(x), gap, splat(NOT_A_NUMBER));
}

#define EXPONENT_FIELD bits_of(splat(INFINITE))

INLINE Mask FN(has_exponent)(T x) { return is_finite(x) & not_equal(x, splat(0)); }
INLINE Mask FN(is_subnormal)(T x) { return less(magnitude(x), splat(SMALLEST_NORMAL)); }
INLINE Unsigned FN(normalised)(T x) { return bits_of(where(FN(is_subnormal)(x), x * FIRST_WITHOUT_FRACTION, x)); }

INLINE T FN(frexp_mantissa)(T x) {
    return where(FN(has_exponent)(x), from_bits((FN(normalised)(x) & ~EXPONENT_FIELD) | bits_of(splat(0.5))), x);
}

// C leaves this open, and NumPy gives what the C library does.
#ifdef _WIN32
#define EXPONENT_OF_INFINITY -1
#else
#define EXPONENT_OF_INFINITY 0
#endif

// A whole number, still as a float.
INLINE T FN(frexp_exponent)(T x) {
    T biased = from_bits((FN(normalised)(x) & EXPONENT_FIELD) >> MANTISSA_BITS | bits_of(splat(ROUNDER))) - ROUNDER;
    T exponent = biased - (EXPONENT_BIAS - 1) - where(FN(is_subnormal)(x), splat(MANTISSA_BITS), splat(0));
    return where(FN(has_exponent)(x), exponent, where(is_finite(x), splat(0), splat(EXPONENT_OF_INFINITY)));
}

#undef TYPE
#undef W
