// Template over integer types: floor division, which gives 0 for a zero divisor and wraps for the lowest over -1.
//
// No processor divides vectors of integers, but doubles can. a / b lies on a grid of step 1 / |b|, so half a step
// more is far from any whole number, and its floor survives the rounding of a * (1 / b). When b is the same in every
// turn of a loop, the compiler hoists all the work on it, and a multiplication is what is left.

OUT_OF_LINE T FN(floor_divide_each)(T a, T b) {
    for (int lane = 0; lane < W; lane++) {
        E x = a[lane], y = b[lane];
#if KIND == KIND_SIGNED
        a[lane] = y == 0 ? 0 : y == -1 ? -x : x / y - (x % y != 0 && (x < 0) != (y < 0));
#else
        a[lane] = y == 0 ? 0 : x / y;
#endif
    }
    return a;
}

#if BITS * W < 128

INLINE T FN(floor_divide)(T a, T b) { return FN(floor_divide_each)(a, b); }

#else

// The same register as 64-bit words, each of which holds 64 / BITS lanes.
typedef u64 FN(words) __attribute__((vector_size(sizeof(T))));
typedef f64 FN(doubles) __attribute__((vector_size(sizeof(T))));
#define Words FN(words)
#define Doubles FN(doubles)
#define LANE_BITS (~0ull >> (64 - BITS))
#define ROUNDER_BITS 0x4338000000000000  // of 0x1.8p52, whose last mantissa bit counts ones

// The lane that starts at bit `shift` of each word.
INLINE Doubles FN(unpack)(T v, int shift) {
#if BITS == 64
    return (Doubles)((Words)v + ROUNDER_BITS) - 0x1.8p52;
#else
    const u64 bias = KIND == KIND_SIGNED ? SIGN_BIT : 0;
    return (Doubles)(((Words)v >> shift & LANE_BITS) ^ (ROUNDER_BITS | bias)) - (0x1.8p52 + bias);
#endif
}

INLINE T FN(floor_divide)(T a, T b) {
#if BITS == 64
    const E bias = KIND == KIND_SIGNED ? 1ll << 47 : 0;
    Mask large = not_equal(((a + bias) | (b + bias)) & (E)-(1ll << 48), splat(0));
    T most = {0};
    if (UNLIKELY(any_lane(large))) {
        if (!HAS_AVX512 || any_lane(not_equal((b + (bias >> 12)) & (E)-(1ll << 36), splat(0))))
            return FN(floor_divide_each)(a, b);
        // A first estimate, a little short so that it cannot overflow, leaves a remainder of under 48 bits.
        Doubles inverse = (1 - 0x1p-50) / FN(unpack)(where(equal(b, splat(0)), splat(1), b), 0);
        most = CONVERT(T, CONVERT(Doubles, a) * inverse);
        a -= most * b;
    }
#endif
    Words quotients = {0};
    UNROLLED for (int shift = 0; shift < 64; shift += BITS) {
        Doubles inverse = 1 / FN(unpack)(b, shift);
        Doubles half_step = 0.5 * (Doubles)((Words)inverse & ~0ull >> 1);
        Doubles rounded = FN(unpack)(a, shift) * inverse + (half_step - 0.5) + 0x1.8p52;
        quotients |= (BITS == 64 ? (Words)rounded - ROUNDER_BITS : (Words)rounded & LANE_BITS) << shift;
    }
#if BITS == 64
    quotients += (Words)most;
#endif
    return (T)quotients & (T)(b != 0);
}

#undef Words
#undef Doubles
#undef LANE_BITS
#undef ROUNDER_BITS

#endif

#undef TYPE
#undef W
