/* Part of runtime.c: runs a loop with independent steps, a round of tasks at a time.
 *
 * The tasks depend on the loop's length and cost alone, and so do the rounds. So a total has the same bits on any
 * number of threads. If a task fails, every store of its round is undone, and the routine takes those steps in order. */
#include <stdlib.h>
#include <string.h>

#include "routine.h"

#define TASK_CYCLES 40000
#define BRIEF_CYCLES 2000
#define FEWEST_TASKS 16         /* of a loop that is worth threads, so that uneven steps even out */
#define MOST_LOGGED_TASKS 64    /* in a round that keeps logs, which should stay in the cache */
#define LONGEST_ROUND 30000000  /* cycles */
#define GRACE (50 * MILLISECOND) /* after an interrupt, for a round that cannot be undone to finish */

static _Thread_local nf_context *calling_for; /* set in the thread that called the routine */

int nf_is_stopped(nf_worker *worker) {
    nf_context *context = worker->context;
    if (calling_for == context && context->poll(context, 0) && !context->interrupted_at)
        context->interrupted_at = now();
    if (worker->may_undo)
        return context->is_stopping || context->has_failed;
    return context->is_interrupted && context->interrupted_at && now() - context->interrupted_at > GRACE;
}

typedef struct {
    nf_context *context;
    const nf_rounds *rounds;
    i64 first, steps;
} one_round;

static void run_task(char *const *buffers, const int64_t *unused, int64_t task, char *scratch) {
    (void)unused, (void)scratch;
    const one_round *round = (const one_round *)buffers;
    const nf_rounds *rounds = round->rounds;
    nf_worker *worker = &round->context->workers[task];
    const i64 first = round->first + task * round->steps, end = least(first + round->steps, rounds->end);
    worker->next = worker->log;
    worker->context = round->context, worker->may_undo = rounds->may_undo;
    if (rounds->task(rounds->shared, first, end, round->context->totals + task * rounds->reductions, worker))
        round->context->has_failed = 1;
}

/* While the other threads finish, the calling one must still look for signals. */
static void watch(void) { nf_is_stopped(&(nf_worker){.context = calling_for}); }

static void undo(const nf_worker *worker) {
    for (const nf_undo *record = worker->next; record != worker->log;) {
        record--;
        for (u64 left = record->lanes; left; left &= left - 1) {
            const i64 at = __builtin_ctzll(left) * record->size;
            memcpy(record->address + at, record->old + at, record->size);
        }
    }
}

static i64 steps_of_a_task(const nf_rounds *rounds) {
    const double total = rounds->trips * rounds->step_cost;
    if (total < TASK_CYCLES)
        return rounds->trips;
    const i64 steps = least(TASK_CYCLES / rounds->step_cost, rounds->trips / FEWEST_TASKS);
    return steps < rounds->granule ? rounds->granule : steps - steps % rounds->granule;
}

static int make_room(nf_context *context, i64 words) {
    if (!context->workers && (context->allocated = calloc(NF_MOST_TASKS + 1, sizeof(nf_worker))))
        context->workers = (nf_worker *)(context->allocated + -(uintptr_t)context->allocated % NF_CACHE_LINE);
    if (context->total_words < words) {
        free(context->totals);
        context->totals = malloc(words * sizeof(nf_word));
        context->total_words = context->totals ? words : 0;
    }
    return context->workers && context->total_words >= words;
}

/* 1 if the round took effect, 0 if it did not, and -1 if there is no memory. */
int nf_run_round(nf_context *context, nf_rounds *rounds, i64 first) {
    const i64 steps = steps_of_a_task(rounds);
    i64 most = rounds->may_undo ? MOST_LOGGED_TASKS : NF_MOST_TASKS;
    const double affordable = LONGEST_ROUND / (steps * rounds->step_cost);
    most = affordable >= most ? most : affordable > FEWEST_TASKS ? affordable : FEWEST_TASKS;
    rounds->end = least(first + most * steps, rounds->trips);
    if (rounds->may_undo) { /* its rounds start short and grow, so that a failure wastes little beside what was done */
        const i64 brief = BRIEF_CYCLES / rounds->step_cost / rounds->granule;
        const i64 opening = brief ? (brief + 8 / rounds->granule) * rounds->granule : FEWEST_TASKS * steps;
        rounds->end = least(rounds->end, first ? 8 * first : opening);
    }
    rounds->tasks = steps == rounds->trips ? 1 : (rounds->end - first + steps - 1) / steps;
    if (!make_room(context, rounds->tasks * rounds->reductions))
        return -1;
    rounds->totals = context->totals;

    nf_context *const outer = calling_for; /* a signal handler may run a routine too */
    calling_for = context, context->has_failed = 0;
    const nf_launch launch = {(int64_t)run_task, rounds->tasks, least(context->threads, rounds->tasks), 0, 0};
    run_launch(&launch, (char *const *)&(one_round){context, rounds, first, steps}, 0, watch);
    calling_for = outer;

    for (i64 task = 0; context->has_failed && task < rounds->tasks; task++)
        undo(&context->workers[task]);
    return !context->has_failed;
}
