/* Blends sorted Gaussians into a tile, and copies the tile to the picture.

   A Gaussian covers about six blocks, so loops over its rows and columns would spend most of their time on
   mispredicted branches. Instead, Gaussians become a flat list of spans, spans become a flat list of dabs, and one
   loop paints the dabs. */
#pragma once

#include "kernel.h"
#include "shorts.h"
#define BLOCK_VECTORS (SHORT_LANES / LANES)
#include "grid.h"

/* With level = TOP_LEVEL + LEVELS_PER_OCTAVE * log2(alpha), alpha is (level^2 + LEVEL_OFFSET)^32 to within 0.002. */
#define TOP_LEVEL 23807.84f
#define LEVELS_PER_OCTAVE 487.94f
#define LEVEL_OFFSET 15470
#define HALF_LIGHT 0x4000
#define WHITE 4096.0f /* a Gaussian may be eight times as bright */

static inline float level_of(float log2_alpha) { return TOP_LEVEL + LEVELS_PER_OCTAVE * log2_alpha; }

/* A projected Gaussian. At the pixel (x, y) its level is
   peak - (across[0] * x + across[1] * y + across[2])^2 - (down[0] * y + down[1])^2. */
typedef struct {
    float across[3], down[2], peak;
    uint32_t colour[3];    /* each twice */
    float depth, budget;   /* by which its peak is above the least level that shows */
    float x, dy_of_origin; /* from the tile's edge to its centre, and from there to the tile's first row */
    float spread_x, dy_of_rightmost;
    Box box;
} Brush;

/* A span is a run of blocks in one row, under one brush. A dab is one block of it, and has the same fields.
   From the low bit: the further columns, the first column, the row, and the brush's place in `brushes`. */
enum { COLUMN_SHIFT = 6, ROW_SHIFT = 12, BRUSH_SHIFT = 20, COLUMN_MASK = 63, ROW_MASK = 255, BLOCK_MASK = 16383 };

/* Dabs are painted soon after they are listed, so that few land on blocks that have closed since. */
enum { BRUSHES_AT_ONCE = 128, SPANS_AT_ONCE = 1024, DABS_AT_ONCE = 128 };

typedef uint32_t EightWords __attribute__((vector_size(32)));

typedef struct {
    Shorts light, colour[3];
} Block;

typedef struct {
    Block blocks[BLOCK_ROWS * BLOCK_COLUMNS] __attribute__((aligned(CACHE_LINE)));
    Shorts depths[BLOCK_ROWS * BLOCK_COLUMNS][2]; /* the two halves of a float */
    Floats x_of_column[BLOCK_COLUMNS], y_of_row[BLOCK_ROWS];
    Shorts in_block[2]; /* each lane's column and row */
    Grid grid;
    float least_level;
    int16_t least_light; /* a pixel with no more is finished */
    bool wants_colour;
    EightWords set_bits[256]; /* the places of each byte's ones */
    uint8_t bit_counts[256];
    Brush brushes[BRUSHES_AT_ONCE] __attribute__((aligned(CACHE_LINE)));
    Shorts alphas[DABS_AT_ONCE + BLOCK_COLUMNS + 4];
    uint32_t spans[SPANS_AT_ONCE + BLOCK_ROWS + LANES], dabs[DABS_AT_ONCE + BLOCK_COLUMNS + 8];
} Painter;

static void prepare_painter(Painter *painter) {
    for (int lane = 0; lane < SHORT_LANES; lane++)
        painter->in_block[0][lane] = (int16_t)(lane % BLOCK_WIDTH),
        painter->in_block[1][lane] = (int16_t)(lane / BLOCK_WIDTH);
    for (int byte = 0; byte < 256; byte++) {
        uint8_t count = 0;
        for (uint32_t bit = 0; bit < 8; bit++)
            painter->set_bits[byte][count] = bit << COLUMN_SHIFT, count += byte >> bit & 1;
        painter->bit_counts[byte] = count;
    }
}

static void begin_painting(Painter *painter, Tile tile, const Rules *rules, bool wants_colour) {
    open_grid(&painter->grid, tile);
    painter->wants_colour = wants_colour, painter->least_level = level_of(rules->log2_min_alpha);
    painter->least_light = wants_colour ? (int16_t)(ONE * rules->min_light) : HALF_LIGHT - 1;
    Floats rows = __builtin_convertvector(truncated(lane_numbers() / (float)BLOCK_WIDTH), Floats);
    for (int i = 0; i < BLOCK_COLUMNS; i++) painter->x_of_column[i] = pixel_centres(tile, 0) + (float)(i * BLOCK_WIDTH);
    for (int row = 0; row * BLOCK_HEIGHT < tile.size[1]; row++) {
        /* Each further vector is one row lower, which is the order of narrowed(). */
        painter->y_of_row[row] = rows * BLOCK_VECTORS + ((float)(tile.origin[1] + row * BLOCK_HEIGHT) + 0.5f);
        for (int block = row * BLOCK_COLUMNS; block < row * BLOCK_COLUMNS + divide_up(tile.size[0], BLOCK_WIDTH);
             block++) {
            painter->blocks[block] = (Block){.light = all_shorts(INT16_MAX)};
            painter->depths[block][0] = all_shorts(0), painter->depths[block][1] = all_shorts(0x7f80); /* infinity */
        }
    }
}

/* The left half of a vector finds where the ellipse begins in each of some rows of blocks, and the right half where it
 * ends. */
enum { ROWS_AT_ONCE = LANES / 2 };
typedef int32_t HalfInts __attribute__((vector_size(4 * ROWS_AT_ONCE)));

static inline int list_spans(const Brush *brush, int place, uint32_t *spans) {
    const Floats side = where_above(lane_numbers(), all(ROWS_AT_ONCE - 1), all(1), all(-1));
    const Floats rows = lane_numbers() - greater(side, all(0)) * ROWS_AT_ONCE;
    const int top = brush->box.top, count = brush->box.bottom - top + 1;
    int done = 0;
    do {
        Floats first_dy = (rows + (float)(top + done)) * BLOCK_HEIGHT + brush->dy_of_origin;
        Floats dy = lesser(greater(side * brush->dy_of_rightmost, first_dy), first_dy + (BLOCK_HEIGHT - 1));
        Floats down = dy * brush->down[0], half_width = root(greater(brush->budget - down * down, all(0)));
        /* Pixels count at their centres. */
        Floats x = brush->x - side * 0.49f + (side * half_width - dy * brush->across[1]) * brush->spread_x;
        Ints columns = truncated(clamped(x, 0, TILE_WIDTH - 1)) >> 2;
        HalfInts ends[2], row;
        Ints numbers = truncated(rows);
        memcpy(ends, &columns, sizeof ends), memcpy(&row, &numbers, sizeof row);
        HalfInts width = ends[1] - ends[0];
        HalfInts packed = (width & (width > 0)) + (ends[0] << COLUMN_SHIFT) + (row << ROW_SHIFT) +
                          (((top + done) << ROW_SHIFT) + (place << BRUSH_SHIFT));
        memcpy(spans + done, &packed, sizeof packed);
    } while ((done += ROWS_AT_ONCE) < count);
    return count;
}

static inline int list_dabs(const Painter *painter, uint32_t span, uint32_t *dabs) {
    uint64_t open = painter->grid.open[span >> ROW_SHIFT & ROW_MASK] >> (span >> COLUMN_SHIFT & COLUMN_MASK);
    open &= (2ull << (span & COLUMN_MASK)) - 1;
    int count = 0;
    do {
        EightWords eight = span + painter->set_bits[open & 255];
        memcpy(dabs + count, &eight, sizeof eight);
        count += painter->bit_counts[open & 255];
        span += 8 << COLUMN_SHIFT;
    } while (open >>= 8);
    return count;
}

/* Three short loops, since a CPU overlaps their turns far better than those of one long one. */
static void find_alphas(Painter *painter, int count) {
    const Shorts least_level = all_shorts((int16_t)painter->least_level);
    for (int i = 0; i < count; i++) {
        size_t dab = painter->dabs[i], column = dab >> COLUMN_SHIFT & COLUMN_MASK, row = dab >> ROW_SHIFT & ROW_MASK;
        const Brush *brush = &painter->brushes[dab >> BRUSH_SHIFT];
        Floats y = painter->y_of_row[row], down = y * brush->down[0] + brush->down[1], parts[BLOCK_VECTORS];
        Floats across = y * brush->across[1] + (painter->x_of_column[column] * brush->across[0] + brush->across[2]);
        for (int v = 0; v < BLOCK_VECTORS; v++, across += brush->across[1], down += brush->down[0])
            parts[v] = brush->peak - down * down - across * across;
        painter->alphas[i] = narrowed(parts);
    }
    for (int first = 0; first < count; first += 4) {
        Shorts *levels = painter->alphas + first, alpha[4];
        for (int i = 0; i < 4; i++) alpha[i] = saturated_sum(scaled(levels[i], levels[i]), all_shorts(LEVEL_OFFSET));
        for (int squaring = 0; squaring < 5; squaring++)
            for (int i = 0; i < 4; i++) alpha[i] = scaled(alpha[i], alpha[i]);
        for (int i = 0; i < 4; i++) levels[i] = alpha[i] & (levels[i] > least_level);
    }
}

/* The Gaussian that finishes a pixel takes all its remaining light, which errs less than leaving that black. */
static inline __attribute__((always_inline)) void blend(Painter *painter, int count, const bool wants_colour) {
    const Shorts least_light = all_shorts(painter->least_light);
    size_t halvings = 0;
    for (int i = 0; i < count; i++) {
        size_t dab = painter->dabs[i];
        const Brush *brush = &painter->brushes[dab >> BRUSH_SHIFT];
        Block *block = &painter->blocks[dab >> COLUMN_SHIFT & BLOCK_MASK];
        Shorts before = block->light, after = before - scaled(before, painter->alphas[i]), is_lit = after > least_light;
        block->light = after &= is_lit;
        for (int c = 0; c < 3 * wants_colour; c++)
            block->colour[c] = saturated_sum(block->colour[c], scaled(before - after, all_pairs(brush->colour[c])));
        /* Few dabs take a pixel's light below a half. Those are listed over the dabs and alphas that are done with. */
        Shorts halved = (before ^ after) >= HALF_LIGHT;
        painter->alphas[halvings] = halved, painter->dabs[halvings] = (uint32_t)dab, halvings += any(halved);
        if (__builtin_expect(!any(is_lit), 0))
            painter->grid.open[dab >> ROW_SHIFT & ROW_MASK] &= ~(1ull << (dab >> COLUMN_SHIFT & COLUMN_MASK));
    }
    for (size_t i = 0; i < halvings; i++) {
        Shorts *depth = painter->depths[painter->dabs[i] >> COLUMN_SHIFT & BLOCK_MASK];
        int16_t halves[2];
        memcpy(halves, &painter->brushes[painter->dabs[i] >> BRUSH_SHIFT].depth, sizeof halves);
        for (int half = 0; half < 2; half++)
            depth[half] = (painter->alphas[i] & halves[half]) | (~painter->alphas[i] & depth[half]);
    }
}

static void paint_spans(Painter *painter, int count) {
    for (int next = 0; next < count;) {
        int dabs = 0;
        while (next < count && dabs < DABS_AT_ONCE)
            dabs += list_dabs(painter, painter->spans[next++], painter->dabs + dabs);
        find_alphas(painter, dabs);
        painter->wants_colour ? blend(painter, dabs, true) : blend(painter, dabs, false);
    }
}

static void paint(Painter *painter, const Brush *brushes, const DepthKey *order, size_t count) {
    for (size_t next = 0; next < count;) {
        int spans = 0;
        for (int place = 0; place < BRUSHES_AT_ONCE && next < count && spans < SPANS_AT_ONCE; place++) {
            const Brush *brush = &brushes[(uint32_t)order[next++]];
            __builtin_prefetch(&brushes[(uint32_t)order[next + 8 < count ? next + 8 : 0]]);
            painter->brushes[place] = *brush;
            spans += list_spans(brush, place, painter->spans + spans);
        }
        paint_spans(painter, spans);
    }
    summarise(&painter->grid);
}

typedef uint32_t BlockWords __attribute__((vector_size(4 * SHORT_LANES)));

/* Puts low and high halves together, into the rows of a strip that is one block high. */
static inline void put_block(uint32_t strip[BLOCK_HEIGHT][TILE_WIDTH], int x, Shorts low, Shorts high) {
    BlockWords words = __builtin_convertvector((UnsignedShorts)low, BlockWords) |
                       __builtin_convertvector((UnsignedShorts)high, BlockWords) << 16;
    for (int row = 0; row < BLOCK_HEIGHT; row++)
        memcpy(&strip[row][x], (uint32_t *)&words + row * BLOCK_WIDTH, sizeof(uint32_t[BLOCK_WIDTH]));
}

static void copy_to_picture(const Painter *painter, const Picture *picture) {
    const Tile tile = painter->grid.tile;
    for (int y = 0; y < tile.size[1]; y += BLOCK_HEIGHT) {
        uint32_t colours[BLOCK_HEIGHT][TILE_WIDTH], depths[BLOCK_HEIGHT][TILE_WIDTH];
        for (int x = 0; x < tile.size[0]; x += BLOCK_WIDTH) {
            const int number = y / BLOCK_HEIGHT * BLOCK_COLUMNS + x / BLOCK_WIDTH;
            const Block *block = &painter->blocks[number];
            Shorts rgb[3];
            put_block(depths, x, painter->depths[number][0], painter->depths[number][1]);
            for (int c = 0; c < 3; c++) {
                rgb[c] = scaled(block->colour[c], all_shorts((int16_t)(255 * ONE / WHITE)));
                rgb[c] = (rgb[c] | (rgb[c] > 255)) & 255;
            }
            put_block(colours, x, rgb[0] | (Shorts)((UnsignedShorts)rgb[1] << 8), rgb[2]);
        }
        for (int row = 0; row < smaller(BLOCK_HEIGHT, tile.size[1] - y); row++) {
            int first = (tile.origin[1] + y + row) * picture->camera->size[0] + tile.origin[0];
            for (int x = 0; picture->rgb && x < tile.size[0]; x++)
                memcpy(picture->rgb + 3 * (first + x), &colours[row][x], 3);
            memcpy(picture->depth + first, depths[row], (size_t)tile.size[0] * sizeof(float));
        }
    }
}
