/* Walks the clouds' trees in order of nearest possible depth, and passes over whatever is hidden by then. */
#pragma once

#include "project.h"

typedef struct {
    const Cloud *cloud;
    int32_t child; /* as in a Branch */
    Box box;
    float low[2], high[2];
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

static void open_branch(Walk *walk, const Cloud *cloud, int index) {
    const Branch *branch = &cloud->branches[index];
    Children children;
    unsigned todo = project_branch(branch, cloud, walk->lens, &walk->painter->grid, &children);
    for (int i = 0; i < BRANCHING; i++) todo &= ~((unsigned)!branch->child[i] << i);
    for (; todo; todo &= todo - 1) {
        int i = __builtin_ctz(todo);
        walk->nodes[walk->node_count] = (Node){cloud, branch->child[i], children.box[i],
                                               {children.low[0][i], children.low[1][i]},
                                               {children.high[0][i], children.high[1][i]}};
        sift_up(walk->heap, walk->heap_count++, depth_key(children.nearest[i], walk->node_count++));
    }
}

/* Blocks are too coarse for what is far away: it is a few pixels high, and shares every block with open sky. */
static bool has_open_pixel(const Painter *painter, const Node *node) {
    const Box box = node->box;
    if (is_hidden(&painter->grid, box)) return false;
    for (int row = box.top; row <= box.bottom; row++) {
        for (uint64_t todo = painter->grid.open[row] & columns_between(box.left, box.right); todo; todo &= todo - 1) {
            int column = __builtin_ctzll(todo);
            for (int v = 0; v < BLOCK_VECTORS; v++) {
                Floats x = painter->x_of_column[column], y = painter->y_of_row[row][v];
                Floats inside = lesser(lesser(x - node->low[0], node->high[0] - x),
                                       lesser(y - node->low[1], node->high[1] - y));
                Floats light = painter->blocks[row * BLOCK_COLUMNS + column][v].light;
                if (bits_above(lesser(inside, light), all(0))) return true;
            }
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
        open_branch(walk, node->cloud, node->child);
    }
    return NULL;
}

/* Every Gaussian that the walk has yet to reach comes after this. */
static inline DepthKey frontier_of(const Walk *walk) {
    return walk->heap_count ? walk->heap[0] >> 32 << 32 : UINT64_MAX;
}
