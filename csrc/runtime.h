/* What a launcher hands to the runtime. backends/runner.py lays it out. */
#ifndef NF_RUNTIME_H
#define NF_RUNTIME_H

#include <stdint.h>

#define NF_CACHE_LINE 64

typedef struct {
    int64_t kernel; /* the address of the generated function */
    int64_t tasks;
    int64_t threads;       /* at most */
    int64_t scratch_bytes; /* for each thread, in whole cache lines */
    int64_t parameter_count;
    int64_t parameters[];
} nf_launch;

/* A launch with no kernel opens a wave of the next `tasks` launches; see waves.h. Its parameters are an nf_wave. */
typedef struct {
    int64_t bytes;   /* of all that it may write, as if that lay end to end */
    int64_t slabs;   /* as many as are long enough */
    int64_t bands[]; /* an nf_bands for each launch */
} nf_wave;

/* Row `i` of a launch keeps to these of a wave's bytes, plus `i * pitch`. */
typedef struct {
    int64_t start, stop, pitch, is_written;
} nf_footprint;

#define NF_PLACES (1 << 24) /* from an array's first row to its last */

typedef struct {
    int64_t rows, all_rows; /* of a task, and of the launch */
    int64_t first_place, last_place;
    int64_t count;
    nf_footprint footprints[];
} nf_bands;

typedef struct {
    int64_t length;          /* of the whole program, in words */
    int64_t workspace_bytes; /* the scratch follows the workspace in one block of memory */
    int64_t last_pause;      /* the position of its first write to the caller's arrays, which must not be half done */
    int64_t launches[];      /* one nf_launch after another */
} nf_program;

/* Runs the launches from word `position` on; 0 is the start. Returns 0 when all have run. A long program pauses
 * between launches, so that the caller can look for signals, and returns the position to go on from. */
typedef int64_t nf_runner(const nf_program *program, int64_t position, char *const *buffers, char *memory);

#endif
