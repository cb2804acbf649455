/* Walks the clouds' trees in order of nearest possible depth, and passes over whatever is hidden by then. */
#pragma once

#include "project.h"

typedef struct {
    const Layer *layer;
    int32_t child; /* as in a Branch */
    Box box;
    int16_t first[2], last[2]; /* the same box, in the tile's pixels */
} Node;

typedef struct {
    Node *nodes;
    DepthKey *heap; /* the nodes not yet opened */
    size_t node_count, heap_count;
    const Lens *lens;
    const Painter *painter;
} Walk;

static inline void sift_up(DepthKey *heap, size_t place, DepthKey key) {
    for (; place && key < heap[(place - 1) / 2]; place = (place - 1) / 2) heap[place] = heap[(place - 1) / 2];
    heap[place] = key;
}

/* The hole sinks to the bottom first, which needs no unpredictable branch. */
static inline DepthKey pop_nearest(Walk *walk) {
    DepthKey *heap = walk->heap, nearest = heap[0];
    size_t count = --walk->heap_count, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += heap[child + 1] < heap[child];
        heap[hole] = heap[child];
    }
    sift_up(heap, hole, heap[count]);
    return nearest;
}

static void open_branch(Walk *walk, const Layer *layer, int index) {
    const Branch *branch = &layer->level->branches[index];
    const Grid *grid = &walk->painter->grid;
    for (int first = 0; first < BRANCHING && branch->child[first]; first += LANES) {
        Outlook outlook = project_bounds((const float *)branch->bounds + first, BRANCHING, layer, walk->lens, grid);
        Ints low[2], high[2];
        for (int axis = 0; axis < 2; axis++) {
            low[axis] = truncated(clamped(outlook.low[axis] - (float)grid->tile.origin[axis], 0, TILE_WIDTH));
            high[axis] = truncated(clamped(outlook.high[axis] - (float)grid->tile.origin[axis], 0, TILE_WIDTH));
        }
        for (unsigned todo = outlook.open; todo && branch->child[first + __builtin_ctz(todo)]; todo &= todo - 1) {
            int i = __builtin_ctz(todo);
            walk->nodes[walk->node_count] = (Node){layer,
                                                   branch->child[first + i],
                                                   outlook.box[i],
                                                   {(int16_t)low[0][i], (int16_t)low[1][i]},
                                                   {(int16_t)high[0][i], (int16_t)high[1][i]}};
            if (branch->child[first + i] > 0) fetch(&layer->level->branches[branch->child[first + i]], sizeof(Branch));
            sift_up(walk->heap, walk->heap_count++, depth_key(outlook.nearest[i], walk->node_count++));
        }
    }
}

/* Blocks are too coarse for what is far away: it is a few pixels high, and shares every block with open sky. */
static bool has_open_pixel(const Painter *painter, const Node *node) {
    const Box box = node->box;
    if (is_hidden(&painter->grid, box)) return false;
    for (int row = box.top; row <= box.bottom; row++) {
        Shorts y = painter->in_block[1] + (int16_t)(row * BLOCK_HEIGHT),
               in_rows = (y >= node->first[1]) & (y <= node->last[1]);
        for (uint64_t todo = painter->grid.open[row] & columns_between(box.left, box.right); todo; todo &= todo - 1) {
            int column = __builtin_ctzll(todo);
            Shorts x = painter->in_block[0] + (int16_t)(column * BLOCK_WIDTH),
                   light = painter->blocks[row * BLOCK_COLUMNS + column].light;
            if (any(in_rows & (x >= node->first[0]) & (x <= node->last[0]) & (light > 0))) return true;
        }
    }
    return false;
}

/* NULL when none is left. */
static const Node *next_chunk(Walk *walk) {
    while (walk->heap_count) {
        const Node *node = &walk->nodes[(uint32_t)pop_nearest(walk)];
        if (!has_open_pixel(walk->painter, node)) continue;
        if (node->child < 0) return node;
        open_branch(walk, node->layer, node->child);
    }
    return NULL;
}

/* Every Gaussian that the walk has yet to reach comes after this. */
static inline DepthKey frontier_of(const Walk *walk) {
    return walk->heap_count ? walk->heap[0] >> 32 << 32 : UINT64_MAX;
}
