/* The passes of one training step. No sum depends on which thread ran what, so neither does the result. */
#include <stdlib.h>

#include "fit_blend.h"
#include "fit_loss.h"

enum { FIT_TILE_HEIGHT = 64, GAUSSIANS_PER_TASK = 2048, ENTRIES_PER_SUMMARY = 256, LOOK_AHEAD = 8 };

/* Each tile that a Gaussian touches has a slot of its own for the backward pass's sums. */
typedef struct {
    Footprint footprint;
    int16_t pixels[2][2];
    uint32_t row, first_slot, slot_count;
    bool shown;
} Seen;

typedef struct {
    uint32_t seen, slot;
} Entry;

typedef struct {
    Fitter *fitter;
    Step *step;
    int *task_counts;
    bool backward;
} Job;

static inline size_t row_length(const Step *step) {
    return sizeof(Gaussian) / sizeof(float) + 3 * (size_t)step->rest_count;
}
static inline Gaussian *row_of(float *rows, const Step *step, size_t row) {
    return (Gaussian *)(rows + row * row_length(step));
}
static inline int tile_columns(const Step *step) { return divide_up(step->camera.size[0], TILE_WIDTH); }
static inline int tile_count(const Step *step) {
    return tile_columns(step) * divide_up(step->camera.size[1], FIT_TILE_HEIGHT);
}

#define FOR_EACH_TILE(tile, seen, step)                                                                            \
    for (int y = (seen)->pixels[1][0] / FIT_TILE_HEIGHT; y <= (seen)->pixels[1][1] / FIT_TILE_HEIGHT; y++)         \
        for (int x = (seen)->pixels[0][0] / TILE_WIDTH, tile = y * tile_columns(step) + x;                         \
             x <= (seen)->pixels[0][1] / TILE_WIDTH; x++, tile++)

static void project_task(void *context, int index, int worker) {
    (void)worker;
    const Job *job = context;
    int first = index * GAUSSIANS_PER_TASK, count = 0;
    Seen *seen = (Seen *)job->fitter->buffers[SEEN].items + first;
    for (int row = first; row < smaller(first + GAUSSIANS_PER_TASK, job->step->count); row++) {
        if (job->step->lots && job->step->lots[row] < 0) continue;
        seen[count].row = (uint32_t)row;
        const Gaussian *gaussian = row_of(job->step->rows, job->step, (size_t)row);
        count += find_footprint(gaussian, job->step, &seen[count].footprint, seen[count].pixels);
    }
    job->task_counts[index] = count;
}

static bool project_all(Fitter *fitter, Step *step) {
    int tasks = divide_up(step->count, GAUSSIANS_PER_TASK);
    Buffer *buffers = fitter->buffers;
    if (!reserve(&buffers[SEEN], (size_t)step->count * sizeof(Seen)) ||
        !reserve(&buffers[SPARE], (size_t)tasks * sizeof(int)))
        return false;
    Job job = {fitter, step, buffers[SPARE].items, false};
    share_out(fitter->threads, tasks, project_task, &job);
    Seen *seen = buffers[SEEN].items;
    fitter->seen_count = 0;
    for (int i = 0; i < tasks; fitter->seen_count += job.task_counts[i++])
        memmove(seen + fitter->seen_count, seen + i * GAUSSIANS_PER_TASK, (size_t)job.task_counts[i] * sizeof *seen);
    return true;
}

/* Lists each tile's Gaussians front to back. Tile t's run from starts[t] to starts[t + 1]. */
static bool sort_into_tiles(Fitter *fitter, const Step *step) {
    Buffer *buffers = fitter->buffers;
    size_t count = (size_t)fitter->seen_count, tiles = (size_t)tile_count(step), slots = 0;
    if (!reserve(&buffers[ORDER], count * sizeof(DepthKey)) || !reserve(&buffers[SPARE], count * sizeof(DepthKey)) ||
        !reserve(&buffers[TILE_STARTS], (tiles + 2) * sizeof(size_t)))
        return false;
    Seen *seen = buffers[SEEN].items;
    DepthKey *order = buffers[ORDER].items;
    size_t *starts = memset(buffers[TILE_STARTS].items, 0, (tiles + 2) * sizeof(size_t));
    for (size_t i = 0; i < count; i++) {
        order[i] = depth_key(seen[i].footprint.depth, i);
        seen[i].first_slot = (uint32_t)slots;
        FOR_EACH_TILE(tile, &seen[i], step) starts[tile + 2]++, slots++;
        seen[i].slot_count = (uint32_t)slots - seen[i].first_slot;
    }
    if (slots > UINT32_MAX || !reserve(&buffers[ENTRIES], slots * sizeof(Entry)) ||
        !reserve(&buffers[SLOTS], slots * sizeof(float[SUMS])))
        return false;
    sort_by_depth(order, buffers[SPARE].items, count);
    for (size_t tile = 2; tile < tiles + 2; tile++) starts[tile] += starts[tile - 1];
    Entry *entries = buffers[ENTRIES].items;
    for (size_t i = 0; i < count; i++) {
        uint32_t index = (uint32_t)order[i], slot = seen[index].first_slot;
        FOR_EACH_TILE(tile, &seen[index], step) entries[starts[tile + 1]++] = (Entry){index, slot++};
    }
    return true;
}

static inline uint8_t block_of(int pixel, Tile tile, int axis) {
    int inside = smaller(pixel > tile.origin[axis] ? pixel - tile.origin[axis] : 0, tile.size[axis] - 1);
    return (uint8_t)(inside / (axis ? BLOCK_HEIGHT : BLOCK_WIDTH));
}

static void tile_task(void *context, int index, int worker) {
    const Job *job = context;
    const Step *step = job->step;
    const Buffer *buffers = job->fitter->buffers;
    const size_t *starts = buffers[TILE_STARTS].items;
    const Entry *entries = buffers[ENTRIES].items;
    const Seen *all_seen = buffers[SEEN].items;
    float(*slots)[SUMS] = buffers[SLOTS].items;
    int x = index % tile_columns(step) * TILE_WIDTH, y = index / tile_columns(step) * FIT_TILE_HEIGHT;
    Tile tile = {{x, y},
                 {smaller(TILE_WIDTH, step->camera.size[0] - x), smaller(FIT_TILE_HEIGHT, step->camera.size[1] - y)}};
    Canvas *canvas = job->fitter->canvases[worker];
    clear_canvas(canvas, tile);
    if (step->guide) load_guide(canvas, step);
    if (job->backward) load_slopes(canvas, step);
    for (size_t i = starts[index]; i < starts[index + 1]; i++) {
        if (i % ENTRIES_PER_SUMMARY == 0) summarise(&canvas->grid);
        if (i + LOOK_AHEAD < starts[index + 1]) __builtin_prefetch(&all_seen[entries[i + LOOK_AHEAD].seen]);
        const Seen *seen = &all_seen[entries[i].seen];
        Footprint f = seen->footprint;
        f.box = (Box){block_of(seen->pixels[0][0], tile, 0), block_of(seen->pixels[0][1], tile, 0),
                      block_of(seen->pixels[1][0], tile, 1), block_of(seen->pixels[1][1], tile, 1)};
        bool hidden = is_hidden(&canvas->grid, f.box);
        if (job->backward && hidden) memset(slots[entries[i].slot], 0, sizeof *slots);
        else if (job->backward) unblend(canvas, &f, step->depth_reach, slots[entries[i].slot]);
        else if (!hidden) blend(canvas, &f, step->depth_reach);
    }
    if (!job->backward) store_picture(canvas, step);
}

static bool forward(Fitter *fitter, Step *step) {
    for (int i = 0; i < fitter->threads; i++)
        if (!fitter->canvases[i] && !(fitter->canvases[i] = aligned_alloc(_Alignof(Canvas), sizeof(Canvas))))
            return false;
    if (!project_all(fitter, step) || !sort_into_tiles(fitter, step)) return false;
    share_out(fitter->threads, tile_count(step), tile_task, &(Job){.fitter = fitter, .step = step});
    return true;
}

static void slopes_task(void *context, int index, int worker) {
    (void)worker;
    const Job *job = context;
    const Step *step = job->step;
    float(*slots)[SUMS] = job->fitter->buffers[SLOTS].items;
    for (int i = index * GAUSSIANS_PER_TASK; i < smaller((index + 1) * GAUSSIANS_PER_TASK, job->fitter->seen_count);
         i++) {
        Seen *seen = (Seen *)job->fitter->buffers[SEEN].items + i;
        float sums[SUMS] = {0};
        for (uint32_t slot = seen->first_slot; slot < seen->first_slot + seen->slot_count; slot++)
            for (int k = 0; k < SUMS; k++) sums[k] += slots[slot][k];
        if (!(seen->shown = sums[SUM_WEIGHT] > 0)) continue;
        find_slopes(row_of(step->rows, step, seen->row), step, &seen->footprint, sums,
                    row_of(step->slopes, step, seen->row));
        Tally *tally = &step->tallies[seen->row];
        tally->pull += sqrtf(sums[SUM_ABS_WV] * sums[SUM_ABS_WV] + sums[SUM_ABS_WV + 1] * sums[SUM_ABS_WV + 1]);
        tally->shown += sums[SUM_WEIGHT];
        tally->sights += 1;
    }
}

static bool backward(Fitter *fitter, Step *step) {
    Job job = {.fitter = fitter, .step = step, .backward = true};
    share_out(fitter->threads, tile_count(step), tile_task, &job);
    share_out(fitter->threads, divide_up(fitter->seen_count, GAUSSIANS_PER_TASK), slopes_task, &job);
    return true;
}

/* The rule of ../../capture/gaussians.py. */
static inline void adam(size_t length, float *restrict values, float *restrict first, float *restrict second,
                        const float *restrict slopes, const float *restrict rates, const float *restrict penalties) {
    for (size_t k = 0; k < length; k++) {
        float slope = slopes[k] + penalties[k];
        first[k] += 0.1f * (slope - first[k]);
        second[k] += 0.01f * (slope * slope + 1e-16f - second[k]);
        values[k] -= rates[k] * first[k] / sqrtf(second[k]);
    }
}

static void descend_task(void *context, int index, int worker) {
    (void)worker;
    const Job *job = context;
    const Step *step = job->step;
    for (int i = index * GAUSSIANS_PER_TASK; i < smaller((index + 1) * GAUSSIANS_PER_TASK, job->fitter->seen_count);
         i++) {
        const Seen *seen = (Seen *)job->fitter->buffers[SEEN].items + i;
        size_t at = seen->row * row_length(step);
        if (seen->shown)
            adam(row_length(step), step->rows + at, step->first_moments + at, step->second_moments + at,
                 step->slopes + at, step->rates, step->penalties);
    }
}

static bool descend(Fitter *fitter, Step *step) {
    Job job = {.fitter = fitter, .step = step};
    share_out(fitter->threads, divide_up(fitter->seen_count, GAUSSIANS_PER_TASK), descend_task, &job);
    return true;
}

RunPass *const BUILT(passes)[] = {[FORWARD] = forward, [LOSS] = find_loss, [BACKWARD] = backward, [DESCEND] = descend};
