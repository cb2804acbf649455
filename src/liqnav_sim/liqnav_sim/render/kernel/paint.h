/* Blends sorted Gaussians into a tile, and copies the tile to the picture.

   A Gaussian covers about six blocks, so loops over its rows and columns would spend most of their time on
   mispredicted branches. Instead, Gaussians become a flat list of spans, spans become a flat list of dabs, and one
   loop paints the dabs. */
#pragma once

#include "lanes.h"
#define BLOCK_VECTORS (LANES == 16 ? 1 : 2)
#include "grid.h"

/* A pixel that lets less light through is finished: what lies behind is worth one grey level. */
#define MIN_LIGHT 0.004f

/* A footprint with what painting needs worked out. At the pixel (x, y), the two terms that it squares are
   sharpness[0] * x + across_per_y * y + at_origin[0], and sharpness[1] * y + at_origin[1]. */
typedef struct {
    Footprint f;
    Outline outline;
    float across_per_y, at_origin[2];
} Brush;

/* A span is a run of blocks in one row, under one brush. A dab is one block of it, and has the same fields.
   From the low bit: the further columns, the first column, the row, and the brush's place in `brushes`. */
enum { COLUMN_SHIFT = 6, ROW_SHIFT = 12, BRUSH_SHIFT = 20, COLUMN_MASK = 63, ROW_MASK = 255, BLOCK_MASK = 16383 };

/* Dabs are painted soon after they are listed, so that few land on blocks that have closed since. */
enum { BRUSHES_AT_ONCE = 128, SPANS_AT_ONCE = 1024, DABS_AT_ONCE = 256 };

typedef uint32_t EightWords __attribute__((vector_size(32)));

typedef struct {
    Floats light, colour[3], depth;
} Pixels;

typedef struct {
    Pixels blocks[BLOCK_ROWS * BLOCK_COLUMNS][BLOCK_VECTORS];
    Floats x_of_column[BLOCK_COLUMNS], y_of_row[BLOCK_ROWS][BLOCK_VECTORS];
    Grid grid;
    EightWords set_bits[256]; /* the places of each byte's ones */
    uint8_t bit_counts[256];
    Brush brushes[BRUSHES_AT_ONCE] __attribute__((aligned(CACHE_LINE)));
    uint32_t spans[SPANS_AT_ONCE + BLOCK_ROWS + LANES], dabs[DABS_AT_ONCE + BLOCK_COLUMNS + 8];
} Painter;

static void begin_painting(Painter *painter, Tile tile) {
    open_grid(&painter->grid, tile);
    for (int i = 0; i < BLOCK_COLUMNS; i++) painter->x_of_column[i] = pixel_centres(tile, 0) + (float)(i * BLOCK_WIDTH);
    for (int row = 0; row * BLOCK_HEIGHT < tile.size[1]; row++) {
        for (int v = 0; v < BLOCK_VECTORS; v++) {
            painter->y_of_row[row][v] = pixel_centres(tile, 1) + (float)(row * BLOCK_HEIGHT + v * VECTOR_HEIGHT);
            for (int column = 0; column * BLOCK_WIDTH < tile.size[0]; column++)
                painter->blocks[row * BLOCK_COLUMNS + column][v] = (Pixels){.light = all(1)};
        }
    }
    for (int byte = 0; byte < 256; byte++) {
        uint8_t count = 0;
        for (uint32_t bit = 0; bit < 8; bit++)
            painter->set_bits[byte][count] = bit << COLUMN_SHIFT, count += byte >> bit & 1;
        painter->bit_counts[byte] = count;
    }
}

static inline int list_spans(const Brush *brush, uint32_t place, Tile tile, uint32_t *spans) {
    const Box box = brush->f.box;
    int top = box.top;
    do {
        Ints left, right;
        row_spans(&brush->f, brush->outline, tile, top, &left, &right);
        Ints width = right - left, row = truncated(lane_numbers()) + top;
        Words packed = (Words)((width & ~(width >> 31)) | left << COLUMN_SHIFT | row << ROW_SHIFT) | place
                                                                                                         << BRUSH_SHIFT;
        memcpy(spans + top - box.top, &packed, sizeof packed);
    } while ((top += LANES) <= box.bottom);
    return box.bottom - box.top + 1;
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

/* The Gaussian that finishes a pixel takes all its remaining light, which errs less than leaving that black. */
static inline void paint_dab(Painter *painter, size_t dab) {
    const Brush *brush = &painter->brushes[dab >> BRUSH_SHIFT];
    const Footprint *f = &brush->f;
    size_t column = dab >> COLUMN_SHIFT & COLUMN_MASK, row = dab >> ROW_SHIFT & ROW_MASK;
    Floats across_at_top = painter->x_of_column[column] * f->sharpness[0] + brush->at_origin[0];
    Pixels *pixels = painter->blocks[dab >> COLUMN_SHIFT & BLOCK_MASK];
    Floats across_per_y = all(brush->across_per_y), down_per_y = all(f->sharpness[1]);
    Floats down_at_top = all(brush->at_origin[1]), peak = all(f->log2_opacity), depth = all(f->depth);
    Floats colour[3] = {all(f->colour[0]), all(f->colour[1]), all(f->colour[2])};
    unsigned lit = 0;
    for (int v = 0; v < BLOCK_VECTORS; v++, pixels++) {
        Floats y = painter->y_of_row[row][v];
        Floats across = y * across_per_y + across_at_top, down = y * down_per_y + down_at_top;
        Floats log2_alpha = peak - down * down - across * across, before = pixels->light;
        Floats alpha = kept_where_above(log2_alpha, all(LOG2_MIN_ALPHA), power_of_two(log2_alpha));
        Floats after = before - before * alpha;
        lit |= bits_above(after, all(MIN_LIGHT));
        pixels->light = after = kept_where_above(after, all(MIN_LIGHT), after);
        for (int c = 0; c < 3; c++) pixels->colour[c] += (before - after) * colour[c];
        store_where_above(&pixels->depth, before, all(0.5f), depth);
    }
    if (__builtin_expect(!lit, 0)) painter->grid.open[row] &= ~(1ull << column);
}

static void paint_spans(Painter *painter, int count) {
    for (int next = 0; next < count;) {
        int dabs = 0;
        while (next < count && dabs < DABS_AT_ONCE)
            dabs += list_dabs(painter, painter->spans[next++], painter->dabs + dabs);
        for (int i = 0; i < dabs; i++) paint_dab(painter, painter->dabs[i]);
    }
}

static void paint(Painter *painter, const Brush *brushes, const DepthKey *order, size_t count) {
    const Tile tile = painter->grid.tile;
    for (size_t next = 0; next < count;) {
        int spans = 0;
        for (uint32_t place = 0; place < BRUSHES_AT_ONCE && next < count && spans < SPANS_AT_ONCE; place++) {
            const Brush *brush = &brushes[(uint32_t)order[next++]];
            painter->brushes[place] = *brush;
            spans += list_spans(brush, place, tile, painter->spans + spans);
        }
        paint_spans(painter, spans);
    }
    summarise(&painter->grid);
}

static void copy_to_picture(const Painter *painter, const Picture *picture) {
    const Tile tile = painter->grid.tile;
    for (int y = 0; y < tile.size[1]; y += VECTOR_HEIGHT) {
        uint32_t colours[VECTOR_HEIGHT][TILE_WIDTH];
        float depths[VECTOR_HEIGHT][TILE_WIDTH];
        for (int x = 0; x < tile.size[0]; x += BLOCK_WIDTH) {
            const Pixels *block =
                &painter->blocks[y / BLOCK_HEIGHT * BLOCK_COLUMNS + x / BLOCK_WIDTH][y % BLOCK_HEIGHT / VECTOR_HEIGHT];
            Floats depth = where_above(block->light, all(0.5f), all(INFINITY), block->depth);
            Ints rgb = {0};
            for (int c = 0; c < 3; c++) rgb |= truncated(clamped(block->colour[c], 0, 1) * 255.0f + 0.5f) << 8 * c;
            for (int row = 0; row < VECTOR_HEIGHT; row++) {
                memcpy(&colours[row][x], (int32_t *)&rgb + row * BLOCK_WIDTH, sizeof(int32_t[BLOCK_WIDTH]));
                memcpy(&depths[row][x], (float *)&depth + row * BLOCK_WIDTH, sizeof(float[BLOCK_WIDTH]));
            }
        }
        for (int row = 0; row < smaller(VECTOR_HEIGHT, tile.size[1] - y); row++) {
            int first = (tile.origin[1] + y + row) * picture->camera->size[0] + tile.origin[0];
            uint8_t *rgb = picture->rgb + 3 * first;
            for (int x = 0; x < tile.size[0]; x++) memcpy(rgb + 3 * x, &colours[row][x], 3);
            memcpy(picture->depth + first, depths[row], (size_t)tile.size[0] * sizeof(float));
        }
    }
}
