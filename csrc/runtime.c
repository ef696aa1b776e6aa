/* Runs a plan: launches in order, each shared among threads while that pays. Compiled at run time. */
#include "runtime.h"
#include "team.h"

#define TIME_SLICE (20 * MILLISECOND)

typedef void nf_kernel(char *const *buffers, const int64_t *parameters, int64_t task, char *scratch);

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static const nf_launch *launch_after(const nf_launch *launch) {
    return (const nf_launch *)(launch->parameters + launch->parameter_count);
}

static void run_tasks(const nf_launch *launch, int64_t first, int64_t end, char *const *buffers, char *scratch) {
    for (int64_t task = first; task < end; task++)
        ((nf_kernel *)launch->kernel)(buffers, launch->parameters, task, scratch);
}

/* A region ends only when its last thread does, so one thread that has lost its core to another process stalls a
 * short kernel for a whole time slice of the scheduler. Each calling thread therefore keeps an account of the time
 * that threads have saved or cost it. In debt it works alone, and a share of that work pays the debt off: however
 * busy the machine, threads cost no more than that share. The credit absorbs a wake-up or a hiccup. */
#define MOST_CREDIT (5 * MILLISECOND)
#define MOST_AT_STAKE (4 * MILLISECOND) /* in one region */
#define WORK_PER_REPAYMENT 16

static _Thread_local int64_t credit = MOST_CREDIT;

/* One thread's own tasks, and what it got done. */
typedef struct {
    _Alignas(NF_CACHE_LINE) int64_t next;
    int64_t end, done, busy;
} share;

typedef struct {
    const nf_launch *launch;
    share *shares;
    int threads;
    char *const *buffers, *scratch;
} region;

/* Works through the thread's own share, and then helps with the others', whose threads may be slow or absent. */
static void work(void *data, int me) {
    const region self = *(const region *)data;
    share *shares = self.shares;
    int64_t done = 0, start = now();
    for (int turn = 0; turn < self.threads; turn++) {
        share *from = &shares[(me + turn) % self.threads];
        while (__atomic_load_n(&from->next, __ATOMIC_RELAXED) < from->end) {
            int64_t task = __atomic_fetch_add(&from->next, 1, __ATOMIC_RELAXED);
            if (task >= from->end)
                break;
            run_tasks(self.launch, task, task + 1, self.buffers, self.scratch + me * self.launch->scratch_bytes);
            done++;
        }
    }
    shares[me].done = done;
    shares[me].busy = now() - start;
}

/* Runs the tasks from `first` on in one region. Returns the time saved, going by the thread that did the most. */
static int64_t run_region(const nf_launch *launch, int64_t first, int threads, char *const *buffers, char *scratch,
                          nf_watch *watch) {
    int64_t tasks = launch->tasks - first, start = now();
    share shares[threads];
    for (int k = 0; k < threads; k++)
        shares[k] = (share){.next = first + tasks * k / threads, .end = first + tasks * (k + 1) / threads};
    run_on_team(work, &(region){launch, shares, threads, buffers, scratch}, threads, watch);

    const share *best = shares;
    for (int k = 1; k < threads; k++)
        if (shares[k].done > best->done)
            best = &shares[k];
    return (int64_t)((double)best->busy / best->done * tasks) - (now() - start);
}

static void run_launch(const nf_launch *launch, char *const *buffers, char *scratch, nf_watch *watch) {
    int threads = launch->threads > 1 ? least(launch->threads, most_threads()) : 1;
    if (threads == 1) {
        run_tasks(launch, 0, launch->tasks, buffers, scratch);
        return;
    }
    int64_t first = 0;
    while (credit < 0 && first < launch->tasks) { /* in growing batches: a long launch clears the debt midway */
        int64_t end = least(4 * first + 4, launch->tasks), start = now();
        run_tasks(launch, first, end, buffers, scratch);
        credit += (now() - start) / WORK_PER_REPAYMENT;
        first = end;
    }
    if (first < launch->tasks) {
        int64_t loss = -run_region(launch, first, threads, buffers, scratch, watch);
        credit = least(credit - least(loss, MOST_AT_STAKE), MOST_CREDIT);
    }
}

#include "rounds.h"
#include "waves.h"

nf_runner nf_run;

int64_t nf_run(const nf_program *program, int64_t position, char *const *buffers, char *memory) {
    const int64_t *end = (const int64_t *)program + program->length;
    const int64_t *next = program->launches + position;
    int64_t pause_at = 0;
    while (next < end) {
        const nf_launch *launch = (const nf_launch *)next;
        const int64_t *after = (const int64_t *)launch_after(launch);
        if (pause_at) {
            if (next - program->launches <= program->last_pause && now() > pause_at)
                return next - program->launches;
        } else if (after < end && program->last_pause) { /* a plan of one launch never reads the clock */
            pause_at = now() + TIME_SLICE;
        }
        if (launch->kernel)
            run_launch(launch, buffers, memory + program->workspace_bytes, 0);
        else
            after = (const int64_t *)run_wave(launch, buffers, memory + program->workspace_bytes);
        next = after;
    }
    return 0;
}
