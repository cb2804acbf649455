/* A tile's pixels, in blocks of one vector each, and the blending of Gaussians into them. */
#pragma once

#include <math.h>

#include "kernel.h"
#include "lanes.h"

#define LN_4 1.38629436f /* exp(-d^2 / 2) = 2^(-d^2 / ln 4) */

enum { BLOCK_HEIGHT = LANES / BLOCK_WIDTH, BLOCK_COLUMNS = TILE_WIDTH / BLOCK_WIDTH };
enum { BLOCK_ROWS = TILE_HEIGHT / BLOCK_HEIGHT, SUMMARY_LEVELS = 8 };

typedef union {
    struct {
        Floats light, colour[3], depth;
    };
    struct { /* the backward pass keeps the light, and has its own use for the rest */
        Floats same_light, colour_slope[3], still_to_come;
    };
} Block;

typedef struct {
    Block blocks[BLOCK_ROWS][BLOCK_COLUMNS];
    uint64_t open[BLOCK_ROWS];                    /* a bit for each block that still lets light through */
    uint64_t summary[SUMMARY_LEVELS][BLOCK_ROWS]; /* [k][row]: `open` ORed over 2^k rows, as of the last summarise() */
    Tile tile;
} Canvas;

/* Inclusive ranges of blocks. */
typedef struct {
    uint8_t left, right, top, bottom;
} Box;

/* A projected Gaussian. At (dx, dy) from its centre,
   log2(alpha) = log2_opacity - (sharpness[0] * (dx - shear * dy))^2 - (sharpness[1] * dy)^2.
   Unlike an inverted covariance, this form keeps its precision for long thin Gaussians. */
typedef struct {
    float centre[2], sharpness[2], shear, log2_opacity, colour[3], depth;
    Box box;
} Footprint;

static inline uint64_t columns_between(int left, int right) { return (~0ull << left) & (~0ull >> (63 - right)); }

static void summarise(Canvas *canvas) {
    memcpy(canvas->summary[0], canvas->open, sizeof canvas->open);
    for (int level = 1; level < SUMMARY_LEVELS; level++) {
        const uint64_t *finer = canvas->summary[level - 1];
        for (int row = 0; row + (1 << level) <= BLOCK_ROWS; row++)
            canvas->summary[level][row] = finer[row] | finer[row + (1 << level) / 2];
    }
}

/* Two overlapping runs cover any range of rows. A loop over rows would mispredict for nearly every Gaussian. */
static inline bool is_hidden(const Canvas *canvas, Box box) {
    int level = 31 - __builtin_clz((unsigned)(box.bottom - box.top + 1));
    uint64_t open = canvas->summary[level][box.top] | canvas->summary[level][box.bottom + 1 - (1 << level)];
    return !(open & columns_between(box.left, box.right));
}

/* The block that holds a position along one axis, kept inside the tile. */
static inline Ints block_at(Floats position, Tile tile, int axis) {
    float per_pixel = axis ? 1.0f / BLOCK_HEIGHT : 1.0f / BLOCK_WIDTH;
    return truncated(clamped(position - (float)tile.origin[axis], 0, (float)tile.size[axis] - 1) * per_pixel);
}

static void clear_canvas(Canvas *canvas, Tile tile) {
    int columns = (tile.size[0] + BLOCK_WIDTH - 1) / BLOCK_WIDTH;
    canvas->tile = tile;
    memset(canvas->open, 0, sizeof canvas->open);
    for (int row = 0; row * BLOCK_HEIGHT < tile.size[1]; row++) {
        canvas->open[row] = columns_between(0, columns - 1);
        for (int column = 0; column < columns; column++) canvas->blocks[row][column] = (Block){.light = all(1)};
    }
    summarise(canvas);
}

/* For LANES rows of blocks from `top`, the first and last column that the ellipse of visible alpha touches. */
static inline void row_spans(const Footprint *f, Tile tile, int top, Ints *left, Ints *right) {
    float budget = f->log2_opacity - LOG2_MIN_ALPHA;
    float spread_x = 1 / f->sharpness[0], spread_y = 1 / f->sharpness[1], lean = f->shear * spread_y;
    float dy_of_rightmost = lean * spread_y * sqrtf(budget / (spread_x * spread_x + lean * lean));
    Floats first_dy = (lane_numbers() + (float)top) * (float)BLOCK_HEIGHT + ((float)tile.origin[1] + 0.5f);
    first_dy -= f->centre[1];
    Floats edge[2];
    for (int side = 0; side < 2; side++) {
        float sign = side ? 1.0f : -1.0f;
        Floats dy = lesser(greater(all(sign * dy_of_rightmost), first_dy), first_dy + (float)(BLOCK_HEIGHT - 1));
        Floats down = dy * f->sharpness[1];
        Floats half_width = spread_x * root(greater(budget - down * down, all(0)));
        edge[side] = f->centre[0] + f->shear * dy + sign * (half_width - 0.49f); /* pixels count at their centres */
    }
    *left = block_at(edge[0], tile, 0);
    *right = block_at(edge[1], tile, 0);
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
    const Tile tile = canvas->tile;
    Floats lane_row = __builtin_convertvector(truncated(lane_numbers() / (float)BLOCK_WIDTH), Floats);
    Floats pixel_x = lane_numbers() - lane_row * (float)BLOCK_WIDTH + ((float)tile.origin[0] + 0.5f);
    Floats pixel_y = lane_row + ((float)tile.origin[1] + 0.5f);

    for (int top = f.box.top; top <= f.box.bottom; top += LANES) {
        Ints left, right;
        row_spans(&f, tile, top, &left, &right);
        for (int row = top; row < top + LANES && row <= f.box.bottom; row++) {
            uint64_t open = canvas->open[row];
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
            canvas->open[row] = open;
        }
    }
}

typedef struct {
    Floats colour[3], depth;
} Paint;

static inline void add_paint(Block *block, const Sample *sample, void *context) {
    const Paint *paint = context;
    for (int c = 0; c < 3; c++) block->colour[c] += sample->weight * paint->colour[c];
    block->depth = where_above(sample->light, all(0.5f), paint->depth, block->depth);
}

static inline void blend(Canvas *canvas, const Footprint *f) {
    Paint paint = {.depth = all(f->depth)};
    for (int c = 0; c < 3; c++) paint.colour[c] = greater(all(f->colour[c]), all(0));
    sweep(canvas, f, add_paint, &paint);
}

static inline void copy_to_picture(const Canvas *canvas, const Picture *picture) {
    const Tile tile = canvas->tile;
    for (int y = 0; y < tile.size[1]; y += BLOCK_HEIGHT) {
        for (int x = 0; x < tile.size[0]; x += BLOCK_WIDTH) {
            const Block *block = &canvas->blocks[y / BLOCK_HEIGHT][x / BLOCK_WIDTH];
            Floats depth = where_above(block->light, all(0.5f), all(INFINITY), block->depth);
            Ints level[3];
            for (int c = 0; c < 3; c++) level[c] = truncated(clamped(block->colour[c], 0, 1) * 255.0f + 0.5f);
            for (int lane = 0; lane < LANES; lane++) {
                int column = x + lane % BLOCK_WIDTH, row = y + lane / BLOCK_WIDTH;
                if (column >= tile.size[0] || row >= tile.size[1]) continue;
                int pixel = (tile.origin[1] + row) * picture->camera->size[0] + tile.origin[0] + column;
                for (int c = 0; c < 3; c++) picture->rgb[3 * pixel + c] = (uint8_t)level[c][lane];
                picture->depth[pixel] = depth[lane];
            }
        }
    }
}
