/* Chooses the build of tile.c that this CPU can run, and shares a picture's tiles among threads. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "kernel.h"

typedef struct {
    const char *name;
    DrawTile *draw_tile;
} InstructionSet;

typedef struct {
    Picture picture;
    DrawTile *draw_tile;
    int tile_height, tile_columns, tile_count;
    atomic_int next_tile;
    atomic_bool failed;
} Job;

typedef struct {
    Job *job;
    Scratch scratch;
    pthread_t thread;
} Worker;

struct Renderer {
    DrawTile *draw_tile;
    int thread_count;
    Worker workers[];
};

static InstructionSet supported_set(int rank) {
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2");
    if (avx2 && __builtin_cpu_supports("avx512f") && rank-- == 0) return (InstructionSet){"avx512", draw_tile_avx512};
    if (avx2 && rank-- == 0) return (InstructionSet){"avx2", draw_tile_avx2};
    if (rank == 0) return (InstructionSet){"sse2", draw_tile_baseline};
#else
    if (rank == 0) return (InstructionSet){"neon", draw_tile_baseline};
#endif
    return (InstructionSet){NULL, NULL};
}

const char *splat_instruction_set(int rank) { return supported_set(rank).name; }

Renderer *splat_renderer_new(int threads, int instruction_set_rank) {
    Renderer *renderer = calloc(1, sizeof *renderer + (size_t)threads * sizeof(Worker));
    if (!renderer) return NULL;
    renderer->draw_tile = supported_set(instruction_set_rank).draw_tile;
    renderer->thread_count = threads;
    return renderer;
}

void splat_renderer_free(Renderer *renderer) {
    for (int i = 0; i < renderer->thread_count; i++) {
        Scratch *s = &renderer->workers[i].scratch;
        Buffer buffers[] = {s->chunk_refs, s->chunk_order, s->footprints, s->waiting, s->ready, s->sort_spare};
        for (size_t b = 0; b < sizeof buffers / sizeof *buffers; b++) free(buffers[b].items);
        free(s->canvas);
    }
    free(renderer);
}

static int smaller(int a, int b) { return a < b ? a : b; }
static int divide_up(int a, int b) { return (a + b - 1) / b; }

static void *draw_tiles(void *argument) {
    Worker *worker = argument;
    Job *job = worker->job;
    const int32_t *size = job->picture.camera->size;
    for (int index; (index = job->next_tile++) < job->tile_count;) {
        int x = index % job->tile_columns * TILE_WIDTH, y = index / job->tile_columns * job->tile_height;
        Tile tile = {{x, y}, {smaller(TILE_WIDTH, size[0] - x), smaller(job->tile_height, size[1] - y)}};
        if (!job->draw_tile(&job->picture, tile, &worker->scratch)) job->failed = true;
    }
    return NULL;
}

int splat_render(Renderer *renderer, const Cloud *clouds, int cloud_count, const Camera *camera, uint8_t *rgb,
                 float *depth) {
    Job job = {.picture = {clouds, cloud_count, camera, rgb, depth}, .draw_tile = renderer->draw_tile};
    int rows_per_thread = divide_up(camera->size[1], renderer->thread_count);
    job.tile_height = smaller(TILE_HEIGHT, divide_up(rows_per_thread, TILE_ROW_MULTIPLE) * TILE_ROW_MULTIPLE);
    job.tile_columns = divide_up(camera->size[0], TILE_WIDTH);
    job.tile_count = job.tile_columns * divide_up(camera->size[1], job.tile_height);

    Worker *workers = renderer->workers;
    int wanted = smaller(renderer->thread_count, job.tile_count), started = 1;
    for (int i = 0; i < wanted; i++) workers[i].job = &job;
    /* If a thread cannot start, the others take its tiles. */
    while (started < wanted && !pthread_create(&workers[started].thread, NULL, draw_tiles, &workers[started])) started++;
    draw_tiles(&workers[0]);
    for (int i = 1; i < started; i++) pthread_join(workers[i].thread, NULL);
    return !job.failed;
}
