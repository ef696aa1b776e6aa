// Runs a grid on one core: its blocks one by one, and each thread of a block as a fiber.
//
// The first thread that can run always does, until it must wait. So it gets as far ahead of the others as barriers
// allow, and running a kernel in both orders shows up a barrier that is missing.
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#include "include/shim.h"

constexpr int WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 1 << 19, SHARED_BYTES = 1 << 16;
constexpr char POISON = -1;  // NaN, as a float

enum State { READY, WAITING, DONE };

struct Fiber {
    jmp_buf context;  // unlike swapcontext, a jump makes no system call
    bool exists;
    State state;
    unsigned mask;  // that it waits for; 0 is the whole block
    unsigned shuffles, offers[2];
};

Dimensions threadIdx, blockIdx, blockDim;
alignas(16) char block_scratch[SHARED_BYTES];

static Fiber fibers[MOST_THREADS];
static char stacks[MOST_THREADS][STACK_BYTES];
static jmp_buf scheduler;
static int threads, running, turn, first_skipped, arrivals[MOST_THREADS + 1];
static bool backwards;
static const char *fault;
static void (*kernel)(void **);
static void **arguments;

static int in_order(int number, int count) { return backwards ? count - 1 - number : number; }

static void pause(State state) {
    fibers[running].state = state;
    if (!_setjmp(fibers[running].context)) _longjmp(scheduler, 1);
}

static void live() {
    for (;;) {
        kernel(arguments);
        pause(DONE);
    }
}

static void resume(int thread) {
    running = thread;
    threadIdx = {thread % blockDim.x, thread / blockDim.x};
    if (_setjmp(scheduler)) return;
    if (fibers[thread].exists) _longjmp(fibers[thread].context, 1);
    fibers[thread].exists = true;
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {.ss_sp = stacks[thread], .ss_size = STACK_BYTES};
    makecontext(&start, live, 0);
    setcontext(&start);
}

// Waits for the threads from `first` on that `mask` names, or for all `count` of them.
static void meet(int first, int count, unsigned mask, int &arrived) {
    fibers[running].mask = mask;
    if (++arrived < (mask ? __builtin_popcount(mask) : count)) return pause(WAITING);
    arrived = 0;
    for (int thread = first; thread < first + count; thread++) {
        if (mask && !(mask >> (thread - first) & 1)) continue;
        if (fibers[thread].mask != mask) fault = "threads met at different barriers";
        fibers[thread].state = READY;
        if (in_order(thread, threads) < turn) turn = in_order(thread, threads);
    }
    pause(READY);
}

// The next thread that can run does, until it stops. An ElementwiseKernel has no fibers.
void let_others_run() {
    for (int later = turn + 1; kernel && later < threads; later++)
        if (fibers[in_order(later, threads)].state == READY) {
            first_skipped = first_skipped < turn ? first_skipped : turn;
            turn = later;
            return pause(READY);
        }
}

void __syncthreads() { meet(0, threads, 0, arrivals[MOST_THREADS]); }

void __syncwarp(unsigned mask) {
    const int first = running / WARP * WARP;
    if (!(mask >> running % WARP & 1)) fault = "a mask leaves out its own thread";
    else meet(first, WARP, mask, arrivals[first + __builtin_ctz(mask)]);
}

unsigned __shfl_sync(unsigned mask, unsigned value, int source, int width) {
    const int slot = fibers[running].shuffles++ % 2, giver = running / width * width + source % width;
    if (!(mask >> giver % WARP & 1)) fault = "a shuffle reads a thread outside its mask";
    fibers[running].offers[slot] = value;
    __syncwarp(mask);
    return fibers[giver].offers[slot];
}

static void run_block(int shared_bytes) {
    memset(block_scratch, POISON, shared_bytes + 256);
    memset(arrivals, 0, sizeof arrivals);
    for (int thread = 0; thread < threads; thread++) fibers[thread].state = READY, fibers[thread].shuffles = 0;
    for (first_skipped = 0; first_skipped < threads;)
        for (turn = first_skipped, first_skipped = threads; turn < threads;) {
            const int thread = in_order(turn, threads);
            if (fibers[thread].state == READY) resume(thread);
            else turn++;
        }
    for (int thread = 0; thread < threads; thread++)
        if (fibers[thread].state != DONE) fault = "a thread waits for ever", fibers[thread].exists = false;
    for (int k = 0; k < 256; k++)
        if (block_scratch[shared_bytes + k] != POISON) fault = "a write past the end of shared memory";
}

// Gives what went wrong, if anything did.
extern "C" const char *run_grid(void (*entry)(void **), void **values, int blocks, Dimensions block, int shared_bytes,
                                bool reverse) {
    kernel = entry, arguments = values, blockDim = block, backwards = reverse, fault = nullptr;
    threads = block.x * block.y;
    for (int number = 0; number < blocks && !fault; number++) {
        blockIdx.x = in_order(number, blocks);
        run_block(shared_bytes);
    }
    kernel = nullptr;
    return fault;
}
