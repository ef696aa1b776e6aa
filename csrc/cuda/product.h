// Template over f32 and f64, for a team of one warp: one tile of a matrix product, a square of 32 by 32 at a time.
//
// Each lane keeps 8 by 4 sums in registers. The operands pass through shared memory in slices 8 deep, and the next
// slices are on their way from global memory while these are multiplied.

#define SLICE_DEPTH 8
#define SLICE_PITCH 36  // keeps the lanes to different banks, whichever way they fill a slice

// One operand's rows or columns, `count` of them and `across` elements apart. Its depth steps by `along`.
struct FN(slicer) {
    const E *p;
    i64 across, along;
    int count;
    E fetched[SLICE_DEPTH];

    // The position of a lane's k-th element. Neighbouring lanes take neighbours in memory.
    METHOD int line(int k) const { return along == 1 ? lane<W>() / SLICE_DEPTH + k * (W / SLICE_DEPTH) : lane<W>(); }
    METHOD int step(int k) const { return along == 1 ? lane<W>() % SLICE_DEPTH : k; }

    METHOD void fetch(i64 depth_left) {
        const E *next = p + line(0) * across + step(0) * along;
        UNROLLED for (int k = 0; k < SLICE_DEPTH; k++) {
            fetched[k] = line(k) < count && step(k) < (int)least(depth_left, SLICE_DEPTH) ? *next : 0;
            next += along == 1 ? W / SLICE_DEPTH * across : along;
        }
        p += SLICE_DEPTH * along;
    }

    METHOD void share(E *slice) const {
        UNROLLED for (int k = 0; k < SLICE_DEPTH; k++) slice[step(k) * SLICE_PITCH + line(k)] = fetched[k];
    }
};

INLINE void FN(square_product)(E *slices, E *out, i32 out_row, FN(slicer) left, FN(slicer) right, i64 depth) {
    typedef Pack<E, 16 / sizeof(E)> Wide;
    constexpr int WIDE = 16 / sizeof(E), ROWS = 8, COLUMNS = 4;
    const int row = lane<W>() / (W / COLUMNS) * ROWS, column = lane<W>() % (W / COLUMNS) * COLUMNS;
    E *const left_slice = slices, *const right_slice = slices + SLICE_DEPTH * SLICE_PITCH;
    E sums[ROWS][COLUMNS] = {};

    left.fetch(depth);
    right.fetch(depth);
    for (; depth > 0; depth -= SLICE_DEPTH) {
        sync_lanes<W>();  // the last slices, and the last tile, have been used
        left.share(left_slice);
        right.share(right_slice);
        sync_lanes<W>();  // these slices are complete
        left.fetch(depth - SLICE_DEPTH);
        right.fetch(depth - SLICE_DEPTH);
        UNROLLED for (int k = 0; k < SLICE_DEPTH; k++) {
            const Wide *a = (const Wide *)(left_slice + k * SLICE_PITCH + row);
            const Wide *b = (const Wide *)(right_slice + k * SLICE_PITCH + column);
            UNROLLED for (int r = 0; r < ROWS; r++)
                UNROLLED for (int c = 0; c < COLUMNS; c++) {
                    const Wide x = a[r / WIDE], y = b[c / WIDE];
                    sums[r][c] = madd(x.elements[r % WIDE], y.elements[c % WIDE], sums[r][c]);
                }
        }
    }
    UNROLLED for (int r = 0; r < ROWS; r++)
        UNROLLED for (int c = 0; c < COLUMNS; c++)
            if (row + r < left.count && column + c < right.count) out[(row + r) * out_row + column + c] = sums[r][c];
}

// The slices are at the start of `scratch`. Both operands may have any strides.
INLINE void FN(product)(char *scratch, E *out, i64 out_row, const E *a, i64 a_row, i64 a_step, const E *b, i64 b_row,
                        i64 b_column, i32 rows, i32 columns, i64 depth) {
    for (int i = 0; i < rows; i += W)
        for (int j = 0; j < columns; j += W) {
            const FN(slicer) left = {a + i * a_row, a_row, a_step, rows - i};
            const FN(slicer) right = {b + j * b_column, b_column, b_row, columns - j};
            FN(square_product)((E *)scratch, out + i * out_row + j, out_row, left, right, depth);
        }
    sync_lanes<W>();  // the tile is complete
}

#undef TYPE
#undef W
