/* The backward pass of blending.

   It runs front to back, as drawing does, so it stops at the same place and never divides the light back out.
   A Gaussian's alpha adds its own colour, and dims everything still to come by 1 / (1 - alpha) of itself. */
#pragma once

#include "fit_project.h"

typedef struct {
    Floats sums[SUMS], colour[3];
    float across_to_v[2], down_to_v;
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
    Floats worth = all(0);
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

static inline void unblend(Canvas *canvas, const Footprint *f, float sums[SUMS]) {
    Gathering g = {.across_to_v = {LN_4 * f->sharpness[0], -LN_4 * f->sharpness[0] * f->shear},
                   .down_to_v = LN_4 * f->sharpness[1]};
    for (int c = 0; c < 3; c++) g.colour[c] = greater(all(f->colour[c]), all(0));
    sweep(canvas, f, gather, &g);
    for (int i = 0; i < SUMS; i++) sums[i] = total(g.sums[i]);
}

static inline size_t pixel_at(const Step *step, Tile tile, int channel, int x, int y) {
    const int32_t *size = step->camera.size;
    return ((size_t)channel * (size_t)size[1] + (size_t)(tile.origin[1] + y)) * (size_t)size[0] +
           (size_t)(tile.origin[0] + x);
}

static inline void copy_run(void *to, const void *from, int pixels) {
    if (pixels >= BLOCK_WIDTH) memcpy(to, from, BLOCK_WIDTH * sizeof(float));
    else memcpy(to, from, (size_t)pixels * sizeof(float));
}

static void store_picture(const Canvas *canvas, const Step *step) {
    const Tile tile = canvas->grid.tile;
    for (int y = 0; y < tile.size[1]; y += BLOCK_HEIGHT)
        for (int x = 0; x < tile.size[0]; x += BLOCK_WIDTH)
            for (int c = 0; c < 3; c++) {
                const Block *block = &canvas->blocks[y / BLOCK_HEIGHT][x / BLOCK_WIDTH];
                Floats colour = block->colour[c] + block->light * step->background[c];
                for (int row = 0; row < smaller(BLOCK_HEIGHT, tile.size[1] - y); row++)
                    copy_run(step->picture + pixel_at(step, tile, c, x, y + row), (float *)&colour + row * BLOCK_WIDTH,
                             tile.size[0] - x);
            }
}

static void load_slopes(Canvas *canvas, const Step *step) {
    const Tile tile = canvas->grid.tile;
    for (int y = 0; y < tile.size[1]; y += BLOCK_HEIGHT)
        for (int x = 0; x < tile.size[0]; x += BLOCK_WIDTH)
            for (int c = 0; c < 3; c++) {
                Block *block = &canvas->blocks[y / BLOCK_HEIGHT][x / BLOCK_WIDTH];
                float colour[LANES] = {0}, slope[LANES] = {0};
                for (int row = 0; row < smaller(BLOCK_HEIGHT, tile.size[1] - y); row++) {
                    size_t pixel = pixel_at(step, tile, c, x, y + row);
                    copy_run(colour + row * BLOCK_WIDTH, step->picture + pixel, tile.size[0] - x);
                    copy_run(slope + row * BLOCK_WIDTH, step->picture_slopes + pixel, tile.size[0] - x);
                }
                block->colour_slope[c] = load(slope);
                block->still_to_come += load(slope) * load(colour);
            }
}
