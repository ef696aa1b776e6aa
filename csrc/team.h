/* Part of runtime.c: runs one job on several threads. They are OpenMP's where that can be used, or else a pool's. */
#include "system.h"

#define LOAD(place) __atomic_load_n(place, __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(place, value, __ATOMIC_SEQ_CST)
#define ADD(place, value) __atomic_add_fetch(place, value, __ATOMIC_SEQ_CST)

/* An idle thread spins for this long: enough to catch the next kernel, and too little to keep a core from BLAS. */
#define SPIN (100 * MICROSECOND)

/* The caller runs it as number 0, and must be able to do it all: the others may come late, or never. */
typedef void nf_job(void *data, int me);

/* What the caller does now and then, while it waits for the others. */
typedef void nf_watch(void);

static void wait_for(const int *counter, int goal, nf_watch *watch) {
    for (int64_t start = now(); LOAD(counter) != goal;) {
        const int64_t waited = now() - start;
        if (watch && waited > MILLISECOND)
            watch();
        waited < SPIN ? relax() : waited < 10 * NAP ? give_way() : nap();
    }
}

/* The pool serves one caller at a time. A worker counts itself in before it makes sure that the job is still on offer,
 * and the caller withdraws the offer before it waits for that count to fall. So no job is touched after its end. */
#define MOST_THREADS (1 << 16)

static struct pool {
    monitor idle;
    int sleepers, is_taken, workers;
    nf_job *job;
    void *data;
    int64_t jobs;
    _Alignas(NF_CACHE_LINE) int64_t offer; /* the job's number * MOST_THREADS + its threads, or 0 */
    _Alignas(NF_CACHE_LINE) int inside;
} pool = {.idle = NEW_MONITOR};

static int64_t new_offer(int me, int64_t last) {
    const int64_t offer = LOAD(&pool.offer);
    return offer != last && me < offer % MOST_THREADS ? offer : 0;
}

static int64_t await_offer(int me, int64_t last) {
    int64_t offer;
    for (const int64_t until = now() + SPIN; now() < until; relax())
        if ((offer = new_offer(me, last)))
            return offer;
    enter(&pool.idle);
    ADD(&pool.sleepers, 1);
    if (!(offer = new_offer(me, last)))
        sleep_in(&pool.idle);
    ADD(&pool.sleepers, -1);
    leave(&pool.idle);
    return offer; /* none after a sleep: a worker that wakes too late for one job then spins for the next */
}

static void serve(int me) {
    for (int64_t last = 0, offer;;) {
        if (!(offer = await_offer(me, last)))
            continue;
        ADD(&pool.inside, 1);
        if (LOAD(&pool.offer) == offer)
            pool.job(pool.data, me);
        ADD(&pool.inside, -1);
        last = offer;
    }
}

static void run_on_pool(nf_job *job, void *data, int threads, nf_watch *watch) {
    if (__atomic_exchange_n(&pool.is_taken, 1, __ATOMIC_ACQUIRE)) { /* so the cores are busy already */
        job(data, 0);
        return;
    }
    while (pool.workers + 1 < threads && start_thread(pool.workers + 1))
        pool.workers++;
    pool.job = job, pool.data = data;
    STORE(&pool.offer, ++pool.jobs * MOST_THREADS + threads);
    if (LOAD(&pool.sleepers)) {
        enter(&pool.idle), leave(&pool.idle); /* one that has just missed the offer is asleep after this */
        wake_all(&pool.idle);
    }
    job(data, 0);
    STORE(&pool.offer, 0);
    wait_for(&pool.inside, 0, watch);
    STORE(&pool.is_taken, 0);
}

static int thread_limit, may_use_openmp;

#ifdef _OPENMP
#include <omp.h>

static int most_threads(void) { return omp_get_max_threads(); }

static void run_on_team(nf_job *job, void *data, int threads, nf_watch *watch) {
    if (!may_use_openmp) {
        run_on_pool(job, data, threads < omp_get_thread_limit() ? threads : omp_get_thread_limit(), watch);
        return;
    }
    int finished = 0;
#pragma omp parallel num_threads(threads)
    {
        const int me = omp_get_thread_num();
        job(data, me);
        if (watch && me)
            ADD(&finished, 1);
        else if (watch)
            wait_for(&finished, omp_get_num_threads() - 1, watch);
    }
}

#else

static int most_threads(void) { return thread_limit; }
#define run_on_team run_on_pool

#endif

/* Called before any job, and again in a forked child. Returns the most threads that a job may have. */
int nf_start(int limit, int is_openmp_sound) {
    thread_limit = limit, may_use_openmp = is_openmp_sound;
    pool = (struct pool){.idle = NEW_MONITOR};
    return most_threads();
}
