// Template over all types: a block of up to W rows and W columns, held as one vector for each column.
//
//     tile[column][lane] = p[lane * stride + column]

INLINE void FN(prefetch)(const E *p, i64 ahead) { prefetch(p, ahead * sizeof *p); }

// Asks for the tile that later lanes will want. The processor's own prefetcher loses track of so many short streams.
INLINE void FN(prefetch_tile)(const E *p, i64 stride) {
    const i64 rows_ahead = stride < 128 && stride > -128 ? 4 * W : W;
    UNROLLED for (int row = 0; row < W; row++) prefetch(p, (rows_ahead + row) * stride * sizeof *p);
}

#if (KIND == KIND_FLOAT || KIND == KIND_SIGNED || KIND == KIND_UNSIGNED) && BITS >= 32

// One of the log2(W) steps of a transpose: it exchanges one bit of the row number with that bit of the lane number.
INLINE void FN(exchange_blocks)(T tile[W], int size) {
    Unsigned lane = LANE, upper = (Unsigned)((lane & INDEX(size)) != 0);
    Unsigned lower_blocks = lane + (upper & INDEX(W - size)), upper_blocks = lower_blocks + INDEX(size);
    UNROLLED for (int pair = 0; pair < W / 2; pair++) {
        int row = pair + (pair & -size);
        T a = tile[row], b = tile[row + size];
        tile[row] = FN(shuffle)(a, b, lower_blocks);
        tile[row + size] = FN(shuffle)(a, b, upper_blocks);
#if defined(__clang__) && HAS_AVX2 && BITS * W >= 256  // it would merge the steps, into more than twice the shuffles
        __asm__("" : "+v"(tile[row]));
        __asm__("" : "+v"(tile[row + size]));
#endif
    }
}

INLINE void FN(load_rows)(T tile[W], const E *p, i64 stride, i64 rows, i64 columns) {
    T block[W];  // clang would store `tile` after every step
    if (rows <= 0) columns = 0;
    UNROLLED for (int row = 0; row < W; row++) {
        block[row] = FN(load)(p, columns);
        p += row + 1 < rows ? stride : 0;  // idle lanes repeat the last row
    }
    // Large blocks go first, so that the work for columns that nobody reads is dead code.
    UNROLLED for (int step = 1; step <= __builtin_ctz(W); step++) FN(exchange_blocks)(block, W >> step);
    UNROLLED for (int column = 0; column < W; column++) tile[column] = block[column];
}

INLINE void FN(store_rows)(E *p, i64 stride, const T tile[W], i64 rows, i64 columns) {
    T block[W];
    i64 filled = __builtin_constant_p(columns) ? columns : W;
    UNROLLED for (int column = 0; column < W; column++) block[column] = tile[column < filled ? column : 0];
    UNROLLED for (int step = 0; step < __builtin_ctz(W); step++) FN(exchange_blocks)(block, 1 << step);
    UNROLLED for (int row = 0; row < W; row++)
        if (row < rows) FN(store)(p + row * stride, block[row], columns);
}

// A few columns with no gap between the rows fill just as many vectors of memory.
#define IS_PACKED(stride, columns) (IS_SHORT(stride) && KNOWN((columns) == (stride) && (stride) <= W))

INLINE void FN(load_packed)(T tile[W], const E *p, i64 rows, int columns) {
    UNROLLED for (int column = 0; column < W; column++) tile[column] = splat(1);
    UNROLLED for (int chunk = 0; chunk < columns; chunk++) {
        T memory = FN(load)(p + chunk * W, KNOWN(rows >= W) ? W : rows * columns - chunk * W);
        UNROLLED for (int column = 0; column < columns; column++) {
            Unsigned position = LANE * INDEX(columns) + INDEX(column);
            tile[column] = FN(take_lanes)(chunk ? tile[column] : memory, memory, position, chunk * W);
        }
    }
}

INLINE void FN(store_packed)(E *p, const T tile[W], i64 rows, int columns) {
    UNROLLED for (int chunk = 0; chunk < columns; chunk++) {
        Unsigned element = LANE + INDEX(chunk * W);
        Unsigned position = element % INDEX(columns) * W + element / INDEX(columns);
        T memory = tile[0];
        UNROLLED for (int column = 0; column < columns; column++)
            memory = FN(take_lanes)(memory, tile[column], position, column * W);
        FN(store)(p + chunk * W, memory, KNOWN(rows >= W) ? W : rows * columns - chunk * W);
    }
}

// A transpose is slow to compile, so accesses share one copy. The exceptions are tiles that can stay in registers,
// and small full ones, where the call would cost a tenth of the time.
#define REPAYS_INLINING(rows, columns) (__builtin_constant_p(columns) || KNOWN(W <= 8 && (rows) >= W))

OUT_OF_LINE void FN(load_any_rows)(T tile[W], const E *p, i64 stride, i64 rows, i64 columns) {
    FN(load_rows)(tile, p, stride, rows, columns);
}

OUT_OF_LINE void FN(store_any_rows)(E *p, i64 stride, const T tile[W], i64 rows, i64 columns) {
    FN(store_rows)(p, stride, tile, rows, columns);
}

INLINE void FN(load_tile)(T tile[W], const E *p, i64 stride, i64 rows, i64 columns) {
    if (IS_PACKED(stride, columns)) FN(load_packed)(tile, p, rows, columns);
    else if (REPAYS_INLINING(rows, columns)) FN(load_rows)(tile, p, stride, rows, columns);
    else FN(load_any_rows)(tile, p, stride, rows, columns);
}

INLINE void FN(store_tile)(E *p, i64 stride, const T tile[W], i64 rows, i64 columns) {
    if (IS_PACKED(stride, columns)) FN(store_packed)(p, tile, rows, columns);
    else if (REPAYS_INLINING(rows, columns)) FN(store_rows)(p, stride, tile, rows, columns);
    else FN(store_any_rows)(p, stride, tile, rows, columns);
}

#else

INLINE void FN(load_tile)(T tile[W], const E *p, i64 stride, i64 rows, i64 columns) {
    for (int column = 0; column < W; column++)
        tile[column] = FN(load_strided)(p + column, stride, column < columns ? rows : 0);
}

INLINE void FN(store_tile)(E *p, i64 stride, const T tile[W], i64 rows, i64 columns) {
    for (int column = 0; column < W && column < columns; column++)
        FN(store_strided)(p + column, stride, tile[column], rows);
}

#endif

#undef TYPE
#undef W
