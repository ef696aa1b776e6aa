// Template over f32 and f64: tanh and erf. Both are odd, and reach 1 soon.

#if HAS_QUICK_LOOKUP && BITS == 32

INLINE T FN(tanh)(T x) { return with_sign(PIECEWISE(tanh_pieces, lesser_of(splat(9.25), magnitude(x)), 0.625, 2), x); }

#else

// tanh |x| = h / (h + 1), where h = expm1(2 |x|) / 2.
INLINE T FN(tanh)(T x) {
    const E rounder = ROUNDER + EXPONENT_BIAS;
    T size = lesser_of(splat(BY_WIDTH(10, 20)), magnitude(x));
    T shifted = madd(size, splat(2 * LOG2_E), splat(rounder));
    T r = madd(shifted - rounder, splat(-LN_2 / 2), size);
    T power = from_bits(bits_of(shifted) << MANTISSA_BITS);
    T h = madd(power, madd(r * r, POLYNOMIAL(tanh, r), r), madd(power, splat(0.5), splat(-0.5)));
    return with_sign(h / (h + 1), x);
}

#endif

#if HAS_QUICK_LOOKUP || defined(LACKS_VECTOR_LIBRARY)
INLINE T FN(erf)(T x) { return with_sign(PIECEWISE(erf_pieces, lesser_of(splat(5.99), magnitude(x)), 2, 3), x); }
#else
LIBRARY_1(erf, erf)
#endif

#undef TYPE
#undef W
