/* Chooses the build that this CPU can run, and shares a picture's tiles among threads. */
#include <stdatomic.h>
#include <stdlib.h>

#include "fit.h"

typedef struct {
    const char *name;
    DrawTile *draw_tile;
    RunPass *const *passes;
} InstructionSet;

typedef struct {
    Picture picture;
    Renderer *renderer;
    int tile_height, tile_columns;
    atomic_bool failed;
} Job;

struct Renderer {
    DrawTile *draw_tile;
    int thread_count;
    Scratch scratches[];
};

static InstructionSet supported_set(int rank) {
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2");
    if (avx2 && __builtin_cpu_supports("avx512f") && rank-- == 0)
        return (InstructionSet){"avx512", draw_tile_avx512, passes_avx512};
    if (avx2 && rank-- == 0) return (InstructionSet){"avx2", draw_tile_avx2, passes_avx2};
    if (rank == 0) return (InstructionSet){"sse2", draw_tile_baseline, passes_baseline};
#else
    if (rank == 0) return (InstructionSet){"neon", draw_tile_baseline, passes_baseline};
#endif
    return (InstructionSet){0};
}

const char *splat_instruction_set(int rank) { return supported_set(rank).name; }

Renderer *splat_renderer_new(int threads, int instruction_set_rank) {
    Renderer *renderer = calloc(1, sizeof *renderer + (size_t)threads * sizeof(Scratch));
    if (!renderer) return NULL;
    renderer->draw_tile = supported_set(instruction_set_rank).draw_tile;
    renderer->thread_count = threads;
    return renderer;
}

void splat_renderer_free(Renderer *renderer) {
    for (int i = 0; i < renderer->thread_count; i++) {
        Scratch *s = &renderer->scratches[i];
        Buffer buffers[] = {s->chunk_refs, s->chunk_order, s->footprints, s->waiting, s->ready, s->sort_spare};
        for (size_t b = 0; b < sizeof buffers / sizeof *buffers; b++) free(buffers[b].items);
        free(s->canvas);
    }
    free(renderer);
}

static void draw_one_tile(void *context, int index, int worker) {
    Job *job = context;
    const int32_t *size = job->picture.camera->size;
    int x = index % job->tile_columns * TILE_WIDTH, y = index / job->tile_columns * job->tile_height;
    Tile tile = {{x, y}, {smaller(TILE_WIDTH, size[0] - x), smaller(job->tile_height, size[1] - y)}};
    if (!job->renderer->draw_tile(&job->picture, tile, &job->renderer->scratches[worker])) job->failed = true;
}

int splat_render(Renderer *renderer, const Cloud *clouds, int cloud_count, const Camera *camera, uint8_t *rgb,
                 float *depth) {
    Job job = {.picture = {clouds, cloud_count, camera, rgb, depth}, .renderer = renderer};
    int rows_per_thread = divide_up(camera->size[1], renderer->thread_count);
    job.tile_height = smaller(TILE_HEIGHT, divide_up(rows_per_thread, TILE_ROW_MULTIPLE) * TILE_ROW_MULTIPLE);
    job.tile_columns = divide_up(camera->size[0], TILE_WIDTH);
    int tile_count = job.tile_columns * divide_up(camera->size[1], job.tile_height);
    share_out(renderer->thread_count, tile_count, draw_one_tile, &job);
    return !job.failed;
}

Fitter *splat_fitter_new(int threads, int instruction_set_rank) {
    Fitter *fitter = calloc(1, sizeof *fitter);
    if (fitter) *fitter = (Fitter){.passes = supported_set(instruction_set_rank).passes, .threads = threads};
    return fitter;
}

void splat_fitter_free(Fitter *fitter) {
    for (int i = 0; i < FIT_BUFFERS; i++) free(fitter->buffers[i].items);
    for (int i = 0; i < fitter->threads; i++) free(fitter->canvases[i]);
    free(fitter);
}

int splat_fit(Fitter *fitter, Pass pass, Step *step) { return fitter->passes[pass](fitter, step); }
