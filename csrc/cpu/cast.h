// Template over TYPE and SOURCE: f64x8_from_i32(x) and the like.
//
// The types are two integers, or two of i32, u32, i64, u64, f32 and f64. Other casts are several of these steps.

#define SOURCE_KIND KIND_OF(SOURCE)
#define SOURCE_BITS BITS_OF(SOURCE)
#define CAST_NAME(type, source) JOIN(VECTOR(type), JOIN(_from_, source))

#define CONVERSION(from, to) JOIN(CONVERTS_, from) "2" JOIN(CONVERTS_, to) " %1, %0"
#define CONVERTS_i32 "dq"
#define CONVERTS_u32 "udq"
#define CONVERTS_i64 "qq"
#define CONVERTS_u64 "uqq"
#define CONVERTS_f32 "ps"
#define CONVERTS_f64 "pd"

INLINE T CAST_NAME(TYPE, SOURCE)(VECTOR(SOURCE) x) {
#if KIND == KIND_FLOAT  // to a float

#if HAS_AVX512 || (HAS_AVX2 && (SOURCE_KIND == KIND_FLOAT || (SOURCE_KIND == KIND_SIGNED && SOURCE_BITS == 32)))
    return X86(T, "vcvt" CONVERSION(SOURCE, TYPE), "v"(x));
#else
    return CONVERT(T, x);
#endif

#elif SOURCE_KIND == KIND_FLOAT  // from a float to an integer: what does not fit gives what x86 gives

    VECTOR(SOURCE) limit = ON(SOURCE, splat)(SIGN_BIT);
#if KIND == KIND_UNSIGNED
    Mask high = ON(SOURCE, less_equal)(limit, x);
    x = ON(SOURCE, select)(high, x - limit, x);
#endif
#if HAS_AVX512 || (HAS_AVX2 && BITS == 32)
    T whole = X86(T, "vcvtt" CONVERSION(SOURCE, JOIN(i, BITS)), "v"(x));
#else
    Mask fits = ON(SOURCE, less)(-limit, x) & ON(SOURCE, less)(x, limit);
    T whole = (T)CONVERT(Signed, ON(SOURCE, select)(fits, x, -limit));
#endif
#if KIND == KIND_UNSIGNED
    whole = where(high, whole ^ SIGN_BIT, whole);
#endif
    return whole;

#elif HAS_AVX512 && BITS < SOURCE_BITS  // between integers
    return X86(T, "vpmov" LETTER(SOURCE_BITS) LETTER(BITS) " %1, %0", IN(x));
#elif HAS_AVX2 && BITS > SOURCE_BITS && SOURCE_KIND == KIND_SIGNED
    return X86(T, "vpmovsx" LETTER(SOURCE_BITS) LETTER(BITS) " %1, %0", IN(x));
#elif HAS_AVX2 && BITS > SOURCE_BITS
    return X86(T, "vpmovzx" LETTER(SOURCE_BITS) LETTER(BITS) " %1, %0", IN(x));
#elif SOURCE_KIND == KIND_SIGNED
    return (T)RESIZE(i, SOURCE_BITS, BITS, x);
#else
    return (T)RESIZE(u, SOURCE_BITS, BITS, x);
#endif
}

#undef SOURCE
#undef TYPE
#undef W
