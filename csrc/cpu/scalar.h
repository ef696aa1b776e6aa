// What routines need beside the vector templates: arithmetic on single numbers, blocks of memory, and undoing.
#pragma once

#include "../routine.h"
#include "target.h"

// A plain hint means one in ten, so after a few checks gcc would take the rest of a step for cold code.
#undef UNLIKELY
#define UNLIKELY(condition) __builtin_expect_with_probability(!!(condition), 0, 0.9999)

// A selection waits for its condition, and gcc makes one of floats by way of integer registers. A branch need not.
#define STAYS_A_BRANCH __asm__("")

INLINE i64 greatest(i64 a, i64 b) { return a > b ? a : b; }

// As NumPy's: a zero divisor gives 0. Narrower integers are widened first.
INLINE i64 floor_divide_i64(i64 a, i64 b) {
    if (KNOWN(b > 0 && (b & (b - 1)) == 0)) return a >> __builtin_ctzll(b);
    if (UNLIKELY(b == 0 || b == -1)) return a * b;
    return a / b - (a % b != 0 && (a ^ b) < 0);
}

INLINE i64 remainder_i64(i64 a, i64 b) {
    if (KNOWN(b > 0 && (b & (b - 1)) == 0)) return a & (b - 1);
    if (!__builtin_constant_p(b) && b > 0 && (u64)a < (u64)b) return a;  // usual at a periodic boundary
    if (UNLIKELY(b == 0 || b == -1)) return 0;
    const i64 rest = a % b;
    return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

INLINE u64 floor_divide_u64(u64 a, u64 b) { return b ? a / b : 0; }
INLINE u64 remainder_u64(u64 a, u64 b) { return b ? a % b : 0; }

// What does not fit gives what x86 gives, as in cast.h.
INLINE i64 truncated(f64 x) {
#if HAS_AVX2
    i64 whole;
    __asm__("vcvttsd2si %1, %0" : "=r"(whole) : "v"(x));
    return whole;
#else
    return __builtin_fabs(x) < 0x1p63 ? (i64)x : (i64)(1ull << 63);
#endif
}

INLINE nf_block *header_of(void *data) { return (nf_block *)data - 1; }

INLINE void release(void *data) {
    if (data && header_of(data)->capacity >= 0) __builtin_free(header_of(data)->allocated);
}

OUT_OF_LINE void *renewed(void *data, i64 count, i64 size) {
    const int has_grown = data && header_of(data)->capacity >= 0;
    release(data);
    if ((u64)count >> 48) return 0;
    const i64 bytes = count * size + (has_grown ? count * size / 2 : 0);
    char *allocated = __builtin_malloc(bytes + 2 * sizeof(nf_block));
    if (!allocated) return 0;
    nf_block *header = (nf_block *)(allocated + -(u64)allocated % sizeof(nf_block));
    *header = (nf_block){bytes, allocated, 0};
    return header + 1;
}

// A block for `count` elements: the one in `*data` if it will do. Null if there is no memory.
INLINE void *reserve(void **data, i64 count, i64 size) {
    if (UNLIKELY(!*data || (u64)count >> 48 || header_of(*data)->capacity < count * size))
        *data = renewed(*data, count, size);
    return *data;
}

// Takes a block out of use, until the list that holds it has been built.
INLINE void keep(nf_context *context, void *data) {
    nf_block *header = header_of(data);
    if (header->capacity < 0) return;
    header->capacity = -1;
    header->next_kept = context->kept;
    context->kept = header;
}

#define LONGEST_LOG (1 << 17)  // records of one task

OUT_OF_LINE int extend_log(nf_worker *worker) {
    const i64 used = worker->next - worker->log, length = used ? 2 * used : 64;
    nf_undo *log = length > LONGEST_LOG ? 0 : __builtin_realloc(worker->log, length * sizeof *log);
    if (log) *worker = (nf_worker){worker->context, log, log + used, log + length, 1};
    return !log;
}

// Notes the elements that a store is about to overwrite. Nonzero if there is no room.
INLINE int note(nf_worker *worker, void *address, u64 lanes, i64 size, const void *old, i64 bytes) {
    if (UNLIKELY(worker->next == worker->end) && extend_log(worker)) return 1;
    nf_undo *record = worker->next++;
    record->address = address, record->lanes = lanes, record->size = size;
    __builtin_memcpy(record->old, old, bytes);
    return 0;
}
