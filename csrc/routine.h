/* What a routine, the runtime and the extension that calls routines share. A routine is a compiled loop. */
#ifndef NF_ROUTINE_H
#define NF_ROUTINE_H

#include "vocabulary.h"

#define NF_FUEL (1 << 20) /* cycles of work, roughly, between two looks at the clock */
#define NF_MOST_TASKS 256 /* in one round */

/* Room for any one value. */
typedef union {
    bool8 bool8;
    i8 i8; i16 i16; i32 i32; i64 i64;
    u8 u8; u16 u16; u32 u32; u64 u64;
    f16 f16; f32 f32; f64 f64;
    c64 c64; c128 c128;
    void *pointer;
} nf_word;

/* Stands before the elements of a block on the heap. */
typedef struct nf_block {
    _Alignas(64) i64 capacity; /* in bytes; -1 once a list has been promised the block */
    void *allocated;
    struct nf_block *next_kept;
} nf_block;

/* What one store has overwritten: the active lanes' elements, `size` bytes each and side by side. */
typedef struct {
    char *address;
    u64 lanes;
    i64 size;
    char old[64];
} nf_undo;

typedef struct nf_context nf_context;

/* One task's own state. */
typedef struct {
    _Alignas(64) nf_context *context;
    nf_undo *log, *next, *end;
    int may_undo;
} nf_worker;

/* Takes the steps from `first` to `end` of a loop. Returns 1 if one of them must be taken in order instead. */
typedef int nf_task(const nf_word *shared, i64 first, i64 end, nf_word *totals, nf_worker *worker);

/* A loop with independent steps runs in rounds. Each takes effect wholly, or not at all. */
typedef struct {
    nf_task *task;
    const nf_word *shared;
    i64 trips, granule; /* a task takes a multiple of `granule` steps */
    double step_cost;
    int reductions, may_undo;
    i64 end, tasks;        /* of the last round */
    const nf_word *totals; /* each of its tasks' */
} nf_rounds;

struct nf_context {
    int (*poll)(nf_context *, int is_outermost); /* nonzero if the routine must leave */
    void (*leave)(nf_context *, int checkpoint, const nf_word *values, i64 fuel);
    int (*grow_appended)(nf_context *, i64 words); /* nonzero if there is no memory */
    int (*run_round)(nf_context *, nf_rounds *, i64 first); /* see rounds.h */
    int (*is_stopped)(nf_worker *);
    nf_word *appended, *appended_end; /* the room that is left for items of lists */
    nf_block *kept;
    int threads;
    volatile int is_stopping, is_interrupted; /* the second implies the first: an error is pending */
    volatile int has_failed; /* a task of this round, so the others need not finish */
    int is_due; /* other threads have waited long enough for its effects: the outermost loop should poll */
    nf_worker *workers;
    char *allocated; /* the block that they lie in */
    nf_word *totals;
    i64 total_words, interrupted_at;
};

typedef int nf_applies(const nf_word *parameters);
typedef int nf_routine(const nf_word *parameters, nf_context *context); /* nonzero if it ends at no checkpoint */

#endif
