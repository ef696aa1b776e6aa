// Template over W: float16 to and from the wider floats. TYPE is f32.

#define HALF_TO_SINGLE JOIN(VECTOR(f32), _from_f16)
#define SINGLE_TO_HALF JOIN(VECTOR(f16), _from_f32)

INLINE T HALF_TO_SINGLE(VECTOR(f16) half) {
#if HAS_AVX2
    return X86(T, "vcvtph2ps %1, %0", IN(half));
#else
    Unsigned bits = CONVERT(Unsigned, half);
    T size = from_bits((bits & 0x7fff) << 13) * 0x1p112f;  // the product rebiases the exponent, and normalises
    size = where(less(size, splat(65536)), size, from_bits(bits_of(size) | 0x7f800000));
    return from_bits(bits_of(size) | (bits & 0x8000) << 16);
#endif
}

INLINE VECTOR(f16) SINGLE_TO_HALF(T x) {
#if HAS_AVX2
    return X86(VECTOR(f16), "vcvtps2ph $0, %1, %0", "v"(x));
#else
    Unsigned sign = bits_of(x) & SIGN_BIT;
    T size = lesser_of(splat(65536), from_bits(bits_of(x) ^ sign));
    // Adding a power of two 2^13 times as large rounds to float16's precision, and leaves its mantissa in the low bits.
    T power = greater_of(from_bits(bits_of(size) & 0x7f800000), splat(0x1p-14f));
    Unsigned mantissa = bits_of(size + power * 0x1p13f) & 0xfff;
    Unsigned half = ((bits_of(power) - bits_of(splat(0x1p-14f))) >> 13) + mantissa;
    half = bits_of(where(equal(x, x), from_bits(half), from_bits((Unsigned){0} + 0x7e00)));
    return CONVERT(VECTOR(f16), half | sign >> 16);
#endif
}

#if 64 * W <= MACHINE_BITS
// Rounding twice would be wrong near ties, unless the first rounding keeps a trace of what it drops in its last bit.
INLINE VECTOR(f16) JOIN(VECTOR(f16), _from_f64)(VECTOR(f64) x) {
    const u64 dropped = (1 << 29) - 1;
    VECTOR(u64) bits = (VECTOR(u64))x;
    bits = (bits | ((bits & dropped) + dropped)) & ~dropped;
    return SINGLE_TO_HALF(CONVERT(T, (VECTOR(f64))bits));
}
#endif

#undef TYPE
#undef W
