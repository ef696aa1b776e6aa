// Template over f32 and f64: what math functions need from the processor: exponents and small tables.
#include "library.h"

// 2^n, for a whole n in the range of normal exponents.
INLINE T FN(power_of_two)(T n) { return from_bits(bits_of(n + (ROUNDER + EXPONENT_BIAS)) << MANTISSA_BITS); }

// x * 2^floor(n), for x near 1 and |n| up to twice the largest exponent.
INLINE T FN(scale)(T x, T n) {
#if HAS_AVX512
    return X86(T, "vscalef" PACKED " %2, %1, %0", "v"(x), "v"(n));
#else
    T half = madd(n, splat(0.5), splat(ROUNDER)) - ROUNDER;
    return x * FN(power_of_two)(half) * FN(power_of_two)(FN(floor)(n) - half);
#endif
}

// The m in [0.75, 1.5) with x = m * 2^exponent. Zero and infinity have m = 1 and an infinite exponent.
// For a negative number or NaN, m or the exponent is NaN.
INLINE T FN(split_exponent)(T x, T *exponent) {
#if HAS_AVX512
    T m = X86(T, "vgetmant" PACKED " $15, %1, %0", "v"(x));
    *exponent = X86(T, "vgetexp" PACKED " %1, %0", "v"(x)) - X86(T, "vgetexp" PACKED " %1, %0", "v"(m));
    return m;
#else
    Mask subnormal = less(x, splat(SMALLEST_NORMAL));
    Unsigned bits = bits_of(where(subnormal, x * FIRST_WITHOUT_FRACTION, x));
    Unsigned biased = (bits + (bits_of(splat(1)) - bits_of(splat(0.75)))) >> MANTISSA_BITS;
    T bias = where(subnormal, splat(ROUNDER + EXPONENT_BIAS + MANTISSA_BITS), splat(ROUNDER + EXPONENT_BIAS));
    T usual = from_bits(biased | bits_of(splat(ROUNDER))) - bias;
    T low = where(equal(x, splat(0)), splat(-INFINITE), splat(NOT_A_NUMBER));
    *exponent = where(less_equal(x, splat(0)), low, where(less(x, splat(INFINITE)), usual, x));
    return from_bits(bits - (biased << MANTISSA_BITS) + bits_of(splat(1)));
#endif
}

// table[index % 16]. Only where HAS_QUICK_LOOKUP is this a single instruction.
#define HAS_QUICK_LOOKUP HAS_AVX512
INLINE T FN(lookup)(const E table[16], Unsigned index) {
#if BITS * W == 512 && BITS == 32 && defined(__clang__)  // it moves nothing past assembly, and so runs out of registers
    return __builtin_ia32_permvarsf512(VECTOR_AT(table), (Signed)index);
#elif BITS * W == 512 && BITS == 32
    return X86(T, "vpermps %2, %1, %0", "v"(index), "v"(VECTOR_AT(table)));
#elif HAS_AVX512
    return X86(T, "vpermi2" PACKED " %3, %2, %0", "0"((T)index), "v"(VECTOR_AT(table)), "v"(VECTOR_AT(table + W)));
#elif HAS_AVX2 && BITS * W == 256 && BITS == 32
    T low = X86(T, "vpermps %2, %1, %0", "v"(index), "v"(VECTOR_AT(table)));
    T high = X86(T, "vpermps %2, %1, %0", "v"(index), "v"(VECTOR_AT(table + W)));
    return X86(T, "vblendvps %3, %2, %1, %0", "v"(low), "v"(high), "v"(index << 28));
#else
    index &= 15;
#define TABLE_ENTRY(lane) table[index[lane]]
    return (T){EACH_LANE(TABLE_ENTRY)};
#endif
}

#undef TYPE
#undef W
