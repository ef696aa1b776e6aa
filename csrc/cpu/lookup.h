// Template over real types: a gather from a table that fits in a few registers.

#if HAS_AVX512 && BITS > 8

typedef E FN(row) __attribute__((vector_size(64)));
#define ROW_LENGTH (512 / BITS)

// No kernel writes a table that it gathers from. So the compiler is not told that this reads memory, and hoists it.
INLINE FN(row) FN(load_row)(const E *p, i64 count) {
    const u64 active = count >= 64 ? ~0ull : (1ull << (count > 0 ? count : 0)) - 1;
    FN(row) row;
    __asm__("vmovdqu" QUOTE(BITS) " (%1), %0%{%2%}%{z%}" : "=v"(row) : "r"(p), "Yk"(active));
    return row;
}

// `rows` is a constant, 2, 4 or 8, and that many registers hold all `length` elements.
INLINE T FN(look_up)(const E *p, VECTOR(i64) offsets, i64 count, i64 length, int rows) {
    const Signed index = RESIZE(i, 64, BITS, offsets);
    T found[4];
    UNROLLED for (int row = 0; row < rows; row += 2) {
        const i64 first = row * ROW_LENGTH, second = first + ROW_LENGTH;
        found[row / 2] = X86(T, "vpermi2" LETTER(BITS) " %2, %1, %g0", "v"(FN(load_row)(p + first, length - first)),
                             "v"(FN(load_row)(p + second, length - second)), "0"(REINTERPRET(CARRIER((T){0}), index)));
    }
    UNROLLED for (int step = 1; 2 * step < rows; step *= 2) {
        const Mask is_upper = X86_MASK("vptestmq %2, %1, %0", "v"(offsets), "v"((VECTOR(i64)){0} + 2 * step * ROW_LENGTH));
        UNROLLED for (int k = 0; 2 * k < rows; k += 2 * step) found[k] = FN(select)(is_upper, found[k + step], found[k]);
    }
    return found[0];
}

#undef ROW_LENGTH

#else

INLINE T FN(look_up)(const E *p, VECTOR(i64) offsets, i64 count, i64 length, int rows) {
    return FN(gather)(p, offsets, count);
}

#endif

#undef TYPE
#undef W
