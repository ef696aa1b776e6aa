/* Part of runtime.c: runs a wave, several launches whose tasks are bands of rows, in an order that keeps them in cache.
 *
 * The rows are cut into slabs, which threads take. A thread sweeps its slab once, and runs each task as soon as those
 * that it depends on have run, so a band goes through all the launches in one visit. A task that depends on another
 * slab is put off to the next phase, in which the slabs are shifted by half their length.
 *
 * A task depends on each earlier one that touches the same granule of memory, unless both only read it. Nothing else
 * is assumed, so the outcome is that of running the launches one by one, whatever their kernels are. */
#include <stdlib.h>

#define GRANULE_BITS 13
#define MOST_SLABS 1024
#define MOST_TICKS 4096

/* When a task runs: its phase, its slab, and its tick in the sweep of that slab. Phases count from 1. */
typedef int64_t moment;
#define MOMENT(phase, slab, tick) ((moment)(phase) << 32 | (moment)(slab) << 16 | (tick))
#define PHASE(at) ((at) >> 32)
#define SLAB(at) ((at) >> 16 & 0xffff)
#define TICK(at) ((at) & 0xffff)
#define SEVERAL_SLABS 0xffff

typedef struct { moment written, touched; } granule;
typedef struct { int64_t first, last; } span;
typedef struct { const nf_launch *launch; int64_t task; } turn;

typedef struct {
    int64_t slabs, ticks;
    char *const *buffers;
    turn *turns;     /* in running order */
    int64_t *starts; /* the first turn of each tick, of each slab, of each phase from the present one on */
} timetable;

static int64_t greatest(int64_t a, int64_t b) { return a > b ? a : b; }

/* Moments in different slabs of one phase have no order, and nothing in that phase comes after both. */
static moment later_of(moment a, moment b) {
    return greatest(a, b) | (PHASE(a) == PHASE(b) && SLAB(a) != SLAB(b) ? MOMENT(0, SEVERAL_SLABS, 0) : 0);
}

/* When the sweep of a phase comes to a place. */
static moment moment_at(const timetable *table, int64_t phase, int64_t place) {
    const int64_t along = place * table->slabs + (phase % 2 ? 0 : NF_PLACES / 2), slab = along / NF_PLACES;
    return MOMENT(phase, slab < table->slabs ? slab : 0, along % NF_PLACES * table->ticks / NF_PLACES);
}

static int64_t number_of(const timetable *table, moment at) {
    return ((PHASE(at) - 1) * table->slabs + SLAB(at)) * table->ticks + TICK(at);
}

static span granules_of(const nf_bands *bands, const nf_footprint *footprint, int64_t task) {
    const int64_t first = task * bands->rows * footprint->pitch;
    const int64_t last = (least((task + 1) * bands->rows, bands->all_rows) - 1) * footprint->pitch;
    return (span){(footprint->start + least(first, last)) >> GRANULE_BITS,
                  (footprint->stop - 1 + greatest(first, last)) >> GRANULE_BITS};
}

/* Gives each task of a launch the first moment that is after all that it depends on, and not before its own place. */
static void find_moments(const timetable *table, const nf_bands *bands, int64_t tasks, granule *granules,
                         moment *moments) {
    const nf_footprint *const end = bands->footprints + bands->count;
    const double pace = (double)(bands->last_place - bands->first_place) / tasks;
    for (int64_t task = 0; task < tasks; task++) {
        moment needed = 0;
        for (const nf_footprint *each = bands->footprints; each < end; each++)
            for (span g = granules_of(bands, each, task); g.first <= g.last; g.first++)
                needed = later_of(needed, each->is_written ? granules[g.first].touched : granules[g.first].written);
        const int64_t phase = greatest(PHASE(needed), 1), place = bands->first_place + (int64_t)(task * pace);
        const moment at = later_of(needed, moment_at(table, phase, place));
        moments[task] = SLAB(at) == SEVERAL_SLABS ? moment_at(table, phase + 1, place) : at;
    }
    for (int64_t task = 0; task < tasks; task++) /* only now, since the tasks of one launch are independent */
        for (const nf_footprint *each = bands->footprints; each < end; each++)
            for (span g = granules_of(bands, each, task); g.first <= g.last; g.first++) {
                granules[g.first].touched = later_of(granules[g.first].touched, moments[task]);
                if (each->is_written)
                    granules[g.first].written = later_of(granules[g.first].written, moments[task]);
            }
}

/* Sorts the tasks by their moments, and otherwise keeps their order. Gives the phases, or 0 if there is no memory. */
static int64_t fill_timetable(timetable *table, const nf_launch *first, int64_t count, const moment *moments) {
    int64_t phases = 0;
    for (int64_t k = 0; k < count; k++)
        phases = greatest(phases, PHASE(moments[k]));
    const int64_t numbers = phases * table->slabs * table->ticks;
    table->turns = malloc(count * sizeof(turn));
    table->starts = calloc(numbers + 2, sizeof(int64_t));
    if (!table->turns || !table->starts)
        return 0;
    for (int64_t k = 0; k < count; k++)
        table->starts[number_of(table, moments[k]) + 2]++;
    for (int64_t number = 0; number < numbers; number++)
        table->starts[number + 2] += table->starts[number + 1];
    for (int64_t k = 0; k < count; first = launch_after(first))
        for (int64_t task = 0; task < first->tasks; task++)
            table->turns[table->starts[number_of(table, moments[k++]) + 1]++] = (turn){first, task};
    return phases;
}

static void run_slab(char *const *data, const int64_t *unused, int64_t slab, char *scratch) {
    (void)unused;
    const timetable *table = (const timetable *)data;
    const turn *next = table->turns + table->starts[slab * table->ticks];
    for (const turn *end = table->turns + table->starts[(slab + 1) * table->ticks]; next < end; next++)
        run_tasks(next->launch, next->task, next->task + 1, table->buffers, scratch);
}

/* Runs the wave that `head` opens, and gives the launch after it. With no memory it runs nothing, and gives the wave's
 * first launch. */
static const nf_launch *run_wave(const nf_launch *head, char *const *buffers, char *scratch) {
    const nf_wave *wave = (const nf_wave *)head->parameters;
    const nf_launch *const first = launch_after(head), *end = first;
    int64_t count = 0, most = 0, phases = 0;
    for (int64_t k = 0; k < head->tasks; k++, end = launch_after(end))
        count += end->tasks, most = greatest(most, end->tasks);
    const int64_t threads = least(head->threads, most_threads());
    const int64_t slabs = least(threads * greatest(wave->slabs / threads, 1), MOST_SLABS);
    timetable table = {slabs, least(most / slabs + 1, MOST_TICKS), buffers, 0, 0};

    granule *granules = calloc((wave->bytes >> GRANULE_BITS) + 1, sizeof(granule));
    moment *moments = malloc(count * sizeof(moment));
    if (granules && moments) {
        const nf_bands *bands = (const nf_bands *)wave->bands;
        moment *next = moments;
        for (const nf_launch *each = first; each < end; next += each->tasks, each = launch_after(each)) {
            find_moments(&table, bands, each->tasks, granules, next);
            bands = (const nf_bands *)(bands->footprints + bands->count);
        }
        phases = fill_timetable(&table, first, count, moments);
    }
    const nf_launch all_slabs = {(int64_t)run_slab, slabs, threads, 0, 0};
    timetable rest = table;
    for (int64_t phase = 0; phase < phases; phase++) {
        rest.starts = table.starts + phase * slabs * table.ticks;
        run_launch(&all_slabs, (char *const *)&rest, scratch, 0);
    }
    free(granules), free(moments), free(table.turns), free(table.starts);
    return phases ? end : first;
}
