// Template over complex types: math functions. The C library takes the special values, and the rarer functions.

COMPLEX_LIBRARY_1(exp_each, cexp)
COMPLEX_LIBRARY_1(log, clog)
COMPLEX_LIBRARY_1(sqrt, csqrt)
COMPLEX_LIBRARY_1(sin, csin)
COMPLEX_LIBRARY_1(cos, ccos)
COMPLEX_LIBRARY_1(tan, ctan)
COMPLEX_LIBRARY_1(sinh, csinh)
COMPLEX_LIBRARY_1(cosh, ccosh)
COMPLEX_LIBRARY_1(tanh, ctanh)
COMPLEX_LIBRARY_1(arcsin, casin)
COMPLEX_LIBRARY_1(arccos, cacos)
COMPLEX_LIBRARY_1(arctan, catan)
COMPLEX_LIBRARY_1(arcsinh, casinh)
COMPLEX_LIBRARY_1(arccosh, cacosh)
COMPLEX_LIBRARY_1(arctanh, catanh)
COMPLEX_LIBRARY_2(power_each, cpow)

INLINE T FN(scaled)(T z, Real factor) { return (T){z.re * factor, z.im * factor}; }
INLINE Real FN(absolute)(T z) { return REAL(hypot)(z.re, z.im); }

// z / |z|. An infinite part alone gives its direction.
INLINE T FN(sign)(T z) {
    Real size = FN(absolute)(z), none = splat(NOT_A_NUMBER);
    T along_re = {with_sign(splat(1), z.re), splat(0)}, along_im = {splat(0), with_sign(splat(1), z.im)};
    T infinite = FN(select)(is_inf(z.re), FN(select)(is_inf(z.im), (T){none, none}, along_re), along_im);
    T finite = FN(select)(equal(size, splat(0)), (T){size, size}, (T){z.re / size, z.im / size});
    return FN(select)(FN(isinf)(z), infinite, finite);
}

INLINE T FN(exp)(T z) {
    T usual = FN(scaled)((T){REAL(cos)(z.im), REAL(sin)(z.im)}, REAL(exp)(z.re));
    Mask rare = ~(less(z.re, splat(BY_WIDTH(88, 709))) & is_finite(z.im));
    return UNLESS(rare, FN(exp_each)(z), usual);
}

INLINE T FN(exp2)(T z) {
    T special = FN(scaled)(z, splat(LN_2));
    return UNLESS(~FN(isfinite)(z), FN(exp_each)(special), FN(power_each)((T){splat(2), splat(0)}, z));
}

INLINE T FN(expm1)(T z) {
    Real half_sine = REAL(sin)(z.im / 2);
    return (T){REAL(expm1)(z.re) * REAL(cos)(z.im) - 2 * half_sine * half_sine, REAL(exp)(z.re) * REAL(sin)(z.im)};
}

INLINE T FN(log2)(T z) { return FN(scaled)(FN(log)(z), splat(LOG2_E)); }
INLINE T FN(log10)(T z) { return FN(scaled)(FN(log)(z), splat(LOG10_E)); }

// Near zero, |1 + z|^2 - 1 is formed without the 1.
INLINE T FN(log1p)(T z) {
    T result = FN(log)((T){1 + z.re, z.im});
    Mask small = less(magnitude(z.re) + magnitude(z.im), splat(0.5));
    Real near_zero = REAL(log1p)(2 * z.re + madd(z.re, z.re, z.im * z.im)) / 2;
    Real lost = z.re - ((1 + z.re) - 1), regained = lost * (1 + z.re) / madd(1 + z.re, 1 + z.re, z.im * z.im);
    Real elsewhere = result.re + where(is_finite(regained), regained, splat(0));
    return (T){where(small, near_zero, elsewhere), result.im};
}

// Whole exponents below 100 multiply, as NumPy's do, so that (1 + 2j)**3 is exact.
OUT_OF_LINE T FN(power)(T base, T exponent) {
    const T one = {splat(1), splat(0)}, zero = {splat(0), splat(0)}, none = {splat(NOT_A_NUMBER), splat(NOT_A_NUMBER)};
    Real n = exponent.re;
    Mask whole = equal(exponent.im, splat(0)) & equal(REAL(rint)(n), n) & less(magnitude(n), splat(100));

    T product = one, square = base;
    Mask started = ON(bool, splat)(0);
    for (Real left = where(whole, magnitude(n), splat(0)); any_lane(greater(left, splat(0)));) {
        Real half = REAL(floor)(left / 2);
        Mask odd = not_equal(2 * half, left);
        product = FN(select)(odd, FN(select)(started, FN(multiply)(product, square), square), product);
        started |= odd;
        square = FN(multiply)(square, square);
        left = half;
    }
    product = FN(select)(less(n, splat(0)), FN(divide)(one, product), product);

    T result = UNLESS(~whole, FN(power_each)(base, exponent), product);
    T of_zero = FN(select)(greater(n, splat(0)), zero, none);
    return FN(select)(FN(is_nonzero)(base) | ~FN(is_nonzero)(exponent), result, of_zero);
}

#undef TYPE
#undef W
