// Template over i64 alone: the numbers at given positions in the stream of a PCG64.
//
// A stream is the state that gives its number 0, and the change that the next step makes to that, in two words each.
#include "leaps.h"

#define STREAM T state_high, T state_low, T change_high, T change_low
#define THE_STREAM state_high, state_low, change_high, change_low
#define LOW_HALF 0xffffffffull

#if HAS_AVX2

// The full product of the low halves.
INLINE Unsigned FN(halves_product)(Unsigned a, Unsigned b) {
    return X86(Unsigned, "vpmuludq %2, %1, %0", "v"(a), "v"(b));
}

// The output of state + series * change. The low words are multiplied by halves, in an order in which no sum overflows.
INLINE Unsigned FN(output_beyond)(u128 state, u128 change, Unsigned series_high, Unsigned a) {
    const Unsigned b = (Unsigned)splat(change), start = (Unsigned)splat(state);
    Unsigned bottom = FN(halves_product)(a, b) + (start & LOW_HALF);
    Unsigned middle = FN(halves_product)(a, b >> 32) + (start >> 32) + (bottom >> 32);
    Unsigned other = FN(halves_product)(a >> 32, b) + (middle & LOW_HALF);
    Unsigned high = FN(halves_product)(a >> 32, b >> 32) + (middle >> 32) + (other >> 32);
    high += a * (u64)(change >> 64) + series_high * b + (u64)(state >> 64);

    Unsigned folded = high ^ (other << 32 | (bottom & LOW_HALF)), turn = high >> 58;
#if HAS_AVX512
    return X86(Unsigned, "vprorvq %2, %1, %0", "v"(folded), "v"(turn));
#else
    return ROTATED(folded, turn);
#endif
}

#else

// With two lanes, the scalar multiplier is the quicker.
INLINE Unsigned FN(output_beyond)(u128 state, u128 change, Unsigned series_high, Unsigned series_low) {
#define OUTPUT(lane) output_of(state + WIDE(series_high[lane], series_low[lane]) * change)
    return (Unsigned){EACH_LANE(OUTPUT)};
}

#endif

// Each lane's 64 bits, where it is so far beyond the position `first` that the steps between have this series.
INLINE Unsigned FN(drawn_bits)(i64 first, T series_high, T series_low, STREAM) {
    const u128 change = WIDE(change_high[0], change_low[0]), moved = series_of(first) * change;
    const u128 state = WIDE(state_high[0], state_low[0]) + moved;
    return FN(output_beyond)(state, change + (MULTIPLIER - 1) * moved, (Unsigned)series_high, (Unsigned)series_low);
}

// One word of each lane's series.
OUT_OF_LINE T FN(series_word)(T counts, int word) {
    for (int lane = 0; lane < W; lane++) counts[lane] = series_of(counts[lane]) >> 64 * word;
    return counts;
}

// These three serve positions that are evenly spaced; see kernels/lower/draws.py.
INLINE T FN(lane_series)(i64 start, i64 stride, int shift, int word) {
    return FN(series_word)((start + FN(lanes)() * stride) >> shift, word);
}

INLINE VECTOR(f64) FN(doubles_from)(i64 first, T series_high, T series_low, T positions, STREAM) {
    Unsigned bits = FN(drawn_bits)(first, series_high, series_low, THE_STREAM);
#if HAS_AVX2 && !HAS_AVX512  // which cannot convert 64 bits: 52 become the mantissa of a 1, and the last is added
    return (from_bits(bits >> 12 | 0x3ffull << 52) - 1) + from_bits(-(bits >> 11 & 1) & (0x3ffull - 53) << 52);
#else
    return CONVERT(VECTOR(f64), (T)(bits >> 11)) * 0x1p-53;
#endif
}

// Positions count halves here, and the low half comes first.
INLINE VECTOR(f32) FN(singles_from)(i64 first, T series_high, T series_low, T positions, STREAM) {
    Unsigned bits = FN(drawn_bits)(first, series_high, series_low, THE_STREAM) >> ((Unsigned)positions << 5 & 32);
    return CONVERT(VECTOR(f32), (VECTOR(i32))(CONVERT(VECTOR(u32), bits) >> 8)) * 0x1p-24f;
}

INLINE VECTOR(f64) FN(draw_double)(T positions, STREAM) {
    return FN(doubles_from)(0, FN(series_word)(positions, 1), FN(series_word)(positions, 0), positions, THE_STREAM);
}

INLINE VECTOR(f32) FN(draw_single)(T positions, STREAM) {
    const T counts = positions >> 1;
    return FN(singles_from)(0, FN(series_word)(counts, 1), FN(series_word)(counts, 0), positions, THE_STREAM);
}

#undef TYPE
#undef W
