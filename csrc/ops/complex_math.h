// Template over complex types: math functions. The C library takes the special values, and the rarer functions.

INLINE WIDE_COMPLEX FN(wide_whole_power)(WIDE_COMPLEX base, WIDE_COMPLEX exponent) {
    int n = WIDE_LIBM(creal)(exponent);
    WIDE_COMPLEX product = 1;
    for (int left = n < 0 ? -n : n; left; left >>= 1, base *= base)
        if (left & 1) product *= base;
    return n < 0 ? 1 / product : product;
}

COMPLEX_LIBRARY_1(exp_each, cexp)
COMPLEX_LIBRARY_1(log, clog)
COMPLEX_LIBRARY_1(sqrt_each, csqrt)
COMPLEX_LIBRARY_1(sin, csin)
COMPLEX_LIBRARY_1(cos, ccos)
COMPLEX_LIBRARY_1(sinh, csinh)
COMPLEX_LIBRARY_1(cosh, ccosh)

// At their own precision, the C library's versions of these err by up to 5 ULP, and powers by far more.
WIDE_COMPLEX_LIBRARY_1(tan, ctan)
WIDE_COMPLEX_LIBRARY_1(tanh, ctanh)
WIDE_COMPLEX_LIBRARY_1(arcsin, casin)
WIDE_COMPLEX_LIBRARY_1(arccos, cacos)
WIDE_COMPLEX_LIBRARY_1(arctan, catan)
WIDE_COMPLEX_LIBRARY_1(arcsinh, casinh)
WIDE_COMPLEX_LIBRARY_1(arccosh, cacosh)
WIDE_COMPLEX_LIBRARY_1(arctanh, catanh)
WIDE_COMPLEX_LIBRARY_2(power_each, WIDE_LIBM(cpow))
WIDE_COMPLEX_LIBRARY_2(whole_power_each, FN(wide_whole_power))

INLINE T FN(scaled)(T z, Real factor) { return NEW(T){z.re * factor, z.im * factor}; }
INLINE Real FN(absolute)(T z) { return REAL(hypot)(z.re, z.im); }

// z / |z|. An infinite part alone gives its direction.
INLINE T FN(sign)(T z) {
    Real size = FN(absolute)(z), none = splat(NOT_A_NUMBER);
    T along_re = {with_sign(splat(1), z.re), splat(0)}, along_im = {splat(0), with_sign(splat(1), z.im)};
    T infinite = FN(select)(is_inf(z.re), FN(select)(is_inf(z.im), NEW(T){none, none}, along_re), along_im);
    T finite = FN(select)(equal(size, splat(0)), NEW(T){size, size}, NEW(T){z.re / size, z.im / size});
    return FN(select)(FN(isinf)(z), infinite, finite);
}

INLINE T FN(exp)(T z) {
    T usual = FN(scaled)(NEW(T){REAL(cos)(z.im), REAL(sin)(z.im)}, REAL(exp)(z.re));
    Mask rare = ~(less(z.re, splat(BY_WIDTH(88, 709))) & is_finite(z.im));
    return UNLESS(rare, FN(exp_each)(z), usual);
}

OUT_OF_LINE T FN(exp2_each)(T z) {
    T finite = FN(power_each)(NEW(T){splat(2), splat(0)}, z);
    return FN(select)(FN(isfinite)(z), finite, FN(exp_each)(FN(scaled)(z, splat(LN_2))));
}

// What rounding takes from the angle comes back as a first-order term.
INLINE T FN(exp2)(T z) {
    Real angle = z.im * splat(LN_2), cosine = REAL(cos)(angle), sine = REAL(sin)(angle);
    Real lost = madd(z.im, splat(TABLE(fine_ln2)[1]), madd(z.im, splat(TABLE(fine_ln2)[0]), -angle));
    T usual = FN(scaled)(NEW(T){madd(-lost, sine, cosine), madd(lost, cosine, sine)}, REAL(exp2)(z.re));
    Mask rare = ~(less(z.re, splat(EXPONENT_BIAS)) & less(magnitude(z.im), splat(HAS_FMA ? 1000 : 0)));
    return UNLESS(rare, FN(exp2_each)(z), usual);
}

// The larger part comes from a sum, and the smaller from it, so nothing cancels.
INLINE T FN(sqrt)(T z) {
    Real size = FN(absolute)(z);
    Real large = REAL(sqrt)((size + magnitude(z.re)) / 2), small = magnitude(z.im) / (2 * large);
    Mask left = less(z.re, splat(0));
    T usual = {where(left, small, large), with_sign(where(left, large, small), z.im)};
    Mask rare = ~(greater(size, splat(4 * SMALLEST_NORMAL)) & less(size, splat(1 / SMALLEST_NORMAL)));
    return UNLESS(rare, FN(sqrt_each)(z), usual);
}

INLINE T FN(expm1)(T z) {
    Real size = REAL(exp)(z.re), cosine = REAL(cos)(z.im), half_sine = REAL(sin)(z.im / 2);
    Real near_one = madd(REAL(expm1)(z.re), cosine, -2 * half_sine * half_sine);
    Mask is_near = greater(size * cosine, splat(0.5));
    return NEW(T){where(is_near, near_one, madd(size, cosine, splat(-1))), size * REAL(sin)(z.im)};
}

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

// Whole exponents below 100 multiply, as NumPy's do, so that (1 + 2j)**3 is exact.
OUT_OF_LINE T FN(power)(T base, T exponent) {
    const T one = {splat(1), splat(0)}, zero = {splat(0), splat(0)}, none = {splat(NOT_A_NUMBER), splat(NOT_A_NUMBER)};
    Real n = exponent.re;
    Mask whole = equal(exponent.im, splat(0)) & equal(REAL(rint)(n), n) & less(magnitude(n), splat(100));

    T product = one, square = base;
    Mask started = greater(n, splat(3)) | less(n, splat(0));  // NumPy spares only powers 1 to 3 the factor of 1
    for (Real left = where(whole, magnitude(n), splat(0)); any_lane(greater(left, splat(0)));) {
        Real half = REAL(floor)(left / 2);
        Mask odd = not_equal(2 * half, left);
        product = FN(select)(odd, FN(select)(started, FN(multiply)(product, square), square), product);
        started |= odd;
        square = FN(multiply)(square, square);
        left = half;
    }
    product = FN(select)(less(n, splat(0)), FN(divide)(one, product), product);

    // Rounding errors add up along a longer chain, so that is done again in a wider type.
    Mask lengthy = whole & (greater(n, splat(3)) | less(n, splat(-1))) & FN(isfinite)(product) & FN(isfinite)(base);
    product = UNLESS(lengthy, FN(whole_power_each)(base, NEW(T){where(lengthy, n, splat(0)), splat(0)}), product);

    T result = UNLESS(~whole, FN(power_each)(base, exponent), product);
    T of_zero = FN(select)(greater(n, splat(0)), zero, none);
    return FN(select)(FN(is_nonzero)(base) | ~FN(is_nonzero)(exponent), result, of_zero);
}

#undef TYPE
#undef W
