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
    Picture first;
    Renderer *renderer;
    int tile_height, tile_columns, tile_count;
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
        for (int b = 0; b < SCRATCH_BUFFERS; b++) free(s->buffers[b].items);
        free(s->painter);
    }
    free(renderer);
}

static void draw_one_tile(void *context, int task, int worker) {
    Job *job = context;
    Picture picture = job->first;
    const int32_t *size = picture.camera->size;
    int index = task % job->tile_count;
    size_t earlier = (size_t)(task / job->tile_count), earlier_pixels = earlier * (size_t)(size[0] * size[1]);
    picture.clouds += earlier * (size_t)picture.cloud_count;
    if (picture.rgb) picture.rgb += 3 * earlier_pixels;
    picture.depth += earlier_pixels;
    int x = index % job->tile_columns * TILE_WIDTH, y = index / job->tile_columns * job->tile_height;
    Tile tile = {{x, y}, {smaller(TILE_WIDTH, size[0] - x), smaller(job->tile_height, size[1] - y)}};
    if (!job->renderer->draw_tile(&picture, tile, &job->renderer->scratches[worker])) job->failed = true;
}

int splat_render(Renderer *renderer, int count, const Cloud *clouds, int cloud_count, const Camera *camera,
                 const Rules *rules, uint8_t *rgb, float *depth) {
    Job job = {.first = {clouds, cloud_count, camera, rules, rgb, depth}, .renderer = renderer};
    /* Gaussians on a border are projected twice, so pictures are cut up only as far as the threads need. */
    int rows_per_thread = divide_up(camera->size[1], divide_up(renderer->thread_count, count));
    job.tile_height = smaller(TILE_HEIGHT, divide_up(rows_per_thread, TILE_ROW_MULTIPLE) * TILE_ROW_MULTIPLE);
    job.tile_columns = divide_up(camera->size[0], TILE_WIDTH);
    job.tile_count = job.tile_columns * divide_up(camera->size[1], job.tile_height);
    share_out(renderer->thread_count, count * job.tile_count, draw_one_tile, &job);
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
