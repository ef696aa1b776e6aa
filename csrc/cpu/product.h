// One tile of a matrix product, from register tiles of ROWS rows by up to VECTORS vectors. A template: see vocabulary.h.

// It takes longer to compile than most kernels do. So the loader builds it once, and points each library to that copy.
#ifdef PRODUCTS_ELSEWHERE
void (*FN(product))(E *, i64, const E *, i64, i64, const E *, i64, i64, i64, i64, i64);
#else

#define PANEL (VECTORS * W)

// The steps between two requests for memory. The next panel arrives while this one is in use only if they are few
// at a time.
#define PACE 32

// The next panel, as runs of cache lines that have yet to be asked for.
typedef struct {
    const char *run;
    i64 step, lines, runs, runs_at_once;
} FN(upcoming);

// `runs` of `length` elements, to be asked for evenly in the time that it takes to multiply `rows` by `depth`.
INLINE FN(upcoming) FN(spread)(const E *first, i64 stride, i64 runs, i64 length, i64 rows, i64 depth) {
    const i64 step = stride * sizeof *first, requests = (rows + ROWS - 1) / ROWS * ((depth + PACE - 1) / PACE);
    const i64 lines = (length * sizeof *first + 63) / 64 + (((u64)first | step) % 64 != 0);
    return (FN(upcoming)){(const char *)first, step, lines, runs, (runs + requests - 1) / requests};
}

INLINE void FN(ask_for_more)(FN(upcoming) *next) {
    for (i64 n = 0; next->runs && n < next->runs_at_once; n++, next->runs--, next->run += next->step)
        for (i64 line = 0; line < next->lines; line++) prefetch(next->run, 64 * line);
}

// The register tile of `a` times one panel of `b`, stored at `out`, or added to it. Rows past the last repeat the last.
// With `packed`, it leaves a copy of the panel there.
INLINE void FN(register_tile)(const int height, const int vectors, E *out, i64 out_row, const E *a, i64 a_row,
                              i64 a_step, const E *b, i64 b_row, i64 rows, i64 last_columns, i64 depth, int adds,
                              FN(upcoming) *next, T *const packed) {
    T sums[ROWS][VECTORS], *copy = packed;
    const E *row[ROWS];
    UNROLLED for (int r = 0; r < height; r++) {
        row[r] = a + least(r, rows - 1) * a_row;
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    }
    for (i64 along = 0; depth > 0; depth -= PACE) {
        FN(ask_for_more)(next);
        for (i64 k = least(depth, PACE); k > 0; k--, along += a_step, b += b_row) {
            T right[VECTORS];
            UNROLLED for (int v = 0; v < vectors; v++) {
                right[v] = FN(load)(b + v * W, v == vectors - 1 ? last_columns : W);
                if (packed) *copy++ = right[v];
            }
            UNROLLED for (int r = 0; r < height; r++) {
                const T left = FN(load_one)(row[r] + along);
                UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = madd(left, right[v], sums[r][v]);
            }
        }
    }
    if (adds) {
        const E *so_far = out;
        UNROLLED for (int r = 0; r < height; r++, so_far += out_row)
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += FN(load)(so_far + v * W, W);
    }
    UNROLLED for (int r = 0; r < height; r++, out += out_row)
        UNROLLED for (int v = 0; v < vectors; v++) FN(store)(out + v * W, sums[r][v], W);
}

// Copies a panel whose columns are dense.
INLINE void FN(pack_transposed)(T *packed, const E *b, i64 b_column, i64 width, i64 depth) {
    for (i64 j = 0; j < width; j += W)
        for (i64 k = 0; k < depth; k += W) {
            T square[W];
            FN(load_rows)(square, b + j * b_column + k, b_column, width - j, depth - k);
            UNROLLED for (int row = 0; row < W; row++) packed[(k + row) * VECTORS + j / W] = square[row];
        }
}

// `out` has room for whole register tiles. `b` has dense rows, or dense columns, or is packed already: in each case
// the panel that starts at column j lies at b + j * b_column.
OUT_OF_LINE void FN(product)(E *out, i64 out_row, const E *a, i64 a_row, i64 a_step, const E *b, i64 b_row,
                             i64 b_column, i64 rows, i64 columns, i64 depth) {
    // A panel is taken a stretch at a time, so that it stays in the first-level cache while the rows go by.
    enum { STRETCH = VECTORS * sizeof(T) > 128 ? 128 : 256, SHORT_ROWS = ROWS - 2 };
    T packed[STRETCH * VECTORS];
    const int is_transposed = b_row == 1 && b_column != 1;
    // The processor itself sees what comes next in a panel that has no gaps.
    const int asks = b_row != PANEL && (u64)(depth * b_row + columns * b_column) * sizeof *b > sizeof packed;
    for (i64 k = 0; k < depth; k += STRETCH)
        for (i64 j = 0; j < columns; j += PANEL) {
            const i64 width = least(columns - j, PANEL), vectors = (width + W - 1) / W;
            const i64 stretch = least(depth - k, STRETCH);
            const E *panel = b + k * b_row + j * b_column;

            // After the last panel comes, most likely, the first of the task for the columns that follow.
            const E *after = j + PANEL < columns   ? panel + PANEL * b_column
                             : k + STRETCH < depth ? b + (k + STRETCH) * b_row
                                                   : b + columns * b_column;
            FN(upcoming) next = {0};
            if (asks && is_transposed) next = FN(spread)(after, b_column, width, stretch, rows, stretch);
            else if (asks) next = FN(spread)(after, b_row, stretch, width, rows, stretch);

            i64 i = 0, panel_row = b_row;
#define TILE(height, n, last_columns, copy)                                                                          \
    FN(register_tile)(height, n, out + i * out_row + j, out_row, a + i * a_row + k * a_step, a_row, a_step, panel, \
                      panel_row, rows - i, last_columns, stretch, k > 0, &next, copy)
#define TILES(height, n, end) for (; i < (end); i += height) TILE(height, n, width - (n - 1) * W, 0)
            // A copy has aligned rows that do not compete for the same few places in the cache.
            if (is_transposed || (width == PANEL && b_row != PANEL)) {
                if (is_transposed) FN(pack_transposed)(packed, panel, b_column, width, stretch);
                else TILE(ROWS, VECTORS, W, packed), i += ROWS;
                panel = (const E *)packed, panel_row = PANEL;
            }
            if (vectors == VECTORS) {
                // One or two shorter tiles take the last rows, so that at most one is computed in vain.
                const i64 over = rows % ROWS, short_tiles = over == 1 || over == 2 ? 2 : 1;
                TILES(ROWS, VECTORS, rows - short_tiles * SHORT_ROWS);
                TILES(SHORT_ROWS, VECTORS, rows);
            } else if (VECTORS > 3 && vectors == 3) TILES(ROWS, 3, rows);
            else if (VECTORS > 2 && vectors == 2) TILES(ROWS, 2, rows);
            else TILES(ROWS, 1, rows);
#undef TILES
#undef TILE
        }
}

#undef PACE
#undef PANEL
#endif
#undef ROWS
#undef VECTORS
#undef TYPE
#undef W
