// Template over f32 and f64: sine and cosine, and their inverses.

#if HAS_FMA

EACH_LANE_1(sin_each, LIBM(sin))
EACH_LANE_1(cos_each, LIBM(cos))

// Beyond this, three floats do not hold enough of pi.
INLINE Mask FN(is_far)(T x) { return greater(magnitude(x), splat(BY_WIDTH(0x1p16, 0x1p30))); }

// sin(x + quarters * pi / 2) for x >= 0. Each lane picks the sine's or the cosine's polynomial by its quadrant.
INLINE T FN(sin_turned)(T x, int quarters) {
    T quadrant = madd(x, splat(2 / PI), splat(ROUNDER + quarters)), n = quadrant - (ROUNDER + quarters);
    T r = x;
    UNROLLED for (int part = 0; part < 3; part++) r = madd(n, splat(-TABLE(half_pi)[part]), r);

    Mask odd = FN(has_bit)(quadrant, 0);
    const int last = LENGTH(sin) - 1;
    T z = r * r, sum = z;
    UNROLLED for (int k = last; k >= 0; k--) {
        T term = where(odd, splat(TABLE(cos)[k]), splat(TABLE(sin)[k]));
        sum = k == last ? term : madd(sum, z, term);
    }
    T leading = from_bits(bits_of(where(odd, splat(1), r)) ^ (bits_of(quadrant) << (BITS - 2) & SIGN_BIT));
    return madd(leading * z, sum, leading);
}

INLINE T FN(sin)(T x) {
    T usual = from_bits(bits_of(FN(sin_turned)(magnitude(x), 0)) ^ (bits_of(x) & SIGN_BIT));
    return UNLESS(FN(is_far)(x), FN(sin_each)(x), usual);
}

INLINE T FN(cos)(T x) {
    T usual = FN(sin_turned)(magnitude(x), 1);
    return UNLESS(FN(is_far)(x), FN(cos_each)(x), usual);
}

#else

LIBRARY_1(sin, sin)
LIBRARY_1(cos, cos)

#endif

// asin |x| where `small`, that is |x| <= 1/2. Elsewhere, acos |x| / 2, which is asin(sqrt((1 - |x|) / 2)).
INLINE T FN(arcsin_reduced)(T x, Mask small) {
    T z = where(small, x * x, madd(magnitude(x), splat(-0.5), splat(0.5)));
    T s = where(small, magnitude(x), FN(sqrt)(z));
    return madd(s * z, POLYNOMIAL(arcsin, z), s);
}

INLINE T FN(arcsin)(T x) {
    Mask small = less_equal(magnitude(x), splat(0.5));
    T angle = FN(arcsin_reduced)(x, small);
    return with_sign(where(small, angle, madd(angle, splat(-2), splat(PI / 2))), x);
}

INLINE T FN(arccos)(T x) {
    Mask small = less_equal(magnitude(x), splat(0.5));
    T angle = with_sign(FN(arcsin_reduced)(x, small), x);
    T half_turn = where(less(x, splat(0)), splat(PI), splat(0));
    return where(small, (E)(PI / 2) - angle, madd(angle, splat(2), half_turn));
}

#undef TYPE
#undef W
