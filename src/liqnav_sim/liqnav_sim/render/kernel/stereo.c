/* PatchMatch stereo (Bleyer, Rhemann and Rother, 2011): each cell of a picture looks for the slanted plane under which
   other pictures show the same patch, and offers its best to its neighbours. ../../capture/stereo.py binds this. */
#include <math.h>

#include "kernel.h"
#include "lanes.h"

_Static_assert(LANES == 4, "this is built once, for the baseline instruction set");

enum { RINGS = 2, SAMPLES = (2 * RINGS + 1) * (2 * RINGS + 1) - 1, VECTORS = SAMPLES / LANES, APART = 2, FAR = 3 };

#define NOISE_VARIANCE 0.5f /* grey levels squared; plainer patches match nothing */
#define EDGE 25.0f          /* grey levels; a sample this unlike the middle may be of something else */
#define WORST 0.6f          /* a partner that cannot see the patch costs no more than this */
#define SMOOTHNESS 0.03f    /* for each neighbour that lies off the plane */
#define OFF_PLANE 0.03f     /* of the nearness */
#define LEAP 1.0f           /* octaves */
#define STEEPEST 0.04f      /* of the nearness, for each pixel */

/* Nearness is one over depth, which is linear across a plane's picture. */
typedef struct {
    float nearness, slope[2];
} Plane;

typedef struct {
    const float *grey;
    int32_t size[2];
    float warp[3][4]; /* from the own picture's x, y, 1 and nearness to homogeneous indices */
} Photo;

typedef struct {
    Floats offset[2][VECTORS], weight[VECTORS], contrast[VECTORS]; /* the contrast is weighted, and scaled to correlate */
    float centre[2];
    const Photo *partners;
    int partner_count, cell;
    const Plane *neighbours[4];
} Patch;

static inline float total(Floats values) {
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += values[lane];
    return sum;
}

static inline Floats sampled(const Photo *picture, Floats x, Floats y) {
    int width = picture->size[0];
    x = clamped(x, 0, (float)width - 1.01f), y = clamped(y, 0, (float)picture->size[1] - 1.01f);
    Ints column = truncated(x), row = truncated(y);
    Floats corners[4], right = x - __builtin_convertvector(column, Floats);
    const float *at[LANES];
    for (int lane = 0; lane < LANES; lane++) at[lane] = picture->grey + row[lane] * width + column[lane];
    for (int k = 0; k < 4; k++) {
        int step = k / 2 * width + k % 2;
        corners[k] = (Floats){at[0][step], at[1][step], at[2][step], at[3][step]};
    }
    Floats top = corners[0] + right * (corners[1] - corners[0]), low = corners[2] + right * (corners[3] - corners[2]);
    return top + (y - __builtin_convertvector(row, Floats)) * (low - top);
}

static void read_patch(Patch *patch, const Photo *own) {
    Floats middle = sampled(own, all(patch->centre[0]), all(patch->centre[1])), weights = all(0), sum = all(0);
    for (int g = 0; g < VECTORS; g++) {
        patch->contrast[g] = sampled(own, patch->centre[0] + patch->offset[0][g], patch->centre[1] + patch->offset[1][g]);
        Floats unlike = (patch->contrast[g] - middle) / EDGE;
        weights += patch->weight[g] = 1 / (1 + unlike * unlike);
        sum += patch->weight[g] * patch->contrast[g];
    }
    float mean = total(sum) / total(weights), variance = NOISE_VARIANCE;
    for (int g = 0; g < VECTORS; g++) {
        patch->weight[g] /= total(weights), patch->contrast[g] -= mean;
        variance += total(patch->weight[g] * patch->contrast[g] * patch->contrast[g]);
    }
    for (int g = 0; g < VECTORS; g++) patch->contrast[g] *= patch->weight[g] / sqrtf(variance);
}

/* One less the correlation. */
static inline float mismatch(const Patch *patch, const Photo *other, Plane plane) {
    float at[3], per[2][3];
    for (int k = 0; k < 3; k++) {
        const float *row = other->warp[k];
        at[k] = row[0] * patch->centre[0] + row[1] * patch->centre[1] + row[2] + row[3] * plane.nearness;
        for (int axis = 0; axis < 2; axis++) per[axis][k] = row[axis] + row[3] * plane.slope[axis];
    }
    for (int axis = 0; axis < 2; axis++)
        if (!(at[axis] > 0 && at[axis] < at[2] * (float)other->size[axis])) return WORST;
    Floats sum = all(0), squares = all(0), products = all(0);
    for (int g = 0; g < VECTORS; g++) {
        Floats place[3];
        for (int k = 0; k < 3; k++) place[k] = at[k] + per[0][k] * patch->offset[0][g] + per[1][k] * patch->offset[1][g];
        Floats per_depth = 1 / place[2], grey = sampled(other, place[0] * per_depth, place[1] * per_depth) - 128;
        sum += patch->weight[g] * grey, squares += patch->weight[g] * grey * grey, products += patch->contrast[g] * grey;
    }
    float cost = 1 - total(products) / sqrtf(total(squares) - total(sum) * total(sum) + NOISE_VARIANCE);
    return cost < WORST ? cost : WORST;
}

static inline Plane shifted(Plane plane, int pixels, const int step[2]) {
    plane.nearness += (float)pixels * (plane.slope[0] * (float)step[0] + plane.slope[1] * (float)step[1]);
    return plane;
}

static const int STEPS[4][2] = {{-1, 0}, {0, -1}, {1, 0}, {0, 1}};

static float roughness(const Patch *patch, Plane plane) {
    float cost = 0;
    for (int k = 0; k < 4; k++) {
        if (!patch->neighbours[k]) continue;
        float gap = fabsf(patch->neighbours[k]->nearness - shifted(plane, patch->cell, STEPS[k]).nearness);
        cost += gap < OFF_PLANE * plane.nearness ? gap / (OFF_PLANE * plane.nearness) : 1;
    }
    return SMOOTHNESS * (float)patch->partner_count * cost;
}

typedef struct {
    Plane plane;
    float cost, mismatch;
} Best;

static void consider(const Patch *patch, Plane plane, const float range[2], Best *best) {
    if (!(plane.nearness >= range[0] && plane.nearness <= range[1])) return;
    if (!(fabsf(plane.slope[0]) + fabsf(plane.slope[1]) < STEEPEST * plane.nearness)) return;
    float rough = roughness(patch, plane), sum = 0;
    for (int i = 0; i < patch->partner_count && rough + sum < best->cost; i++)
        sum += mismatch(patch, &patch->partners[i], plane);
    if (rough + sum < best->cost) *best = (Best){plane, rough + sum, sum};
}

/* In -1..1. */
static inline float draw(uint32_t *state) { return (float)(int32_t)(*state = *state * 1664525u + 1013904223u) / 0x1p31f; }

/* Sweeps to and fro. `pictures` begins with the own one, and `planes` and `matches` have a cell for each square of
   `width` of its pixels. A match is about the number of partners that agree. In each sweep a cell tries `leaps` far-off
   nearnesses, and varies its own by the share `stride`. */
EXPORT void splat_stereo(const Photo *pictures, int count, const float range[2], int width, int sweeps, int leaps,
                         float stride, Plane *planes, float *matches) {
    int columns = pictures->size[0] / width, rows = pictures->size[1] / width, side = 2 * RINGS + 1;
    Patch patch = {.partners = pictures + 1, .partner_count = count - 1, .cell = width};
    for (int i = 0; i < SAMPLES; i++) {
        int place = i + (i >= SAMPLES / 2);
        patch.offset[0][i / LANES][i % LANES] = (float)(APART * (place % side - RINGS));
        patch.offset[1][i / LANES][i % LANES] = (float)(APART * (place / side - RINGS));
    }
    uint32_t state = 1;
    for (int sweep = 0; sweep < sweeps; sweep++, stride *= 0.6f)
        for (int i = 0; i < rows * columns; i++) {
            int cell = sweep % 2 ? rows * columns - 1 - i : i, x = cell % columns, y = cell / columns;
            patch.centre[0] = (float)width * ((float)x + 0.5f) - 0.5f;
            patch.centre[1] = (float)width * ((float)y + 0.5f) - 0.5f;
            read_patch(&patch, pictures);
            const Plane *far[4];
            for (int k = 0; k < 4; k++) {
                int room = (int[]){x, y, columns - 1 - x, rows - 1 - y}[k], step = STEPS[k][0] + STEPS[k][1] * columns;
                patch.neighbours[k] = room ? &planes[cell + step] : NULL;
                far[k] = &planes[cell + smaller(room, FAR) * step];
            }
            Best best = {planes[cell], INFINITY, WORST * (float)patch.partner_count};
            consider(&patch, planes[cell], range, &best);
            for (int k = sweep % 2 * 2; k < sweep % 2 * 2 + 2; k++)
                if (patch.neighbours[k])
                    consider(&patch, shifted(*patch.neighbours[k], -width, STEPS[k]), range, &best);
            /* Depths further off give a better slope than a small patch does. */
            Plane plane = best.plane;
            for (int axis = 0; axis < 2; axis++)
                plane.slope[axis] = (far[axis + 2]->nearness - far[axis]->nearness) / (float)(2 * FAR * width);
            consider(&patch, plane, range, &best);
            for (int leap = 0; leap < leaps; leap++)
                consider(&patch, (Plane){best.plane.nearness * exp2f(LEAP * draw(&state)), {0, 0}}, range, &best);
            for (float share = stride; share > 0.03f * stride; share *= 0.2f) {
                plane = best.plane;
                plane.nearness *= 1 + share * draw(&state);
                for (int axis = 0; axis < 2; axis++) plane.slope[axis] += 0.04f * share * plane.nearness * draw(&state);
                consider(&patch, plane, range, &best);
            }
            planes[cell] = best.plane;
            matches[cell] = (float)patch.partner_count - best.mismatch / WORST;
        }
}
