// Template over integer types: the ops that are not one C operator. All of them wrap around, as NumPy's do.

INLINE T FN(minimum)(T a, T b) { return lesser_of(a, b); }
INLINE T FN(maximum)(T a, T b) { return greater_of(a, b); }

#if KIND == KIND_SIGNED
INLINE T FN(absolute)(T x) { return greater_of(x, -x); }
INLINE T FN(sign)(T x) { return greater_of(lesser_of(x, splat(1)), splat(-1)); }
#else
INLINE T FN(absolute)(T x) { return x; }
INLINE T FN(sign)(T x) { return lesser_of(x, splat(1)); }
#endif

INLINE T FN(reciprocal)(T x) { return where(equal(magnitude(x), splat(1)), x, splat(0)); }

// Processors shift narrow lanes only by a constant, so those go one bit of the count at a time.
#if BITS >= 32
#define SHIFT(x, operator, count) x = x operator (count & (BITS - 1))
#else
#define SHIFT(x, operator, count) \
    UNROLLED for (int bit = 0; 1 << bit < BITS; bit++) \
        x = where(equal(count & (E)(1 << bit), splat(0)), x, x operator (1 << bit))
#endif

// A count that is negative, or the width or more, shifts every bit out.
INLINE T FN(left_shift)(T x, T count) {
    SHIFT(x, <<, count);
    return where(equal(count & (E)-BITS, splat(0)), x, splat(0));
}

INLINE T FN(right_shift)(T x, T count) {
    T all_out = KIND == KIND_SIGNED ? x >> (BITS - 1) : splat(0);
    SHIFT(x, >>, count);
    return where(equal(count & (E)-BITS, splat(0)), x, all_out);
}

#undef SHIFT

// Counts within pairs of bits, then nibbles, then bytes; the product adds the bytes up in the top one.
INLINE T FN(bitwise_count)(T x) {
    const JOIN(u, BITS) ones = -1, thirds = ones / 3, fifths = ones / 5, seventeenths = ones / 17, bytes = ones / 255;
    Unsigned counts = bits_of(magnitude(x));
    counts -= counts >> 1 & thirds;
    counts = (counts & fifths) + (counts >> 2 & fifths);
    counts = (counts + (counts >> 4)) & seventeenths;
    return BITCAST(T, counts * bytes >> (BITS - 8));
}

INLINE T FN(power)(T base, T exponent) {
    T result = splat(1);
    while (any_lane(not_equal(exponent, splat(0)))) {
        result = where(equal(exponent & 1, splat(0)), result, result * base);
        base *= base;
        exponent = BITCAST(T, bits_of(exponent) >> 1);
    }
    return result;
}

#if KIND == KIND_SIGNED && BITS == 64
// -1, 0 or 1 as a is below, equal to or above b. No one type holds both.
INLINE T FN(order)(T a, Unsigned b) {
    T same_bits = BITCAST(T, b);
    Mask below = less(a | same_bits, splat(0)) | less(a, same_bits);
    return where(below, splat(-1), where(equal(a, same_bits), splat(0), splat(1)));
}
#endif

#undef TYPE
#undef W
