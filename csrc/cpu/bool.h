// Template over W: masks in memory and across lanes, by way of vectors of bytes.

INLINE Mask FN(from_bytes)(VECTOR(u8) bytes) { return ON(u8, not_equal)(bytes, ON(u8, splat)(0)); }
INLINE VECTOR(u8) FN(to_bytes)(Mask v) { return ON(u8, select)(v, ON(u8, splat)(1), ON(u8, splat)(0)); }

INLINE Mask FN(load)(const E *p, i64 count) { return FN(from_bytes)(ON(u8, load)(p, count)); }
INLINE void FN(store)(E *p, Mask v, i64 count) { ON(u8, store)(p, FN(to_bytes)(v), count); }
INLINE void FN(stream)(E *p, Mask v) { ON(u8, stream)(p, FN(to_bytes)(v)); }
INLINE Mask FN(load_one)(const E *p) { return splat(*p); }
INLINE E FN(first_lane)(Mask v) { return FN(to_bytes)(v)[0]; }
INLINE void FN(store_one)(E *p, Mask v) { *p = FN(first_lane)(v); }

INLINE Mask FN(last_lane)(Mask v) { return FN(from_bytes)(ON(u8, last_lane)(FN(to_bytes)(v))); }

INLINE Mask FN(pick_lane)(const Mask *v, int lane) {
#if HAS_AVX512
    return splat(*v >> lane & 1);
#else
    return splat((*v)[lane]);
#endif
}

INLINE Mask FN(swap_lanes)(Mask v, int distance) {
    return FN(from_bytes)(ON(u8, swap_lanes)(FN(to_bytes)(v), distance));
}

INLINE Mask FN(shift_lanes)(Mask v, Mask fill, int distance) {
    return FN(from_bytes)(ON(u8, shift_lanes)(FN(to_bytes)(v), FN(to_bytes)(fill), distance));
}

INLINE Mask FN(load_strided)(const E *p, i64 stride, i64 count) {
    return FN(from_bytes)(ON(u8, load_strided)(p, stride, count));
}

INLINE void FN(store_strided)(E *p, i64 stride, Mask v, i64 count) {
    ON(u8, store_strided)(p, stride, FN(to_bytes)(v), count);
}

#if 64 * W <= MACHINE_BITS
INLINE Mask FN(gather)(const E *p, VECTOR(i64) offsets, i64 count) {
    return FN(from_bytes)(ON(u8, gather)(p, offsets, count));
}
#endif

#undef TYPE
#undef W
