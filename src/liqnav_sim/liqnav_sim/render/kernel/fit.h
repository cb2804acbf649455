/* Fitting Gaussians to a photo: the interface that ../../capture/cpu_fitter.py binds.
   A slope is a derivative of the loss. */
#pragma once

#include "kernel.h"

/* A row of ../../capture/gaussians.py. */
typedef struct {
    float mean[3], log_scale[3], quaternion[4], logit_opacity, colour[3], rest[];
} Gaussian;

typedef struct {
    float pull;   /* how hard the pixels tug its centre, counting tugs that cancel */
    float shown;  /* pixels' worth of the pictures that it coloured */
    float sights; /* pictures in which it coloured any */
} Tally;

typedef struct {
    float *rows, *slopes, *first_moments, *second_moments; /* each [count][row] */
    Tally *tallies;
    float *picture, *picture_slopes; /* each [3][height][width] */
    const float *photo;
    const float *guide;  /* [2][height][width]: each pixel's weight, and that over the depth that it should have */
    float *rewards;      /* [height][width] */
    const float *lots; /* [count]: Gaussians whose lot is negative sit this step out */
    const float *rates, *penalties; /* each [row]; a penalty is added to the slope of each Gaussian that shows */
    int32_t count, rest_count;
    Camera camera;
    float view[3][3], eye[3], background[3];
    float depth_reach; /* the share of a guide's depth beyond which it draws nothing */
    float loss;
} Step;

/* Each pass needs the one before it. BACKWARD writes the slopes of only those Gaussians that show. */
typedef enum { FORWARD, LOSS, BACKWARD, DESCEND } Pass;

enum { SEEN, ORDER, SPARE, TILE_STARTS, ENTRIES, SLOTS, SSIM_SLOPES, ROW_LOSSES, FIT_BUFFERS };

typedef struct Fitter Fitter;
typedef bool RunPass(Fitter *fitter, Step *step); /* false means out of memory */
extern RunPass *const passes_baseline[], *const passes_avx2[], *const passes_avx512[];

struct Fitter {
    RunPass *const *passes;
    int threads, seen_count;
    Buffer buffers[FIT_BUFFERS];
    void *canvases[MAX_THREADS];
};

EXPORT Fitter *splat_fitter_new(int threads, int instruction_set_rank);
EXPORT void splat_fitter_free(Fitter *fitter);
EXPORT int splat_fit(Fitter *fitter, Pass pass, Step *step);
