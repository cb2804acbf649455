/* Blending for training: one Gaussian at a time, so that the backward pass can sum its slopes in registers. */
#pragma once

#define BLOCK_VECTORS 1
#include "grid.h"

/* A block that lets less light through is finished: what lies behind is worth half a grey level. */
#define MIN_LIGHT 0.002f

typedef struct {
    Floats light, guide[2];
    union {
        struct {
            Floats colour[3], reward;
        };
        struct { /* in the backward pass */
            Floats colour_slope[3], still_to_come;
        };
    };
} Block;

typedef struct {
    Block blocks[BLOCK_ROWS][BLOCK_COLUMNS];
    Grid grid;
} Canvas;

static void clear_canvas(Canvas *canvas, Tile tile) {
    open_grid(&canvas->grid, tile);
    for (int row = 0; row * BLOCK_HEIGHT < tile.size[1]; row++)
        for (int column = 0; column * BLOCK_WIDTH < tile.size[0]; column++)
            canvas->blocks[row][column] = (Block){.light = all(1)};
}

static inline Outline outline_of(const Footprint *f) {
    float spread_x = 1 / f->sharpness[0], spread_y = 1 / f->sharpness[1], lean = f->shear * spread_y;
    float budget = f->log2_opacity - LOG2_MIN_ALPHA;
    return (Outline){spread_x, lean * spread_y * sqrtf(budget / (spread_x * spread_x + lean * lean))};
}

/* One Gaussian over one block. `across` and `down` are the two terms that a Footprint squares. */
typedef struct {
    Floats alpha, light, weight, across, down;
} Sample;

typedef void Shade(Block *block, const Sample *sample, void *context);

/* Shades each open block under a footprint, and takes from it the light that the footprint stops. */
static inline __attribute__((always_inline)) void sweep(Canvas *canvas, const Footprint *footprint, Shade *shade,
                                                        void *context) {
    const Footprint f = *footprint;
    const Tile tile = canvas->grid.tile;
    const Outline outline = outline_of(&f);
    Floats pixel_x = pixel_centres(tile, 0), pixel_y = pixel_centres(tile, 1);

    for (int top = f.box.top; top <= f.box.bottom; top += LANES) {
        Ints left, right;
        row_spans(&f, outline, tile, top, &left, &right);
        for (int row = top; row < top + LANES && row <= f.box.bottom; row++) {
            uint64_t open = canvas->grid.open[row];
            Floats dy = pixel_y + (float)(row * BLOCK_HEIGHT) - f.centre[1], down = dy * f.sharpness[1];
            Floats row_peak = f.log2_opacity - down * down, row_centre = f.centre[0] + f.shear * dy;
            for (uint64_t todo = open & columns_between(left[row - top], right[row - top]); todo; todo &= todo - 1) {
                int column = __builtin_ctzll(todo);
                Block *block = &canvas->blocks[row][column];
                Floats across = (pixel_x + (float)(column * BLOCK_WIDTH) - row_centre) * f.sharpness[0];
                Floats log2_alpha = row_peak - across * across;
                Floats alpha = lesser(power_of_two(log2_alpha), all(MAX_ALPHA));
                alpha = where_above(log2_alpha, all(LOG2_MIN_ALPHA), alpha, all(0));
                Floats light = block->light, weight = light * alpha;
                shade(block, &(Sample){alpha, light, weight, across, down}, context);
                block->light = light - weight;
                open ^= (uint64_t)!bits_above(light - weight, all(MIN_LIGHT)) << column;
            }
            canvas->grid.open[row] = open;
        }
    }
}

/* How far a depth is past each pixel's guide, and what it earns by being near: both times the pixel's weight. */
static inline Floats depth_excess(const Block *block, float depth) { return depth * block->guide[1] - block->guide[0]; }
static inline Floats depth_reward(const Block *block, float depth, float reach) {
    return greater(reach * block->guide[0] - magnitude(depth_excess(block, depth)), all(0));
}

typedef struct {
    Floats colour[3];
    float depth, reach;
} Paint;

static inline void add_paint(Block *block, const Sample *sample, void *context) {
    const Paint *paint = context;
    for (int c = 0; c < 3; c++) block->colour[c] += sample->weight * paint->colour[c];
    block->reward += sample->weight * depth_reward(block, paint->depth, paint->reach);
}

static inline void blend(Canvas *canvas, const Footprint *f, float reach) {
    Paint paint = {.depth = f->depth, .reach = reach};
    for (int c = 0; c < 3; c++) paint.colour[c] = greater(all(f->colour[c]), all(0));
    sweep(canvas, f, add_paint, &paint);
}
