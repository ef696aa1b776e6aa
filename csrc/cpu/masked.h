// Template over all types: memory under any mask. Idle lanes touch none.
#include "scalar.h"

#define IS_PLAIN (KIND != KIND_BOOL && KIND != KIND_COMPLEX)

OUT_OF_LINE T FN(load_some)(const E *p, i64 stride, u64 bits) {
    E elements[W] = {0};
    EACH_ACTIVE_LANE(bits) elements[lane] = p[(i64)lane * stride];
    return FN(load)(elements, W);
}

OUT_OF_LINE void FN(store_some)(E *p, i64 stride, T v, u64 bits) {
    E elements[W];
    FN(store)(elements, v, W);
    EACH_ACTIVE_LANE(bits) p[(i64)lane * stride] = elements[lane];
}

INLINE T FN(load_masked)(const E *p, i64 stride, Mask mask) {
#if HAS_AVX512 && IS_PLAIN
    if (KNOWN(stride == 1)) return FN(load_where)(p, mask);
#endif
    const u64 bits = lane_bits(mask);
    return bits == EVERY_LANE ? FN(load_strided)(p, stride, W) : FN(load_some)(p, stride, bits);
}

INLINE void FN(store_masked)(E *p, i64 stride, T v, Mask mask) {
#if HAS_AVX512 && IS_PLAIN
    if (KNOWN(stride == 1)) return FN(store_where)(p, v, mask);
#endif
    const u64 bits = lane_bits(mask);
    if (bits == EVERY_LANE) FN(store_strided)(p, stride, v, W);
    else FN(store_some)(p, stride, v, bits);
}

// For a store that may have to be undone. Nonzero if there is no room in the log.
INLINE int FN(note_masked)(nf_worker *worker, E *p, i64 stride, Mask mask) {
    const u64 bits = lane_bits(mask);
#if IS_PLAIN
    if (KNOWN(stride == 1)) {
        const T old = FN(load_masked)(p, 1, mask);
        return note(worker, p, bits, sizeof(E), &old, sizeof old);
    }
#endif
    EACH_ACTIVE_LANE(bits)
        if (note(worker, p + (i64)lane * stride, 1, sizeof(E), p + (i64)lane * stride, sizeof(E))) return 1;
    return 0;
}

#if 64 * W <= MACHINE_BITS

INLINE T FN(gather_masked)(const E *p, VECTOR(i64) offsets, Mask mask) {
    const u64 bits = lane_bits(mask);
#if HAS_AVX512 && IS_PLAIN  // away from a boundary, an index that wraps or is clamped still goes up by one
    const VECTOR(i64) origins = offsets - (VECTOR(i64)){EACH_LANE(LANE_NUMBER)}, first = origins[0] - (VECTOR(i64)){0};
    Mask moved;
    __asm__("vpcmpneqq %2, %1, %0" : "=k"(moved) : "v"(origins), "v"(first));
    if (!(moved & mask)) return FN(load_where)(p + origins[0], mask);
#endif
    if (bits != EVERY_LANE) {
        if (!bits) return FN(load_some)(p, 0, 0);
        const VECTOR(i64) active = -((i64)bits >> (VECTOR(i64)){EACH_LANE(LANE_NUMBER)} & 1);
        offsets = (offsets & active) | (offsets[__builtin_ctzll(bits)] & ~active);
    }
    return FN(gather)(p, offsets, W);
}

// With a worker, the store can be undone, and the result is that of `note`.
INLINE int FN(scatter_masked)(nf_worker *worker, E *p, VECTOR(i64) offsets, T v, Mask mask) {
    E elements[W];
    FN(store)(elements, v, W);
    EACH_ACTIVE_LANE(lane_bits(mask)) {
        E *address = p + offsets[lane];
        if (worker && note(worker, address, 1, sizeof(E), address, sizeof(E))) return 1;
        *address = elements[lane];
    }
    return 0;
}

#endif

#undef TYPE
#undef W
