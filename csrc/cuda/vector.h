// Template over all types: choosing, comparing, memory, and moving values between lanes.
//
// An access takes the count of its active lanes, which is at least 1. The other lanes store nothing, and load what
// the first does: with no condition on it, a load can start early.

#if KIND != KIND_BOOL
INLINE T FN(select)(Mask mask, T a, T b) { return mask.value ? a : b; }
#endif

#if KIND != KIND_BOOL && KIND != KIND_COMPLEX
INLINE T FN(splat)(E scalar) { return scalar; }
INLINE T FN(lanes)() { return (E)lane<W>(); }
INLINE E FN(first_lane)(T v) { return element_of(v); }  // only of a value that all lanes hold

INLINE Mask FN(equal)(T a, T b) { return a == b; }
INLINE Mask FN(not_equal)(T a, T b) { return !(a == b); }
INLINE Mask FN(less)(T a, T b) { return a < b; }
INLINE Mask FN(less_equal)(T a, T b) { return a <= b; }
INLINE Mask FN(greater)(T a, T b) { return b < a; }
INLINE Mask FN(greater_equal)(T a, T b) { return b <= a; }
INLINE T FN(lesser_of)(T a, T b) { return a < b ? a : b; }
INLINE T FN(greater_of)(T a, T b) { return b < a ? a : b; }
#endif

INLINE T FN(gather)(const E *p, VECTOR(i64) offsets, i64 count) { return lane<W>() < count ? p[offsets.value] : E{1}; }
INLINE T FN(load_strided)(const E *p, i64 stride, i64 count) { return p[(lane<W>() < count ? lane<W>() : 0) * stride]; }
INLINE T FN(load)(const E *p, i64 count) { return FN(load_strided)(p, 1, count); }
INLINE T FN(load_one)(const E *p) { return *p; }

// From the parameters.
INLINE T FN(load_one)(const void *words) {
    E element;
    memcpy(&element, words, sizeof element);
    return element;
}

// A number from the host has no address.
INLINE T FN(load_scalar)(const E *p, T from_host) { return p ? FN(load_one)(p) : from_host; }

INLINE void FN(store_strided)(E *p, i64 stride, T v, i64 count) {
    if (lane<W>() < count) p[lane<W>() * stride] = element_of(v);
}

INLINE void FN(store)(E *p, T v, i64 count) { FN(store_strided)(p, 1, v, count); }

INLINE void FN(store_one)(E *p, T v) {
    sync_lanes<W>();  // other lanes may have yet to read the old value
    FN(store)(p, v, 1);
}

// Each lane takes COUNT neighbouring elements: in one access, where the address allows.
template <int COUNT> INLINE void FN(load_pack)(T (&values)[COUNT], const E *p) {
    Pack<E, COUNT> pack;
    if (pack.is_at(p)) pack = ((const Pack<E, COUNT> *)p)[lane<W>()];
    else UNROLLED for (int k = 0; k < COUNT; k++) pack.elements[k] = p[lane<W>() * COUNT + k];
    UNROLLED for (int k = 0; k < COUNT; k++) values[k] = pack.elements[k];
}

template <int COUNT> INLINE void FN(store_pack)(E *p, const T (&values)[COUNT]) {
    Pack<E, COUNT> pack;
    UNROLLED for (int k = 0; k < COUNT; k++) pack.elements[k] = element_of(values[k]);
    if (pack.is_at(p)) ((Pack<E, COUNT> *)p)[lane<W>()] = pack;
    else UNROLLED for (int k = 0; k < COUNT; k++) p[lane<W>() * COUNT + k] = pack.elements[k];
}

// tile[column] is p[lane * stride + column], in each of the first `rows` lanes.
INLINE void FN(load_tile)(Stash<T, W, W + 1> tile, const E *p, i64 stride, i64 rows, i64 columns) {
    sync_lanes<W>();  // the last tile has been read
    each_of_tile<W>(rows, columns, [=](int row, int column) { tile.at(column, row) = p[row * stride + column]; });
    sync_lanes<W>();  // this one is complete
}

INLINE void FN(store_tile)(E *p, i64 stride, Stash<T, W, W + 1> tile, i64 rows, i64 columns) {
    sync_lanes<W>();  // the tile has been filled
    each_of_tile<W>(rows, columns, [=](int row, int column) {
        p[row * stride + column] = element_of(tile.at(column, row));
    });
    sync_lanes<W>();  // it may be filled again
}

INLINE T FN(swap_lanes)(T v, int distance) { return from_lane<W>(v, lane<W>() ^ distance, distance < WARP); }
INLINE T FN(last_lane)(T v) { return from_lane<W>(v, W - 1, false); }

// Lane l gets lane l - distance. The lanes below `distance` keep those of `fill`.
INLINE T FN(shift_lanes)(T v, T fill, int distance) {
    T moved = from_lane<W>(v, (lane<W>() - distance) & (W - 1), false);
    return lane<W>() < distance ? fill : moved;
}

#undef TYPE
#undef W
