// Template over complex types: the trigonometric and hyperbolic functions, and their inverses.
// Each circular function is a hyperbolic one with the parts swapped. The C library takes what is not moderate.

#if HAS_FMA

#define Pair REAL(pair)
#define ONE REAL(paired)(splat(1))

INLINE T FN(swapped)(T z) { return NEW(T){z.im, z.re}; }
INLINE Mask FN(is_moderate)(T z) { return REAL(is_moderate)(z.re) & REAL(is_moderate)(z.im); }

INLINE Mask FN(is_near)(T z) {
    return less(magnitude(z.re), splat(BY_WIDTH(80, 700))) & is_finite(z.im) & ~REAL(is_far)(z.im);
}

// sinh z, or else cosh z.
OUT_OF_LINE T FN(hyperbolic)(T z, int is_sinh) {
    Pair sine, cosine, grown = REAL(pair_exp)(magnitude(z.re)), shrunk = REAL(over)(ONE, grown);
    REAL(pair_sin_cos)(REAL(paired)(z.im), &sine, &cosine);
    Pair even = REAL(scaled_pair)(REAL(plus)(grown, shrunk), splat(0.5));
    Pair odd = REAL(scaled_pair)(REAL(minus)(grown, shrunk), with_sign(splat(0.5), z.re));
    return NEW(T){REAL(rounded)(REAL(times)(is_sinh ? odd : even, cosine)),
                  REAL(rounded)(REAL(times)(is_sinh ? even : odd, sine))};
}

// With e = exp(-2 |x|) it is (1 - e^2 + 4 e sin y cos y i) / ((1 - e)^2 + 4 e cos^2 y), whose divisor cannot cancel.
OUT_OF_LINE T FN(near_tanh)(T z) {
    Pair sine, cosine, e = REAL(pair_exp)(-2 * magnitude(z.re)), rest = REAL(minus)(ONE, e);
    REAL(pair_sin_cos)(REAL(paired)(z.im), &sine, &cosine);
    Pair weight = REAL(times)(REAL(scaled_pair)(e, splat(4)), cosine);
    Pair divisor = REAL(plus)(REAL(times)(rest, rest), REAL(times)(weight, cosine));
    Real re = REAL(rounded)(REAL(over)(REAL(times)(rest, REAL(plus)(ONE, e)), divisor));
    return NEW(T){with_sign(re, z.re), REAL(rounded)(REAL(over)(REAL(times)(weight, sine), divisor))};
}

// The angle of arcsin z, or else of arccos z, and the size of its imaginary part. With m the mean of the distances
// from z to 1 and -1, the sine of the first is x / m, and the second is arccosh m. Both m - 1 and m - |x| are half the
// sum of two excesses of a distance over a leg, and those are formed with no cancellation.
OUT_OF_LINE T FN(elliptic)(T z, int is_arcsin) {
    Pair x = REAL(paired)(magnitude(z.re)), height = REAL(multiply_exactly)(z.im, z.im);
    Mask is_inside = less(x.high, splat(1));
    Pair long_leg = REAL(plus)(x, ONE);
    Pair short_leg = REAL(scaled_pair)(REAL(minus)(x, ONE), where(is_inside, splat(-1), splat(1)));
    Pair far = REAL(over)(height, REAL(plus)(REAL(root)(REAL(squares)(long_leg, z.im)), long_leg));
    Pair large = REAL(plus)(REAL(root)(REAL(squares)(short_leg, z.im)), short_leg), small = REAL(over)(height, large);
    Pair above_one = REAL(scaled_pair)(REAL(plus)(far, REAL(either)(is_inside, small, large)), splat(0.5));
    Pair above_x = REAL(scaled_pair)(REAL(plus)(far, REAL(either)(is_inside, large, small)), splat(0.5));
    Pair mean = REAL(plus)(above_one, ONE), side = REAL(root)(REAL(times)(above_x, REAL(plus)(mean, x)));
    Pair angle = REAL(pair_angle)(is_arcsin ? x : side, is_arcsin ? side : REAL(paired)(z.re));
    Pair growth = REAL(plus)(above_one, REAL(root)(REAL(times)(above_one, REAL(plus)(mean, ONE))));
    return NEW(T){angle.high, REAL(pair_log1p)(growth).high};
}

INLINE T FN(near_arcsin)(T z) {
    T parts = FN(elliptic)(z, 1);
    return NEW(T){with_sign(parts.re, z.re), with_sign(parts.im, z.im)};
}

INLINE T FN(near_arccos)(T z) {
    T parts = FN(elliptic)(z, 0);
    return NEW(T){parts.re, with_sign(parts.im, -z.im)};
}

INLINE T FN(near_arccosh)(T z) {
    T parts = FN(elliptic)(z, 0);
    return NEW(T){parts.im, with_sign(parts.re, z.im)};
}

// Half the logarithm of (1 + z) / (1 - z).
OUT_OF_LINE T FN(near_arctanh)(T z) {
    Pair x = REAL(paired)(magnitude(z.re)), gap = REAL(minus)(ONE, x);
    Pair size = REAL(pair_log1p)(REAL(over)(REAL(paired)(4 * x.high), REAL(squares)(gap, z.im)));
    Pair run = REAL(minus)(REAL(times)(gap, REAL(plus)(ONE, x)), REAL(multiply_exactly)(z.im, z.im));
    Pair angle = REAL(pair_angle)(REAL(paired)(2 * magnitude(z.im)), run);
    return NEW(T){with_sign(size.high / 4, z.re), with_sign(angle.high / 2, z.im)};
}

// A pole or a branch point makes the usual value infinite or NaN.
#define WHERE_USUAL(name, applies, value) \
    INLINE T FN(name)(T z) { \
        T usual = value; \
        return UNLESS(~((applies) & FN(isfinite)(usual)), FN(name##_each)(z), usual); \
    }
#define SWAPPING(function) FN(swapped)(FN(function)(FN(swapped)(z)))

#else

#define WHERE_USUAL(name, applies, value) INLINE T FN(name)(T z) { return FN(name##_each)(z); }

#endif

WHERE_USUAL(sinh, FN(is_near)(z), FN(hyperbolic)(z, 1))
WHERE_USUAL(cosh, FN(is_near)(z), FN(hyperbolic)(z, 0))
WHERE_USUAL(tanh, FN(is_near)(z), FN(near_tanh)(z))
WHERE_USUAL(sin, FN(is_near)(FN(swapped)(z)), FN(swapped)(FN(hyperbolic)(FN(swapped)(z), 1)))
WHERE_USUAL(cos, FN(is_near)(FN(swapped)(z)), FN(hyperbolic)(FN(complex)(-z.im, z.re), 0))
WHERE_USUAL(tan, FN(is_near)(FN(swapped)(z)), SWAPPING(near_tanh))
WHERE_USUAL(arcsin, FN(is_moderate)(z), FN(near_arcsin)(z))
WHERE_USUAL(arccos, FN(is_moderate)(z), FN(near_arccos)(z))
WHERE_USUAL(arctan, FN(is_moderate)(z), SWAPPING(near_arctanh))
WHERE_USUAL(arcsinh, FN(is_moderate)(z), SWAPPING(near_arcsin))
WHERE_USUAL(arccosh, FN(is_moderate)(z), FN(near_arccosh)(z))
WHERE_USUAL(arctanh, FN(is_moderate)(z), FN(near_arctanh)(z))

#undef WHERE_USUAL
#undef SWAPPING
#undef ONE
#undef Pair
#undef TYPE
#undef W
