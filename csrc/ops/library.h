// Template over f32 and f64: the functions that a vector math library computes well enough, and our own for where
// there is none.

#ifndef LACKS_VECTOR_LIBRARY

LIBRARY_1(expm1, expm1)
LIBRARY_1(tan, tan)
LIBRARY_1(arctan, atan)
LIBRARY_2(arctan2, atan2)
LIBRARY_1(sinh, sinh)
LIBRARY_1(cosh, cosh)
LIBRARY_1(arcsinh, asinh)
LIBRARY_1(arccosh, acosh)
LIBRARY_1(arctanh, atanh)
LIBRARY_1(erfc, erfc)

#else

// Below this, a function that starts as x does is x.
INLINE T FN(unless_tiny)(T x, T usual) { return where(less(magnitude(x), splat(0.25 / FIRST_WITHOUT_FRACTION)), x, usual); }

// expm1(x) / 2, which is finite wherever cosh x is.
INLINE T FN(half_expm1)(T x) {
    const E rounder = ROUNDER + EXPONENT_BIAS - 2;
    x = lesser_of(splat(BY_WIDTH(89.7, 710.7)), greater_of(splat(-40), x));
    T shifted = madd(x, splat(LOG2_E), splat(rounder)), n = shifted - rounder;
    T high = madd(n, splat(-TABLE(ln2)[0]), x), low = n * -TABLE(ln2)[1], r = (high + low) * (E)0.5;
    T excess = high + madd(2 * r * r, POLYNOMIAL(tanh, r), low);
    T quarter = from_bits(bits_of(shifted) << MANTISSA_BITS);  // of 2^n
    return 2 * madd(quarter, excess, quarter - (E)0.25);
}

INLINE T FN(expm1)(T x) { return FN(unless_tiny)(x, 2 * FN(half_expm1)(x)); }

INLINE T FN(sinh)(T x) {
    T h = FN(half_expm1)(magnitude(x)), bounded = lesser_of(h, splat(0x1p60));
    return FN(unless_tiny)(x, with_sign(h + bounded / madd(bounded, splat(2), splat(1)), x));
}

INLINE T FN(cosh)(T x) {
    T h = FN(half_expm1)(magnitude(x)), bounded = lesser_of(h, splat(0x1p60));
    return madd(h, bounded / (bounded + (E)0.5), splat(1));
}

// log(1 + x + excess). For a large x, whose square may overflow, that must be log(2 x).
INLINE T FN(inverse_hyperbolic)(T x, T excess) {
    Mask is_large = greater(x, splat(4 * FIRST_WITHOUT_FRACTION));
    return FN(log1p)(where(is_large, x, x + excess)) + where(is_large, splat(LN_2), splat(0));
}

INLINE T FN(arcsinh)(T x) {
    return with_sign(FN(inverse_hyperbolic)(magnitude(x), x * x / (1 + FN(sqrt)(madd(x, x, splat(1))))), x);
}

INLINE T FN(arccosh)(T x) {
    T t = where(less(x, splat(1)), splat(NOT_A_NUMBER), x - 1);
    return FN(inverse_hyperbolic)(t, FN(sqrt)(madd(t, t, t + t)));
}

INLINE T FN(arctanh)(T x) {
    T a = magnitude(x), half = a + a * a / (1 - a);
    return FN(unless_tiny)(x, with_sign(FN(log1p)(where(greater(a, splat(1)), splat(-2), 2 * half)) * (E)0.5, x));
}

#if HAS_FMA
EACH_LANE_1(tan_each, LIBM(tan))

INLINE T FN(tan)(T x) {
    T quadrant = madd(x, splat(2 / PI), splat(ROUNDER)), n = quadrant - ROUNDER;
    T high = madd(n, splat(-TABLE(half_pi)[0]), x), r = madd(n, splat(-TABLE(half_pi)[1]), high), z = r * r;
    T lost = madd(n, splat(-TABLE(half_pi)[2]), madd(n, splat(-TABLE(half_pi)[1]), high - r));
    T sine = r + madd(r * z, POLYNOMIAL(sin, z), lost), cosine = 1 + madd(z, LEADING_LAST(cos, z), -r * lost);
    Mask odd = FN(has_bit)(quadrant, 0);
    T usual = FN(unless_tiny)(x, where(odd, -cosine, sine) / where(odd, sine, cosine));
    return UNLESS(FN(is_far)(x), FN(tan_each)(x), usual);
}

// It is 2 ndtr(-x sqrt(2)), but only the slow factors may see that product rounded.
INLINE T FN(erfc)(T x) {
    T a = lesser_of(splat(BY_WIDTH(10.25, 27.5)), magnitude(x));
    T tail = FN(gaussian)(a, 1, FN(tail_excess)(a * (E)SQRT_2)) / madd(a, splat(SQRT_PI), splat(1));
    return where(less(x, splat(0)), 2 - tail, tail);
}
#else
LIBRARY_1(tan, tan)
LIBRARY_1(erfc, erfc)
#endif

// The angle of the point (x, y), for x > 0 and y >= 0 whose sum does not overflow. Within an eighth of a turn, a slope
// beyond 1/2 is measured from the diagonal, where the difference is exact.
INLINE T FN(acute_angle)(T y, T x) {
    Mask is_steep = greater(y, x);
    T low = where(is_steep, x, y), high = where(is_steep, y, x);
    Mask is_diagonal = greater(low + low, high);
    T t = where(is_diagonal, low - high, low) / where(is_diagonal, low + high, high), z = t * t;
    T angle = madd(t * z, POLYNOMIAL(arctan, z), t);
    T eighths = where(is_diagonal, splat(1), where(is_steep, splat(2), splat(0)));
    T rest = madd(eighths, splat(TABLE(half_pi)[1] / 2), where(is_steep, -angle, angle));
    return madd(eighths, splat(TABLE(half_pi)[0] / 2), rest);
}

INLINE T FN(arctan)(T x) { return with_sign(FN(acute_angle)(magnitude(x), splat(1)), x); }

EACH_LANE_2(arctan2_each, LIBM(atan2))

INLINE T FN(arctan2)(T y, T x) {
    T size = magnitude(x) + magnitude(y);
    T angle = FN(acute_angle)(magnitude(y), where(equal(size, splat(0)), splat(1), magnitude(x)));
    T usual = with_sign(where(FN(has_bit)(x, BITS - 1), (E)PI - angle, angle), y);
    return UNLESS(~is_finite(size), FN(arctan2_each)(y, x), usual);
}

#endif

#undef TYPE
#undef W
