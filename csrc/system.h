/* Part of runtime.c: the system's clock and threads. */
#include <stdint.h>

#define MICROSECOND 1000
#define MILLISECOND 1000000
#define STACK_BYTES (8 << 20) /* as Linux gives a thread; macOS gives too little for LAPACK */

static void serve(int me);

#ifdef _WIN32

/* windows.h would take longer to parse than all the rest takes to compile. */
#define SYSTEM __declspec(dllimport)
SYSTEM int QueryPerformanceCounter(int64_t *), QueryPerformanceFrequency(int64_t *), SwitchToThread(void);
SYSTEM void Sleep(unsigned milliseconds), AcquireSRWLockExclusive(void **), ReleaseSRWLockExclusive(void **);
SYSTEM int SleepConditionVariableSRW(void **, void **lock, unsigned milliseconds, unsigned flags), CloseHandle(void *);
SYSTEM void WakeAllConditionVariable(void **);
SYSTEM void *CreateThread(void *, uint64_t stack, unsigned (*)(void *), void *argument, unsigned flags, unsigned *);

#define NAP (16 * MILLISECOND) /* the shortest sleep */
#define NEW_MONITOR {0}
typedef struct {
    void *lock, *condition;
} monitor;

static int64_t now(void) {
    int64_t ticks, per_second;
    QueryPerformanceCounter(&ticks), QueryPerformanceFrequency(&per_second);
    return ticks / per_second * 1000000000 + ticks % per_second * 1000000000 / per_second;
}

static void nap(void) { Sleep(1); }
static void give_way(void) { SwitchToThread(); }
static void enter(monitor *self) { AcquireSRWLockExclusive(&self->lock); }
static void leave(monitor *self) { ReleaseSRWLockExclusive(&self->lock); }
static void sleep_in(monitor *self) { SleepConditionVariableSRW(&self->condition, &self->lock, -1, 0); }
static void wake_all(monitor *self) { WakeAllConditionVariable(&self->condition); }
static unsigned thread_main(void *me) { return serve((intptr_t)me), 0; }

static int start_thread(intptr_t me) {
    const unsigned only_reserve_the_stack = 0x10000;
    void *thread = CreateThread(0, STACK_BYTES, thread_main, (void *)me, only_reserve_the_stack, 0);
    return thread && CloseHandle(thread);
}

#else

#include <pthread.h>
#include <sched.h>
#include <time.h>

#define NAP (100 * MICROSECOND)
#define NEW_MONITOR {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t condition;
} monitor;

#ifdef __APPLE__
#define CLOCK CLOCK_UPTIME_RAW /* its CLOCK_MONOTONIC counts whole microseconds */
#else
#define CLOCK CLOCK_MONOTONIC
#endif

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK, &time);
    return time.tv_sec * (int64_t)1000000000 + time.tv_nsec;
}

static void nap(void) { nanosleep(&(struct timespec){0, NAP}, 0); }
static void give_way(void) { sched_yield(); }
static void enter(monitor *self) { pthread_mutex_lock(&self->lock); }
static void leave(monitor *self) { pthread_mutex_unlock(&self->lock); }
static void sleep_in(monitor *self) { pthread_cond_wait(&self->condition, &self->lock); }
static void wake_all(monitor *self) { pthread_cond_broadcast(&self->condition); }
static void *thread_main(void *me) { return serve((intptr_t)me), (void *)0; }

static int start_thread(intptr_t me) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const int has_started = pthread_create(&thread, &attributes, thread_main, (void *)me) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

#endif

/* One turn of a busy wait. */
static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
