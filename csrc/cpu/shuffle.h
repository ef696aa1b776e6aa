// Template over real types: moving values between lanes, and memory that is not contiguous.

// Lane l gets lane index[l] of a and b laid end to end. With a constant index this is an instruction or two.
INLINE T FN(shuffle)(T a, T b, Unsigned index) {
#ifdef __clang__
    T result = a;
    UNROLLED for (int lane = 0; lane < W; lane++) result[lane] = (index[lane] & W ? b : a)[index[lane] % W];
    return result;
#else
    return __builtin_shuffle(a, b, index);
#endif
}

#define LANE ((Unsigned){EACH_LANE(LANE_NUMBER)})
#define INDEX(number) ((JOIN(u, BITS))(number))

INLINE T FN(swap_lanes)(T v, int distance) { return FN(shuffle)(v, v, LANE ^ INDEX(distance)); }
INLINE T FN(reverse_lanes)(T v) { return FN(swap_lanes)(v, W - 1); }
INLINE T FN(last_lane)(T v) { return FN(shuffle)(v, v, (Unsigned){0} + INDEX(W - 1)); }

// Lane l gets lane l - distance. The lanes below `distance` keep those of `fill`.
INLINE T FN(shift_lanes)(T v, T fill, int distance) {
    Unsigned lane = LANE, moved = (Unsigned)(lane >= INDEX(distance));
    return FN(shuffle)(fill, v, lane + (moved & INDEX(W - distance)));
}

// `into`, with each lane whose position lies in first <= position < first + W taken from there in `chunk`.
INLINE T FN(take_lanes)(T into, T chunk, Unsigned position, int first) {
    Unsigned inside = (Unsigned)(position - INDEX(first) < INDEX(W));
    return FN(shuffle)(into, chunk, (inside & (position - INDEX(first - W))) | (~inside & LANE));
}

OUT_OF_LINE T FN(load_strided_part)(const E *p, i64 stride, i64 count) {
    T v = splat(1);
    for (i64 lane = 0; lane < count; lane++) v[lane] = p[lane * stride];
    return v;
}

OUT_OF_LINE void FN(store_strided_part)(E *p, i64 stride, T v, i64 count) {
    for (i64 lane = 0; lane < count; lane++) p[lane * stride] = v[lane];
}

#define IS_SHORT(stride) KNOWN(2 <= (stride) && (stride) <= 4)

INLINE T FN(load_strided)(const E *p, i64 stride, i64 count) {
    if (KNOWN(stride == 1)) return FN(load)(p, count);
    if (UNLIKELY(count < W)) return FN(load_strided_part)(p, stride, count);
    if (KNOWN(stride == -1)) return FN(reverse_lanes)(VECTOR_AT(p - (W - 1)));
    if (IS_SHORT(stride)) {
        T v = VECTOR_AT(p);
        UNROLLED for (int chunk = 1; chunk < 4; chunk++) {
            // The last chunk steps back, to end at the last element.
            int first = chunk * W < (W - 1) * (stride - 1) ? chunk * W : (W - 1) * (stride - 1);
            if (chunk == 1) v = FN(take_lanes)(v, v, LANE * INDEX(stride), 0);
            if (chunk < stride) v = FN(take_lanes)(v, VECTOR_AT(p + first), LANE * INDEX(stride), first);
        }
        return v;
    }
#define STRIDED_ELEMENT(lane) p[lane * stride]
    return (T){EACH_LANE(STRIDED_ELEMENT)};
}

INLINE void FN(store_strided)(E *p, i64 stride, T v, i64 count) {
    if (KNOWN(stride == 1)) return FN(store)(p, v, count);
    if (UNLIKELY(count < W)) return FN(store_strided_part)(p, stride, v, count);
    if (KNOWN(stride == -1)) return FN(store)(p - (W - 1), FN(reverse_lanes)(v), W);
#if HAS_AVX512
    if (IS_SHORT(stride)) {
        u64 every = stride == 2 ? 0x5555555555555555 : stride == 3 ? 0x9249249249249249 : 0x1111111111111111;
        UNROLLED for (int chunk = 0; chunk < 4; chunk++) {
            T spread = FN(shuffle)(v, v, (LANE + INDEX(chunk * W)) / INDEX(stride));
            int skipped = (stride - chunk * W % stride) % stride;
            if (chunk < stride) FN(store_where)(p + chunk * W, spread, (Mask)(every << skipped));
        }
        return;
    }
#endif
    UNROLLED for (int lane = 0; lane < W; lane++) p[lane * stride] = v[lane];
}

#if 64 * W <= MACHINE_BITS
INLINE T FN(gather)(const E *p, VECTOR(i64) offsets, i64 count) {
    if (UNLIKELY(count < W)) {
        T v = splat(1);
        for (i64 lane = 0; lane < count; lane++) v[lane] = p[offsets[lane]];
        return v;
    }
#define GATHERED_ELEMENT(lane) p[offsets[lane]]
    return (T){EACH_LANE(GATHERED_ELEMENT)};
}
#endif

#undef TYPE
#undef W
