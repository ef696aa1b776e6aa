// One tile of a matrix product, from register tiles of ROWS rows by up to VECTORS vectors. A template: see vocabulary.h.

// It takes longer to compile than most kernels do. So the loader builds it once, and points each library to that copy.
#ifdef PRODUCTS_ELSEWHERE
void (*FN(product))(E *, i64, const E *, i64, i64, const E *, i64, i64, i64, i64, i64, i64);
#else

#define PANEL (VECTORS * W)

// The register tile of `a` times one panel of `b`, stored at `out`, or added to it. Rows past the last repeat the last.
INLINE void FN(register_tile)(const int vectors, E *out, i64 out_row, const E *a, i64 a_row, i64 a_step, const E *b,
                              i64 b_row, i64 rows, i64 last_columns, i64 depth, int adds) {
    T sums[ROWS][VECTORS];
    const E *row[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) {
        row[r] = a + least(r, rows - 1) * a_row;
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    }
    for (i64 k = 0, along = 0; k < depth; k++, along += a_step, b += b_row) {
        T right[VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) right[v] = FN(load)(b + v * W, v == vectors - 1 ? last_columns : W);
        UNROLLED for (int r = 0; r < ROWS; r++) {
            const T left = FN(load_one)(row[r] + along);
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = madd(left, right[v], sums[r][v]);
        }
    }
    if (adds) {
        const E *so_far = out;
        UNROLLED for (int r = 0; r < ROWS; r++, so_far += out_row)
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += FN(load)(so_far + v * W, W);
    }
    UNROLLED for (int r = 0; r < ROWS; r++, out += out_row)
        UNROLLED for (int v = 0; v < vectors; v++) FN(store)(out + v * W, sums[r][v], W);
}

// Copies a panel whose rows lie far apart, and asks for the next one.
INLINE void FN(pack_panel)(T *packed, const E *b, i64 b_row, i64 width, i64 depth) {
    for (i64 k = 0; k < depth; k++, b += b_row)
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            prefetch(b + v * W, PANEL * sizeof *b);
            *packed++ = FN(load)(b + v * W, width - v * W);
        }
}

// The same for a panel whose columns are dense.
INLINE void FN(pack_transposed)(T *packed, const E *b, i64 b_column, i64 width, i64 depth) {
    for (i64 j = 0; j < width; j += W)
        for (i64 k = 0; k < depth; k += W) {
            T square[W];
            FN(load_any_rows)(square, b + j * b_column + k, b_column, width - j, depth - k);
            UNROLLED for (int row = 0; row < W; row++) packed[(k + row) * VECTORS + j / W] = square[row];
        }
}

// `out` has room for whole register tiles. `b` has dense rows, or dense columns, or is packed already: in each case
// the panel that starts at column j lies at b + j * b_column.
OUT_OF_LINE void FN(product)(E *out, i64 out_row, const E *a, i64 a_row, i64 a_step, const E *b, i64 b_row,
                             i64 b_column, i64 rows, i64 columns, i64 depth, i64 all_rows) {
    // A panel is taken a stretch at a time, so that it stays in cache while the rows go by. With few rows the time
    // goes on reading b, and short stretches read it more nearly in order. The stretch sets the order of the sums,
    // so it goes by the rows of the whole product: if tiles differed in it, x @ x.T would not be symmetric.
    enum { PACKED_STRETCH = 512, STRETCH = 128, SHORT_STRETCH = 32 };
    T packed[STRETCH * VECTORS];
    const int is_transposed = b_row == 1 && b_column != 1, packs = is_transposed || b_row > 2 * PANEL || b_row < 0;
    const i64 most = !packs ? PACKED_STRETCH : all_rows > 4 * ROWS || is_transposed ? STRETCH : SHORT_STRETCH;
    for (i64 k = 0; k < depth; k += most)
        for (i64 j = 0; j < columns; j += PANEL) {
            const i64 width = least(columns - j, PANEL), vectors = (width + W - 1) / W, stretch = least(depth - k, most);
            const E *panel = b + k * b_row + j * b_column;
            if (is_transposed) FN(pack_transposed)(packed, panel, b_column, width, stretch);
            else if (packs) FN(pack_panel)(packed, panel, b_row, width, stretch);
#define TILES(n)                                                                                                 \
    for (i64 i = 0; i < rows; i += ROWS)                                                                         \
        FN(register_tile)(n, out + i * out_row + j, out_row, a + i * a_row + k * a_step, a_row, a_step,          \
                          packs ? (const E *)packed : panel, packs ? PANEL : b_row, rows - i, width - (n - 1) * W, \
                          stretch, k > 0)
            if (vectors == VECTORS) TILES(VECTORS);
            else if (VECTORS > 3 && vectors == 3) TILES(3);
            else if (VECTORS > 2 && vectors == 2) TILES(2);
            else TILES(1);
#undef TILES
        }
}

#undef PANEL
#endif
#undef ROWS
#undef VECTORS
#undef TYPE
#undef W
