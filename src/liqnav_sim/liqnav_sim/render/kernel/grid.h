/* Which of a tile's blocks of pixels still let light through, and which of them a Gaussian covers.
   The file that includes this says how many vectors, one above the other, make a block. */
#pragma once

#include <math.h>

#include "kernel.h"
#include "lanes.h"

enum { VECTOR_HEIGHT = LANES / BLOCK_WIDTH, BLOCK_HEIGHT = VECTOR_HEIGHT * BLOCK_VECTORS };
enum { BLOCK_COLUMNS = TILE_WIDTH / BLOCK_WIDTH, BLOCK_ROWS = TILE_HEIGHT / BLOCK_HEIGHT, SUMMARY_LEVELS = 8 };

typedef struct {
    uint64_t open[BLOCK_ROWS];                    /* a bit for each block */
    uint64_t summary[SUMMARY_LEVELS][BLOCK_ROWS]; /* [k][row]: `open` ORed over 2^k rows, as of the last summarise() */
    Tile tile;
} Grid;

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

static void summarise(Grid *grid) {
    memcpy(grid->summary[0], grid->open, sizeof grid->open);
    for (int level = 1; level < SUMMARY_LEVELS; level++) {
        const uint64_t *finer = grid->summary[level - 1];
        for (int row = 0; row + (1 << level) <= BLOCK_ROWS; row++)
            grid->summary[level][row] = finer[row] | finer[row + (1 << level) / 2];
    }
}

/* Two overlapping runs cover any range of rows. A loop over rows would mispredict for nearly every Gaussian. */
static inline bool is_hidden(const Grid *grid, Box box) {
    int level = 31 - __builtin_clz((unsigned)(box.bottom - box.top + 1));
    uint64_t open = grid->summary[level][box.top] | grid->summary[level][box.bottom + 1 - (1 << level)];
    return !(open & columns_between(box.left, box.right));
}

/* The same for a box in each lane: a bit for each that is not hidden. */
static inline unsigned open_lanes(const Grid *grid, const Ints first[2], const Ints last[2]) {
    Ints exponent = (Ints)__builtin_convertvector(last[1] - first[1] + 1, Floats) & 0x7f800000;
    Ints level_start = ((exponent >> 23) - 127) * BLOCK_ROWS;
    Ints parts[] = {level_start + first[1], level_start + last[1] + 1 - truncated((Floats)exponent), first[0],
                    63 - (last[0] - first[0])};
    uint32_t of[4][LANES];
    memcpy(of, parts, sizeof of);
    __asm__("" : "+m"(of)); /* from memory, a lane costs a fraction of what it does from a register */
    const uint64_t *runs = (const uint64_t *)grid->summary;
    unsigned open = 0;
    for (int i = LANES - 1; i >= 0; i--)
        open = 2 * open + !!((runs[of[0][i]] | runs[of[1][i]]) >> of[2][i] << of[3][i]);
    return open;
}

/* The block that holds a position along one axis, kept inside the tile. */
static inline Ints block_at(Floats position, Tile tile, int axis) {
    float per_pixel = axis ? 1.0f / BLOCK_HEIGHT : 1.0f / BLOCK_WIDTH;
    return truncated(clamped(position - (float)tile.origin[axis], 0, (float)tile.size[axis] - 1) * per_pixel);
}

static void open_grid(Grid *grid, Tile tile) {
    grid->tile = tile;
    memset(grid->open, 0, sizeof grid->open);
    for (int row = 0; row * BLOCK_HEIGHT < tile.size[1]; row++)
        grid->open[row] = columns_between(0, divide_up(tile.size[0], BLOCK_WIDTH) - 1);
    summarise(grid);
}

/* What follows from a footprint about its ellipse of visible alpha. */
typedef struct {
    float spread_x, dy_of_rightmost;
} Outline;

/* Of the vector at the tile's origin. */
static inline Floats pixel_centres(Tile tile, int axis) {
    Floats row = __builtin_convertvector(truncated(lane_numbers() / (float)BLOCK_WIDTH), Floats);
    return (axis ? row : lane_numbers() - row * (float)BLOCK_WIDTH) + ((float)tile.origin[axis] + 0.5f);
}

/* For LANES rows of blocks from `top`, the first and last column that the ellipse touches. */
static inline void row_spans(const Footprint *f, Outline outline, Tile tile, int top, Ints *left, Ints *right) {
    float budget = f->log2_opacity - LOG2_MIN_ALPHA;
    Floats first_dy = (lane_numbers() + (float)top) * (float)BLOCK_HEIGHT + ((float)tile.origin[1] + 0.5f);
    first_dy -= f->centre[1];
    Floats edge[2];
    for (int side = 0; side < 2; side++) {
        float sign = side ? 1.0f : -1.0f;
        Floats dy =
            lesser(greater(all(sign * outline.dy_of_rightmost), first_dy), first_dy + (float)(BLOCK_HEIGHT - 1));
        Floats down = dy * f->sharpness[1];
        Floats half_width = outline.spread_x * root(greater(budget - down * down, all(0)));
        edge[side] = f->centre[0] + f->shear * dy + sign * (half_width - 0.49f); /* pixels count at their centres */
    }
    *left = block_at(edge[0], tile, 0);
    *right = block_at(edge[1], tile, 0);
}
