// Template over real types: choosing, comparing, and contiguous memory.
//
// An access takes the count of its active lanes, which may be any number. The other lanes touch no memory, and load
// as 1, on which no function is slow.

INLINE T FN(splat)(E scalar) { return scalar - (T){0}; }
INLINE T FN(lanes)(void) { return (T){EACH_LANE(LANE_NUMBER)}; }
INLINE E FN(first_lane)(T v) { return v[0]; }

INLINE T FN(select)(Mask mask, T a, T b) {
#if HAS_AVX512
    return X86(T, "vpblendm" LETTER(BITS) " %1, %2, %0%{%3%}", IN(a), IN(b), "Yk"(mask));
#else
    Signed chosen = RESIZE(i, MASK_BITS, BITS, mask);
#if HAS_AVX2 && BITS * W >= 128
    return X86(T, "vpblendvb %3, %1, %2, %0", IN(a), IN(b), IN(chosen));
#else
    return (T)((chosen & (Signed)a) | (~chosen & (Signed)b));
#endif
#endif
}

#if KIND != KIND_HALF

#if !HAS_AVX512
#define COMPARE(operator, predicate) RESIZE(i, BITS, MASK_BITS, (Signed)(a operator b))
#elif KIND == KIND_FLOAT
#define COMPARE(operator, predicate) X86_MASK("vcmp" predicate PACKED " %2, %1, %0", "v"(a), "v"(b))
#elif KIND == KIND_SIGNED
#define COMPARE(operator, predicate) X86_MASK("vpcmp" predicate LETTER(BITS) " %2, %1, %0", IN(a), IN(b))
#else
#define COMPARE(operator, predicate) X86_MASK("vpcmp" predicate "u" LETTER(BITS) " %2, %1, %0", IN(a), IN(b))
#endif
INLINE Mask FN(equal)(T a, T b) { return COMPARE(==, "eq"); }
INLINE Mask FN(not_equal)(T a, T b) { return COMPARE(!=, "neq"); }
INLINE Mask FN(less)(T a, T b) { return COMPARE(<, "lt"); }
INLINE Mask FN(less_equal)(T a, T b) { return COMPARE(<=, "le"); }
INLINE Mask FN(greater)(T a, T b) { return less(b, a); }
INLINE Mask FN(greater_equal)(T a, T b) { return less_equal(b, a); }
#undef COMPARE

#if HAS_AVX2 && KIND == KIND_FLOAT
#define EXTREME(which, a_wins) X86(T, "v" which PACKED " %2, %1, %0", "v"(a), "v"(b))
#elif HAS_AVX512 || (HAS_AVX2 && BITS < 64)
#if KIND == KIND_SIGNED
#define EXTREME(which, a_wins) X86(T, "vp" which "s" LETTER(BITS) " %2, %1, %0", IN(a), IN(b))
#else
#define EXTREME(which, a_wins) X86(T, "vp" which "u" LETTER(BITS) " %2, %1, %0", IN(a), IN(b))
#endif
#else
#define EXTREME(which, a_wins) where(a_wins, a, b)
#endif
INLINE T FN(lesser_of)(T a, T b) { return EXTREME("min", less(a, b)); }
INLINE T FN(greater_of)(T a, T b) { return EXTREME("max", greater(a, b)); }
#undef EXTREME

#endif

typedef T FN(unaligned) __attribute__((aligned(1), may_alias));
#define VECTOR_AT(p) (*(FN(unaligned) *)(p))

#if HAS_AVX512

// `active` is wider than a mask, since a register may have more lanes than the vector.
INLINE T FN(load_where)(const E *p, u64 active) {
    T ones = splat(1);
    return X86(T, "vmovdqu" QUOTE(BITS) " %1, %0%{%2%}", "m"(VECTOR_AT(p)), "Yk"(active),
               "0"(REINTERPRET(CARRIER(ones), ones)));
}

INLINE void FN(store_where)(E *p, T v, u64 active) {
    __asm__("vmovdqu" QUOTE(BITS) " %1, %0%{%2%}" : "+m"(VECTOR_AT(p)) : IN(v), "Yk"(active));
}

INLINE T FN(load)(const E *p, i64 count) {
    if (KNOWN(count >= W)) return VECTOR_AT(p);
    return FN(load_where)(p, ON(bool, first_lanes)(count));
}

INLINE void FN(store)(E *p, T v, i64 count) {
    if (KNOWN(count >= W)) VECTOR_AT(p) = v;
    else FN(store_where)(p, v, ON(bool, first_lanes)(count));
}

#else

#if HAS_AVX2 && BITS >= 32
INLINE T FN(load_part)(const E *p, i64 count) {
    Mask active = ON(bool, first_lanes)(count);
    Signed lanes = RESIZE(i, MASK_BITS, BITS, active);
    return where(active, X86(T, "vpmaskmov" LETTER(BITS) " %1, %2, %0", "m"(VECTOR_AT(p)), "x"(lanes)), splat(1));
}

INLINE void FN(store_part)(E *p, T v, i64 count) {
    Signed lanes = RESIZE(i, MASK_BITS, BITS, ON(bool, first_lanes)(count));
    __asm__("vpmaskmov" LETTER(BITS) " %1, %2, %0" : "+m"(VECTOR_AT(p)) : "x"(v), "x"(lanes));
}
#else
OUT_OF_LINE T FN(load_part)(const E *p, i64 count) {
    T v = splat(1);
    for (i64 lane = 0; lane < count; lane++) v[lane] = p[lane];
    return v;
}

OUT_OF_LINE void FN(store_part)(E *p, T v, i64 count) {
    for (i64 lane = 0; lane < count; lane++) p[lane] = v[lane];
}
#endif

INLINE T FN(load)(const E *p, i64 count) {
    if (UNLIKELY(count < W)) return FN(load_part)(p, count);
    return VECTOR_AT(p);
}

INLINE void FN(store)(E *p, T v, i64 count) {
    if (UNLIKELY(count < W)) FN(store_part)(p, v, count);
    else VECTOR_AT(p) = v;
}

#endif

INLINE T FN(load_one)(const E *p) { return splat(*p); }
INLINE void FN(store_one)(E *p, T v) { *p = v[0]; }

// Stores a whole vector past the cache, if `p` is aligned for that. stream_fence() must follow.
INLINE void FN(stream)(E *p, T v) {
#if HAS_AVX2 && BITS * W >= 128
    if ((u64)p % sizeof(T) == 0) {
        __asm__("vmovntdq %1, %0" : "=m"(*(T *)p) : "v"(v));
        return;
    }
#endif
    VECTOR_AT(p) = v;
}

#undef TYPE
#undef W
