// Template over f32 and f64: what floats need from the processor, beyond operators.

#if defined(__aarch64__) && BITS == 64
#define NEON(operand) "%" #operand ".2d"
#elif defined(__aarch64__)
#define NEON(operand) "%" #operand "." QUOTE(W) "s"
#endif
#define NEON_UNARY(mnemonic, x) ({ T out; __asm__(mnemonic " " NEON(0) ", " NEON(1) : "=w"(out) : "w"(x)); out; })

INLINE T FN(absolute)(T x) { return from_bits(bits_of(x) & ~SIGN_BIT); }
INLINE T FN(copysign)(T x, T sign) { return from_bits((bits_of(x) & ~SIGN_BIT) | (bits_of(sign) & SIGN_BIT)); }
INLINE Mask FN(isnan)(T x) { return not_equal(x, x); }
INLINE Mask FN(isinf)(T x) { return equal(magnitude(x), splat(INFINITE)); }
INLINE Mask FN(isfinite)(T x) { return less(magnitude(x), splat(INFINITE)); }

// Whether bit number `bit` of each lane is set.
INLINE Mask FN(has_bit)(T x, int bit) {
    Unsigned chosen = (Unsigned){0} + ((JOIN(u, BITS))1 << bit);
#if HAS_AVX512
    return X86_MASK("vptestm" LETTER(BITS) " %2, %1, %0", "v"(x), "v"(chosen));
#else
    return RESIZE(i, BITS, MASK_BITS, (Signed)((bits_of(x) & chosen) == chosen));
#endif
}

// NaN in either operand passes on, and a tie gives b. A fold is quickest with its running value in b.
#if HAS_AVX512
#define EXTREME(which, plain) X86(T, "v" which PACKED " %2, %1, %0%{%3%}", "0"(a), "v"(b), "Yk"(equal(a, a)))
#else
#define EXTREME(which, plain) where(is_nan(a), a, plain)
#endif
INLINE T FN(minimum)(T a, T b) { return EXTREME("min", lesser_of(a, b)); }
INLINE T FN(maximum)(T a, T b) { return EXTREME("max", greater_of(a, b)); }
#undef EXTREME

INLINE T FN(fma)(T a, T b, T c) {
#if defined(__aarch64__)
    __asm__("fmla " NEON(0) ", " NEON(1) ", " NEON(2) : "+w"(c) : "w"(a), "w"(b));
    return c;
#elif !HAS_FMA
    return a * b + c;
#elif __has_builtin(__builtin_elementwise_fma)
    return __builtin_elementwise_fma(a, b, c);
#elif BITS * W == 512
    return BY_WIDTH(__builtin_ia32_vfmaddps512_mask, __builtin_ia32_vfmaddpd512_mask)(a, b, c, -1, 4);
#elif BITS * W == 256
    return BY_WIDTH(__builtin_ia32_vfmaddps256, __builtin_ia32_vfmaddpd256)(a, b, c);
#else
    return __builtin_ia32_vfmaddps(a, b, c);
#endif
}

INLINE T FN(sqrt)(T x) {
#if HAS_AVX2
    return X86(T, "vsqrt" PACKED " %1, %0", "v"(x));
#elif defined(__x86_64__)
    return X86(T, "sqrt" PACKED " %1, %0", IN(x));
#elif defined(__aarch64__)
    return NEON_UNARY("fsqrt", x);
#else
    for (int lane = 0; lane < W; lane++) x[lane] = BY_WIDTH(__builtin_sqrtf, __builtin_sqrt)(x[lane]);
    return x;
#endif
}

#if HAS_AVX512
#define ROUND(mode, mnemonic, otherwise) X86(T, "vrndscale" PACKED " $8 + " #mode ", %1, %0", "v"(x))
#elif HAS_AVX2
#define ROUND(mode, mnemonic, otherwise) X86(T, "vround" PACKED " $8 + " #mode ", %1, %0", "v"(x))
#elif defined(__aarch64__)
#define ROUND(mode, mnemonic, otherwise) NEON_UNARY(mnemonic, x)
#else
#define ROUND(mode, mnemonic, otherwise) \
    where(less(magnitude(x), splat(FIRST_WITHOUT_FRACTION)), with_sign(otherwise, x), x)
#endif
INLINE T FN(rint)(T x) { return ROUND(0, "frintn", magnitude(x) + FIRST_WITHOUT_FRACTION - FIRST_WITHOUT_FRACTION); }
INLINE T FN(floor)(T x) { return ROUND(1, "frintm", FN(rint)(x) - where(less(x, FN(rint)(x)), splat(1), splat(0))); }
INLINE T FN(ceil)(T x) { return ROUND(2, "frintp", FN(floor)(-x)); }
INLINE T FN(trunc)(T x) { return ROUND(3, "frintz", FN(floor)(magnitude(x))); }
#undef ROUND
#undef NEON

#undef TYPE
#undef W
