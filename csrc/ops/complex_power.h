// Template over complex types: logarithms and powers. The exponential magnifies the logarithm's error, and a chain of
// products adds up theirs, so both are carried in pairs of floats.

#if HAS_FMA

#define Pair REAL(pair)
typedef struct { Pair re, im; } FN(pairs);
#define Pairs FN(pairs)

INLINE T FN(high)(Pairs z) { return NEW(T){z.re.high, z.im.high}; }
INLINE T FN(rounded)(Pairs z) { return NEW(T){REAL(rounded)(z.re), REAL(rounded)(z.im)}; }
INLINE Pairs FN(paired)(T z) { return NEW(Pairs){REAL(paired)(z.re), REAL(paired)(z.im)}; }

INLINE Pairs FN(times)(Pairs a, Pairs b) {
    return NEW(Pairs){REAL(loose_sum)(REAL(times)(a.re, b.re), REAL(negated)(REAL(times)(a.im, b.im))),
                      REAL(loose_sum)(REAL(times)(a.re, b.im), REAL(times)(a.im, b.re))};
}

INLINE Pairs FN(squared)(Pairs z) {
    return NEW(Pairs){REAL(loose_sum)(REAL(times)(z.re, z.re), REAL(negated)(REAL(times)(z.im, z.im))),
                      REAL(scaled_pair)(REAL(times)(z.re, z.im), splat(2))};
}

INLINE Mask FN(has_fine_log)(T z) {
    Real size = magnitude(z.re) + magnitude(z.im);
    return REAL(is_moderate)(size) & greater(size, splat(0));
}

INLINE Pairs FN(fine_log)(T z) {
    Pair twice = REAL(pair_log)(REAL(squares)(REAL(paired)(z.re), z.im));
    Pair angle = REAL(pair_angle)(REAL(paired)(magnitude(z.im)), REAL(paired)(z.re));
    return NEW(Pairs){REAL(scaled_pair)(twice, splat(0.5)), REAL(scaled_pair)(angle, with_sign(splat(1), z.im))};
}

OUT_OF_LINE T FN(log)(T z) {
    T usual = FN(high)(FN(fine_log)(z));
    return UNLESS(~FN(has_fine_log)(z), FN(log_each)(z), usual);
}

// For the lanes that are `wanted`.
OUT_OF_LINE T FN(general_power)(T base, T exponent, Mask wanted) {
    Pairs logarithm = FN(fine_log)(base), product = FN(times)(FN(paired)(exponent), logarithm);
    Pair sine, cosine;
    REAL(pair_sin_cos)(product.im, &sine, &cosine);
    Real size = REAL(fine_exp)(product.re);
    T usual = FN(rounded)(NEW(Pairs){REAL(times_float)(cosine, size), REAL(times_float)(sine, size)});
    Real reach = (magnitude(exponent.re) + magnitude(exponent.im)) *
                 (magnitude(logarithm.re.high) + magnitude(logarithm.im.high));
    Mask is_usual = FN(has_fine_log)(base) & less(reach, splat(BY_WIDTH(80, 700)));
    return UNLESS(wanted & ~is_usual, FN(power_each)(base, exponent), usual);
}

// base^n for a whole n, by the same chain. It is NaN where the chain nears an end of the range.
INLINE T FN(fine_whole_power)(T base, Real n) {
    const T one = {splat(1), splat(0)}, none = {splat(NOT_A_NUMBER), splat(NOT_A_NUMBER)};
    Pairs product = FN(paired)(one), square = FN(paired)(base);
    int is_one = 1;
    for (Real left = magnitude(n);; square = FN(squared)(square)) {
        Real half = REAL(floor)(left / 2);
        Mask odd = not_equal(2 * half, left);
        if (any_lane(odd)) {
            T high = FN(multiply)(one, FN(high)(square));  // it may change the sign of a zero
            Pairs next = {{high.re, square.re.low}, {high.im, square.im.low}};
            next = is_one ? next : FN(times)(product, square), is_one = 0;
            product = NEW(Pairs){REAL(either)(odd, next.re, product.re), REAL(either)(odd, next.im, product.im)};
        }
        if (!any_lane(greater(left = half, splat(0)))) break;
    }
    T usual = FN(rounded)(product);
    Real size = magnitude(usual.re) + magnitude(usual.im);
    if (any_lane(less(n, splat(0)))) {  // one step of Newton's method mends the reciprocal
        T rough = FN(divide)(one, usual);
        Pairs almost_one = FN(times)(product, FN(paired)(rough));
        T lack = {(1 - almost_one.re.high) - almost_one.re.low, -almost_one.im.high - almost_one.im.low};
        T step = FN(multiply)(rough, lack);
        usual = FN(select)(less(n, splat(0)), FN(rounded)(NEW(Pairs){{rough.re, step.re}, {rough.im, step.im}}), usual);
    }
    Mask is_usual = less(size, splat(BY_WIDTH(0x1p96, 0x1p960))) & greater(size, splat(BY_WIDTH(0x1p-96, 0x1p-960)));
    return FN(select)(is_usual, usual, none);
}

#undef Pair
#undef Pairs

#else

INLINE T FN(log)(T z) { return FN(log_each)(z); }
INLINE T FN(general_power)(T base, T exponent, Mask wanted) { return FN(power_each)(base, exponent); }
INLINE T FN(fine_whole_power)(T base, Real n) { return NEW(T){splat(NOT_A_NUMBER), splat(NOT_A_NUMBER)}; }

#endif

INLINE T FN(log2)(T z) { return FN(scaled)(FN(log)(z), splat(LOG2_E)); }
INLINE T FN(log10)(T z) { return FN(scaled)(FN(log)(z), splat(LOG10_E)); }

// Near zero, |1 + z|^2 - 1 is formed without the 1.
INLINE T FN(log1p)(T z) {
    T result = FN(log)(NEW(T){1 + z.re, z.im});
    Mask small = less(magnitude(z.re) + magnitude(z.im), splat(0.5));
    Real near_zero = REAL(log1p)(2 * z.re + madd(z.re, z.re, z.im * z.im)) / 2;
    Real lost = z.re - ((1 + z.re) - 1), regained = lost * (1 + z.re) / madd(1 + z.re, 1 + z.re, z.im * z.im);
    Real elsewhere = result.re + where(is_finite(regained), regained, splat(0));
    return NEW(T){where(small, near_zero, elsewhere), result.im};
}

// NumPy's chain of products for a whole n, with its infinities and NaN. A long one is done again in a wider type.
OUT_OF_LINE T FN(whole_power)(T base, Real n, Mask lengthy) {
    const T one = {splat(1), splat(0)};
    T product = one, square = base;
    Mask started = greater(n, splat(3)) | less(n, splat(0));  // NumPy spares only powers 1 to 3 the factor of 1
    for (Real left = magnitude(n); any_lane(greater(left, splat(0)));) {
        Real half = REAL(floor)(left / 2);
        Mask odd = not_equal(2 * half, left);
        product = FN(select)(odd, FN(select)(started, FN(multiply)(product, square), square), product);
        started |= odd;
        square = FN(multiply)(square, square);
        left = half;
    }
    if (any_lane(less(n, splat(0)))) product = FN(select)(less(n, splat(0)), FN(divide)(one, product), product);
    lengthy = lengthy & FN(isfinite)(product) & FN(isfinite)(base);
    return UNLESS(lengthy, FN(whole_power_each)(base, NEW(T){where(lengthy, n, splat(0)), splat(0)}), product);
}

// Whole exponents below 100 multiply, as NumPy's do, so that (1 + 2j)**3 is exact.
OUT_OF_LINE T FN(power)(T base, T exponent) {
    const T zero = {splat(0), splat(0)}, none = {splat(NOT_A_NUMBER), splat(NOT_A_NUMBER)};
    Real n = exponent.re;
    Mask wanted = FN(is_nonzero)(base) | ~FN(is_nonzero)(exponent);
    Mask whole = wanted & equal(exponent.im, splat(0)) & equal(REAL(rint)(n), n) & less(magnitude(n), splat(100));
    Mask lengthy = whole & (greater(n, splat(3)) | less(n, splat(-1))), general = wanted & ~whole;

    T result = FN(select)(greater(n, splat(0)), zero, none);  // of zero
    if (any_lane(general)) result = FN(select)(general, FN(general_power)(base, exponent, general), result);
    if (any_lane(lengthy))
        result = FN(select)(lengthy, FN(fine_whole_power)(base, where(lengthy, n, splat(0))), result);
    Mask plain = whole & (~lengthy | is_nan(result.re));
    if (!any_lane(plain)) return result;
    return FN(select)(plain, FN(whole_power)(base, where(plain, n, splat(0)), plain & lengthy), result);
}

#undef TYPE
#undef W
