// Leaps of NumPy's PCG64, whose 128-bit state takes steps of `state = MULTIPLIER * state + increment`.
//
// Each step changes the state by MULTIPLIER times what the last one did. So n steps add the first change times a
// geometric series, which is the same for every generator. It is put together from a table for each digit of n.
#pragma once

typedef unsigned __int128 u128;

#define WIDE(high, low) ((u128)(u64)(high) << 64 | (u64)(low))
#define MULTIPLIER WIDE(0x2360ed051fc65da4, 0x4385df649fccf645)
#define ROTATED(x, turn) ((x) >> (turn) | (x) << (-(turn) & 63))

INLINE u64 output_of(u128 state) { return ROTATED((u64)(state >> 64 ^ state), (int)(state >> 122)); }

enum { DIGIT_BITS = 10, DIGIT_VALUES = 1 << DIGIT_BITS, DIGITS = 4 };  // the last digit is signed

// Of n steps: the sum of MULTIPLIER^k for k < n, and MULTIPLIER^n.
typedef struct { u128 series, power; } Leap;

static Leap leaps[DIGITS][DIGIT_VALUES];

INLINE Leap joined(Leap a, Leap b) { return (Leap){a.series + a.power * b.series, a.power * b.power}; }

static __attribute__((constructor)) void fill_leaps(void) {
    Leap unit = {1, MULTIPLIER}, leap;
    for (int digit = 0; digit < DIGITS; digit++, unit = leap) {
        leap = (Leap){0, 1};
        for (int value = 0; value < DIGIT_VALUES; value++, leap = joined(leap, unit)) leaps[digit][value] = leap;
    }
    // The period is 2^128, so setting all the higher bits of a count makes it negative.
    Leap back = {0, 1};
    for (int bit = DIGITS * DIGIT_BITS; bit < 128; bit++, unit = joined(unit, unit)) back = joined(back, unit);
    for (Leap *top = leaps[DIGITS - 1] + DIGIT_VALUES / 2; top < leaps[DIGITS - 1] + DIGIT_VALUES; top++)
        *top = joined(*top, back);
}

INLINE u128 series_of(i64 count) {
    u128 series = 0;
    UNROLLED for (int digit = DIGITS - 1; digit >= 0; digit--) {
        const Leap *leap = &leaps[digit][count >> digit * DIGIT_BITS & (DIGIT_VALUES - 1)];
        series = leap->series + leap->power * series;
    }
    return series;
}
