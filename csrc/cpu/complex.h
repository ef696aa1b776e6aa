// Template over complex types: the primitives of real types, on a vector of real parts and one of imaginary parts.

INLINE T FN(select)(Mask mask, T a, T b) { return (T){where(mask, a.re, b.re), where(mask, a.im, b.im)}; }
INLINE T FN(load_one)(const E *p) { return (T){splat(p->re), splat(p->im)}; }
INLINE void FN(store_one)(E *p, T v) { *p = (E){v.re[0], v.im[0]}; }

INLINE T FN(load)(const E *p, i64 count) {
    Real low = REAL(load)(&p->re, 2 * count), high = REAL(load)(&p->re + W, 2 * count - W);
    return (T){REAL(shuffle)(low, high, 2 * LANE), REAL(shuffle)(low, high, 2 * LANE + 1)};
}

// The memory image of the lower (0) or upper (1) half of the lanes.
INLINE Real FN(interleave)(T v, int half) {
    return REAL(shuffle)(v.re, v.im, LANE / 2 + LANE % 2 * W + INDEX(half * W / 2));
}

INLINE void FN(store)(E *p, T v, i64 count) {
    REAL(store)(&p->re, FN(interleave)(v, 0), 2 * count);
    REAL(store)(&p->re + W, FN(interleave)(v, 1), 2 * count - W);
}

INLINE void FN(stream)(E *p, T v) {
    REAL(stream)(&p->re, FN(interleave)(v, 0));
    REAL(stream)(&p->re + W, FN(interleave)(v, 1));
}

INLINE T FN(load_strided)(const E *p, i64 stride, i64 count) {
    return (T){REAL(load_strided)(&p->re, 2 * stride, count), REAL(load_strided)(&p->im, 2 * stride, count)};
}

INLINE void FN(store_strided)(E *p, i64 stride, T v, i64 count) {
    REAL(store_strided)(&p->re, 2 * stride, v.re, count);
    REAL(store_strided)(&p->im, 2 * stride, v.im, count);
}

#if 64 * W <= MACHINE_BITS
INLINE T FN(gather)(const E *p, VECTOR(i64) offsets, i64 count) {
    return (T){REAL(gather)(&p->re, 2 * offsets, count), REAL(gather)(&p->im, 2 * offsets, count)};
}
#endif

INLINE T FN(last_lane)(T v) { return (T){REAL(last_lane)(v.re), REAL(last_lane)(v.im)}; }

INLINE T FN(pick_lane)(const T *v, int lane) {
    return (T){REAL(pick_lane)(&v->re, lane), REAL(pick_lane)(&v->im, lane)};
}

INLINE T FN(swap_lanes)(T v, int distance) {
    return (T){REAL(swap_lanes)(v.re, distance), REAL(swap_lanes)(v.im, distance)};
}

INLINE T FN(shift_lanes)(T v, T fill, int distance) {
    return (T){REAL(shift_lanes)(v.re, fill.re, distance), REAL(shift_lanes)(v.im, fill.im, distance)};
}

#undef TYPE
#undef W
