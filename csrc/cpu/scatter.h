// Template over all types: each active lane, in order, changes the element at its own offset.

#define DEFINE_SCATTER(name, update) \
    INLINE void FN(scatter_##name)(E *p, VECTOR(i64) offsets, T v, Mask mask) { \
        E values[W]; \
        FN(store)(values, v, W); \
        const u64 bits = lane_bits(mask); \
        if (bits == EVERY_LANE) { \
            UNROLLED for (int lane = 0; lane < W; lane++) UPDATE_LANE(update) \
        } else { \
            EACH_ACTIVE_LANE(bits) UPDATE_LANE(update) \
        } \
    }
#define UPDATE_LANE(update) { E *const old = p + offsets[lane], value = values[lane]; update; }

DEFINE_SCATTER(copy, *old = value)

#if KIND == KIND_FLOAT || KIND == KIND_SIGNED || KIND == KIND_UNSIGNED
DEFINE_SCATTER(add, *old += value)
// In this form the compiler needs no branch but the one for NaN.
DEFINE_SCATTER(maximum, *old = value > *old ? value : *old; if (UNLIKELY(value != value)) *old = value)
DEFINE_SCATTER(minimum, *old = value < *old ? value : *old; if (UNLIKELY(value != value)) *old = value)
#endif

// The active lanes' offsets go up by one.
INLINE void FN(scatter_pack)(E *p, VECTOR(i64) offsets, T v, Mask mask) {
#if HAS_AVX512
#define COMPRESSED(Type, bits, x) X86(Type, "vpcompress" LETTER(bits) " %1, %0%{%2%}%{z%}", "v"(x), "Yk"(mask))
    p += COMPRESSED(VECTOR(i64), 64, offsets)[0];
    const u64 first_lanes = (1ull << __builtin_popcount(mask)) - 1;
#if KIND == KIND_COMPLEX
    FN(store)(p, (T){COMPRESSED(Real, BITS, v.re), COMPRESSED(Real, BITS, v.im)}, __builtin_popcountll(first_lanes));
#elif BITS >= 32
    FN(store_where)(p, COMPRESSED(T, BITS, v), first_lanes);
#else
#if KIND == KIND_BOOL
    const VECTOR(u8) narrow = FN(to_bytes)(v);
#else
    const Unsigned narrow = (Unsigned)v;
#endif
    const VECTOR(u32) wide = COMPRESSED(VECTOR(u32), 32, RESIZE(u, BITS, 32, narrow));
#if KIND == KIND_BOOL
    ON(u8, store_where)(p, RESIZE(u, 32, 8, wide), first_lanes);
#else
    FN(store_where)(p, (T)RESIZE(u, 32, BITS, wide), first_lanes);
#endif
#endif
#else
    // A branch on each lane would often be guessed wrong, so an idle lane stores to a spare place.
    E values[W], spare;
    FN(store)(values, v, W);
    UNROLLED for (int lane = 0; lane < W; lane++)
        *(E *)(((u64)(p + offsets[lane]) & (i64)mask[lane]) | ((u64)&spare & ~(i64)mask[lane])) = values[lane];
#endif
}

#undef TYPE
#undef W
