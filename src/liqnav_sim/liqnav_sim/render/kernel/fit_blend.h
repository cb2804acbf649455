/* The backward pass of blending.

   It runs front to back, as drawing does, so it stops at the same place and never divides the light back out.
   A Gaussian's alpha adds its own colour, and dims everything still to come by 1 / (1 - alpha) of itself. */
#pragma once

#include "fit_project.h"

typedef struct {
    Floats sums[SUMS], colour[3];
    float across_to_v[2], down_to_v, depth, reach;
} Gathering;

static inline float total(Floats values) {
#if LANES == 16
    return _mm512_reduce_add_ps(values);
#else
    float sum = 0;
    for (int lane = 0; lane < LANES; lane += 2) sum += values[lane] + values[lane + 1];
    return sum;
#endif
}

static inline void gather(Block *block, const Sample *s, void *context) {
    Gathering *g = context;
    Floats worth = -depth_reward(block, g->depth, g->reach), nearer = s->weight * block->guide[1];
    nearer = where_above(depth_excess(block, g->depth), all(0), nearer, -nearer);
    g->sums[SUM_DEPTH] += kept_where_above(all(0), worth, nearer);
    for (int c = 0; c < 3; c++) {
        worth += block->colour_slope[c] * g->colour[c];
        g->sums[SUM_COLOUR + c] += block->colour_slope[c] * s->weight;
    }
    Floats own = s->weight * worth, rest = block->still_to_come -= own;
    Floats w = where_above(all(MAX_ALPHA), s->alpha, own - rest * s->alpha / (1 - s->alpha), all(0));
    Floats v[2] = {s->across * g->across_to_v[0], s->across * g->across_to_v[1] + s->down * g->down_to_v};
    g->sums[SUM_W] += w;
    g->sums[SUM_WEIGHT] += s->weight;
    for (int axis = 0; axis < 2; axis++) {
        Floats wv = w * v[axis];
        g->sums[SUM_WV + axis] += wv;
        g->sums[SUM_ABS_WV + axis] += (Floats)((Words)wv & 0x7fffffffu);
        g->sums[SUM_WVV + 2 * axis] += wv * v[axis];
    }
    g->sums[SUM_WVV + 1] += w * v[0] * v[1];
}

static inline void unblend(Canvas *canvas, const Footprint *f, float reach, float sums[SUMS]) {
    Gathering g = {.across_to_v = {LN_4 * f->sharpness[0], -LN_4 * f->sharpness[0] * f->shear},
                   .down_to_v = LN_4 * f->sharpness[1], .depth = f->depth, .reach = reach};
    for (int c = 0; c < 3; c++) g.colour[c] = greater(all(f->colour[c]), all(0));
    sweep(canvas, f, gather, &g);
    for (int i = 0; i < SUMS; i++) sums[i] = total(g.sums[i]);
}

/* A block's place in a tile, and how much of it lies inside the picture. */
typedef struct {
    Block *block;
    size_t first, stride;
    int columns, rows;
} Patch;

#define FOR_EACH_PATCH(patch, canvas, step)                                                                        \
    for (int y = 0; y < (canvas)->grid.tile.size[1]; y += BLOCK_HEIGHT)                                            \
        for (int x = 0; x < (canvas)->grid.tile.size[0] && (patch = patch_at(canvas, step, x, y), true);             \
             x += BLOCK_WIDTH)

static inline Patch patch_at(Canvas *canvas, const Step *step, int x, int y) {
    const Tile tile = canvas->grid.tile;
    size_t stride = (size_t)step->camera.size[0];
    return (Patch){&canvas->blocks[y / BLOCK_HEIGHT][x / BLOCK_WIDTH],
                   (size_t)(tile.origin[1] + y) * stride + (size_t)(tile.origin[0] + x), stride, tile.size[0] - x,
                   smaller(BLOCK_HEIGHT, tile.size[1] - y)};
}

static inline size_t plane_at(const Step *step, int plane) {
    return (size_t)plane * (size_t)step->camera.size[0] * (size_t)step->camera.size[1];
}

static inline void copy_run(void *to, const void *from, int pixels) {
    if (pixels >= BLOCK_WIDTH) memcpy(to, from, BLOCK_WIDTH * sizeof(float));
    else memcpy(to, from, (size_t)pixels * sizeof(float));
}

static inline Floats read_patch(Patch patch, const float *plane) {
    float values[LANES] = {0};
    for (int row = 0; row < patch.rows; row++)
        copy_run(values + row * BLOCK_WIDTH, plane + patch.first + (size_t)row * patch.stride, patch.columns);
    return load(values);
}

static inline void write_patch(Patch patch, float *plane, Floats values) {
    for (int row = 0; row < patch.rows; row++)
        copy_run(plane + patch.first + (size_t)row * patch.stride, (float *)&values + row * BLOCK_WIDTH, patch.columns);
}

static void load_guide(Canvas *canvas, const Step *step) {
    Patch patch;
    FOR_EACH_PATCH(patch, canvas, step)
        for (int k = 0; k < 2; k++) patch.block->guide[k] = read_patch(patch, step->guide + plane_at(step, k));
}

static void store_picture(Canvas *canvas, const Step *step) {
    Patch patch;
    FOR_EACH_PATCH(patch, canvas, step) {
        const Block *block = patch.block;
        for (int c = 0; c < 3; c++) {
            Floats colour = block->colour[c] + block->light * step->background[c];
            write_patch(patch, step->picture + plane_at(step, c), colour);
        }
        write_patch(patch, step->rewards, block->reward);
    }
}

static void load_slopes(Canvas *canvas, const Step *step) {
    Patch patch;
    FOR_EACH_PATCH(patch, canvas, step) {
        Block *block = patch.block;
        block->still_to_come = -read_patch(patch, step->rewards);
        for (int c = 0; c < 3; c++) {
            block->colour_slope[c] = read_patch(patch, step->picture_slopes + plane_at(step, c));
            block->still_to_come += block->colour_slope[c] * read_patch(patch, step->picture + plane_at(step, c));
        }
    }
}
