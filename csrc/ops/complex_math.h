// Template over complex types: exponentials and roots, and the C library's functions, which take the special values.

INLINE WIDE_COMPLEX FN(wide_whole_power)(WIDE_COMPLEX base, WIDE_COMPLEX exponent) {
    int n = WIDE_LIBM(creal)(exponent);
    WIDE_COMPLEX product = 1;
    for (int left = n < 0 ? -n : n; left; left >>= 1, base *= base)
        if (left & 1) product *= base;
    return n < 0 ? 1 / product : product;
}

COMPLEX_LIBRARY_1(exp_each, cexp)
COMPLEX_LIBRARY_1(log_each, clog)
COMPLEX_LIBRARY_1(sqrt_each, csqrt)
COMPLEX_LIBRARY_1(sin_each, csin)
COMPLEX_LIBRARY_1(cos_each, ccos)
COMPLEX_LIBRARY_1(sinh_each, csinh)
COMPLEX_LIBRARY_1(cosh_each, ccosh)

// At their own precision, the C library's versions of these err by up to 5 ULP, and powers by far more.
WIDE_COMPLEX_LIBRARY_1(tan_each, ctan)
WIDE_COMPLEX_LIBRARY_1(tanh_each, ctanh)
WIDE_COMPLEX_LIBRARY_1(arcsin_each, casin)
WIDE_COMPLEX_LIBRARY_1(arccos_each, cacos)
WIDE_COMPLEX_LIBRARY_1(arctan_each, catan)
WIDE_COMPLEX_LIBRARY_1(arcsinh_each, casinh)
WIDE_COMPLEX_LIBRARY_1(arccosh_each, cacosh)
WIDE_COMPLEX_LIBRARY_1(arctanh_each, catanh)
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

#undef TYPE
#undef W
