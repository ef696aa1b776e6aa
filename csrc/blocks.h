/* Memory for large results and workspaces: aligned to a cache line, and kept for the next call when freed.
 *
 * malloc aligns to 16 bytes, so every other vector store would straddle two lines; and it hands large blocks back
 * to the system, which then clears each page again on every call. These functions are a NumPy data allocator, so
 * arrays that use them own their data like any other. */
#ifndef NF_BLOCKS_H
#define NF_BLOCKS_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifndef _WIN32
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "runtime.h"

#define HUGE_PAGE (2 << 20)
#define HUGE_PAGES_FROM (4 << 20) /* as in NumPy */
#define SPARE_BLOCKS 8
#define SPARE_BYTES ((size_t)256 << 20)
#define RECLAIMABLE_FROM (32 << 20)

/* Stands just before a block's data. */
typedef struct {
    void *allocated;
    size_t size;
} block_header;

static void *spares[SPARE_BLOCKS]; /* oldest first */
static int spare_count;
static size_t spare_bytes;
static char spares_are_held;

/* There may be no GIL. A thread that finds the spares held does without them, so none ever waits, even after a fork. */
static int hold_spares(void) { return !__atomic_test_and_set(&spares_are_held, __ATOMIC_ACQUIRE); }

static void let_go_of_spares(void) { __atomic_clear(&spares_are_held, __ATOMIC_RELEASE); }

static block_header *header_of(void *data) { return (block_header *)data - 1; }

static void *take_spare(int position) {
    void *data = spares[position];
    spare_bytes -= header_of(data)->size;
    memmove(spares + position, spares + position + 1, (--spare_count - position) * sizeof *spares);
    return data;
}

static void release_oldest_spare(void) { free(header_of(take_spare(0))->allocated); }

static char *round_up(char *address, uintptr_t unit) { return address + -(uintptr_t)address % unit; }

static void *new_block(size_t size, int is_zeroed) {
    if (size >= HUGE_PAGES_FROM && hold_spares()) { /* those that fit nothing make way, and do not add to the peak */
        for (size_t before = spare_bytes; spare_count && before - spare_bytes < size;)
            release_oldest_spare();
        let_go_of_spares();
    }

    const size_t padded = size + sizeof(block_header) + NF_CACHE_LINE;
    char *allocated = is_zeroed ? calloc(padded, 1) : malloc(padded);
    if (!allocated)
        return NULL;
    char *data = round_up(allocated + sizeof(block_header), NF_CACHE_LINE);
    *header_of(data) = (block_header){allocated, size};
#ifdef MADV_HUGEPAGE
    if (size >= HUGE_PAGES_FROM)
        madvise(round_up(data, getpagesize()), size - getpagesize(), MADV_HUGEPAGE);
#endif
    return data;
}

static void *block_allocate(void *Py_UNUSED(context), size_t size) {
    void *data = NULL;
    if (hold_spares()) {
        for (int k = spare_count - 1; k >= 0 && !data; k--) {
            size_t spare = header_of(spares[k])->size;
            if (size <= spare && spare - size <= size / 8)
                data = take_spare(k);
        }
        let_go_of_spares();
    }
    return data ? data : new_block(size, 0);
}

static void block_free(void *Py_UNUSED(context), void *data, size_t Py_UNUSED(size)) {
    if (!data)
        return;
    size_t size = header_of(data)->size;
    if (size > SPARE_BYTES || !hold_spares()) {
        free(header_of(data)->allocated);
        return;
    }
    while (spare_count == SPARE_BLOCKS || spare_bytes + size > SPARE_BYTES)
        release_oldest_spare();
#ifdef MADV_FREE
    if (size >= RECLAIMABLE_FROM) /* the system may take the pages back if it runs short */
        madvise(round_up(data, HUGE_PAGE), (size / HUGE_PAGE - 1) * HUGE_PAGE, MADV_FREE);
#endif
    spares[spare_count++] = data;
    spare_bytes += size;
    let_go_of_spares();
}

/* Never a spare: clean pages from the system take no memory until they are written. */
static void *block_allocate_zeros(void *Py_UNUSED(context), size_t count, size_t item_size) {
    return new_block(count * item_size, 1);
}

static void *block_resize(void *context, void *old, size_t size) {
#ifdef __linux__
    if (old && HUGE_PAGES_FROM <= size && size <= header_of(old)->size) { /* it stays, and gives back the rest's pages */
        char *rest = round_up((char *)old + size, HUGE_PAGE), *end = (char *)old + header_of(old)->size;
        if (end - rest >= HUGE_PAGE)
            madvise(rest, (end - rest) / getpagesize() * getpagesize(), MADV_DONTNEED);
        return old;
    }
#endif
    void *data = block_allocate(context, size);
    if (data && old) {
        memcpy(data, old, size < header_of(old)->size ? size : header_of(old)->size);
        block_free(context, old, 0);
    }
    return data;
}

#endif
