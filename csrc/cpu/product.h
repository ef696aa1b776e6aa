// One tile of a matrix product, from register tiles of ROWS rows by up to VECTORS vectors. A template: see vocabulary.h.

// The register tile of `a` times one panel of `b`, stored at `out`, or added to it. Rows past the last repeat the last.
INLINE void FN(register_tile)(const int vectors, E *out, i64 out_row, const E *a, i64 a_row, i64 a_step, const E *b,
                              i64 b_row, i64 rows, i64 last_columns, i64 depth, int adds) {
    T sums[ROWS][VECTORS];
    const E *row[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) {
        row[r] = a + least(r, rows - 1) * a_row;
        UNROLLED for (int v = 0; v < vectors; v++)
            sums[r][v] = adds ? FN(load)(out + r * out_row + v * W, W) : splat(0);
    }
    for (i64 k = 0, along = 0; k < depth; k++, along += a_step, b += b_row) {
        T right[VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++)
            right[v] = FN(load)(b + v * W, v == vectors - 1 ? last_columns : W);
        UNROLLED for (int r = 0; r < ROWS; r++) {
            const T left = FN(load_one)(row[r] + along);
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = madd(left, right[v], sums[r][v]);
        }
    }
    UNROLLED for (int r = 0; r < ROWS; r++)
        UNROLLED for (int v = 0; v < vectors; v++) FN(store)(out + r * out_row + v * W, sums[r][v], W);
}

// `out` has room for whole register tiles. The panel of `b` that starts at column j lies at b + j * b_column, and its
// rows are dense: that fits both a packed matrix and one with dense rows, where it stands.
OUT_OF_LINE void FN(product)(E *out, i64 out_row, const E *a, i64 a_row, i64 a_step, const E *b,
                                                  i64 b_row, i64 b_column, i64 rows, i64 columns, i64 depth) {
    const i64 most_depth = 512;  // of a panel at once, so that it stays in cache while the rows go by
    for (i64 k = 0; k < depth; k += most_depth)
        for (i64 j = 0; j < columns; j += VECTORS * W) {
            const i64 width = least(columns - j, VECTORS * W), vectors = (width + W - 1) / W;
            for (i64 i = 0; i < rows; i += ROWS) {
#define TILE(n)                                                                                                     \
    FN(register_tile)(n, out + i * out_row + j, out_row, a + i * a_row + k * a_step, a_row, a_step,                 \
                      b + k * b_row + j * b_column, b_row, rows - i, width - (n - 1) * W, least(depth - k, most_depth), k > 0)
                if (vectors == VECTORS) TILE(VECTORS);
                else if (VECTORS > 3 && vectors == 3) TILE(3);
                else if (VECTORS > 2 && vectors == 2) TILE(2);
                else TILE(1);
#undef TILE
            }
        }
}

#undef ROWS
#undef VECTORS
#undef TYPE
#undef W
