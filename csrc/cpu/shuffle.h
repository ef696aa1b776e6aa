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

// One lane of *v in every lane, by way of memory: a load broadcasts for free, while a shuffle would take a turn from
// the arithmetic. The empty statement hides where the pointer leads, or the compiler would make it a shuffle again.
INLINE T FN(pick_lane)(const T *v, int lane) {
    __asm__("" : "+r"(v) : "m"(*v));
    return splat(((const E *)v)[lane]);
}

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

#define IS_SHORT(stride) KNOWN(2 <= (stride) && (stride) <= 4)
#define SPAN(stride, count) (((count) - 1) * (stride) + 1)
#define LAST_LANES(count) ((Mask)~ON(bool, first_lanes)(W - (count)))

// Where lanes load one by one, idle ones repeat an active one. With none active, they all read this.
CONSTANT E FN(one) = 1;

#define STRIDED_ELEMENT(lane) p[lane < count ? lane * stride : 0]

// A test for each of so many lanes, at each use, would take the compiler longer than the rest of the kernel.
#define HAS_MANY_LANES (W >= 32)

OUT_OF_LINE T FN(load_strided_part)(const E *p, i64 stride, i64 count) { return (T){EACH_LANE(STRIDED_ELEMENT)}; }

INLINE T FN(load_strided)(const E *p, i64 stride, i64 count) {
    int is_full = KNOWN(count >= W);
    if (KNOWN(stride == 1)) return FN(load)(p, count);
    if (KNOWN(stride == -1) && is_full) return FN(reverse_lanes)(VECTOR_AT(p - (W - 1)));
#if HAS_AVX512
    if (KNOWN(stride == -1)) return FN(reverse_lanes)(FN(load_where)(p - (W - 1), LAST_LANES(count)));
#endif
    if (IS_SHORT(stride) && (is_full || HAS_AVX512)) {
        T v = {0};
        UNROLLED for (int chunk = 0; chunk < 4; chunk++) {
            if (chunk >= stride) continue;
            // The last chunk of a full vector steps back, to end at the last element.
            int first = is_full && chunk * W > SPAN(stride, W) - W ? SPAN(stride, W) - W : chunk * W;
            T memory = FN(load)(p + first, is_full ? W : SPAN(stride, count < W ? count : W) - first);
            v = FN(take_lanes)(chunk ? v : memory, memory, LANE * INDEX(stride), first);
        }
        return v;
    }
    if (count <= 0) p = &FN(one);
    return HAS_MANY_LANES && !is_full ? FN(load_strided_part)(p, stride, count) : (T){EACH_LANE(STRIDED_ELEMENT)};
}

OUT_OF_LINE void FN(store_strided_part)(E *p, i64 stride, T v, i64 count) {
    for (i64 lane = 0; lane < count; lane++) p[lane * stride] = v[lane];
}

INLINE void FN(store_strided)(E *p, i64 stride, T v, i64 count) {
    if (KNOWN(stride == 1)) return FN(store)(p, v, count);
    if (KNOWN(stride == -1 && count >= W)) return FN(store)(p - (W - 1), FN(reverse_lanes)(v), W);
#if HAS_AVX512
    if (KNOWN(stride == -1)) return FN(store_where)(p - (W - 1), FN(reverse_lanes)(v), LAST_LANES(count));
    if (IS_SHORT(stride)) {
        u64 every = stride == 2 ? 0x5555555555555555 : stride == 3 ? 0x9249249249249249 : 0x1111111111111111;
        UNROLLED for (int chunk = 0; chunk < 4; chunk++) {
            T spread = FN(shuffle)(v, v, (LANE + INDEX(chunk * W)) / INDEX(stride));
            int skipped = (stride - chunk * W % stride) % stride;
            Mask within = ON(bool, first_lanes)(SPAN(stride, count < W ? count : W) - chunk * W);
            if (chunk < stride) FN(store_where)(p + chunk * W, spread, every << skipped & within);
        }
        return;
    }
#endif
    if (count < W) return FN(store_strided_part)(p, stride, v, count);
    UNROLLED for (int lane = 0; lane < W; lane++) p[lane * stride] = v[lane];
}

#if 64 * W <= MACHINE_BITS
INLINE T FN(gather)(const E *p, VECTOR(i64) offsets, i64 count) {
    i64 spare = count > 0 ? offsets[0] : 0;
    if (count <= 0) p = &FN(one);
    VECTOR(i64) active = (VECTOR(i64))((VECTOR(i64)){EACH_LANE(LANE_NUMBER)} < count);
    if (!KNOWN(count >= W)) offsets = (offsets & active) | (spare & ~active);
#define GATHERED_ELEMENT(lane) p[offsets[lane]]
    return (T){EACH_LANE(GATHERED_ELEMENT)};
}
#endif

#undef TYPE
#undef W
