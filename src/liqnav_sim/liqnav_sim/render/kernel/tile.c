/* Draws one tile, front to back, without ever projecting what is already hidden.

   Chunks are opened in order of their nearest possible depth. After each batch, every waiting Gaussian that is
   nearer than the next unopened box is sorted and painted. The order is therefore exactly that of one full sort,
   yet walls drawn early hide whole branches behind them. */
#include <stdlib.h>

#include "walk.h"

enum { MIN_BATCH = 48, MAX_BATCH = 1024 }; /* chunks */

/* The projected Gaussians that wait to be painted. A painted one's brush is used again while it is still in cache. */
typedef struct {
    Brush *brushes;
    uint32_t *free;
    DepthKey *waiting, *ready, *spare;
    size_t waiting_count, free_count;
} Queue;

static bool make_room(Queue *queue, Buffer *buffers, size_t more) {
    size_t had = queue->waiting_count + queue->free_count, count = queue->waiting_count + more;
    if (count <= had) return true;
    if (!reserve(&buffers[BRUSHES], count * sizeof(Brush)) ||
        !reserve(&buffers[FREE_BRUSHES], count * sizeof(uint32_t)))
        return false;
    for (int i = WAITING; i <= SORT_SPARE; i++)
        if (!reserve(&buffers[i], count * sizeof(DepthKey))) return false;
    queue->brushes = buffers[BRUSHES].items, queue->free = buffers[FREE_BRUSHES].items;
    queue->waiting = buffers[WAITING].items, queue->ready = buffers[READY].items;
    queue->spare = buffers[SORT_SPARE].items;
    while (had < count) queue->free[queue->free_count++] = (uint32_t)had++;
    return true;
}

static inline const Chunk *chunk_of(const Node *node) { return &node->cloud->chunks[~node->child]; }

static void enqueue_chunk(Queue *queue, const Walk *walk, const Node *node, const Node *upcoming) {
    Projected projected;
    const Cloud *cloud = node->cloud;
    uint64_t shown =
        project_chunk(chunk_of(node), chunk_of(upcoming), cloud, walk->lens, &walk->painter->grid, projected);
    Queue q = *queue;
    for (; shown; shown &= shown - 1) {
        int index = __builtin_ctzll(shown);
        uint32_t place = q.free[--q.free_count];
        Brush *brush = &q.brushes[place];
        copy_brush(projected, index, brush);
        if (cloud->rest_count) shade_by_view(cloud, chunk_of(node), index, brush->f.colour);
        q.waiting[q.waiting_count++] = depth_key(brush->f.depth, place);
    }
    *queue = q;
}

static void paint_up_to(DepthKey frontier, Queue *queue, Painter *painter) {
    Queue q = *queue;
    size_t kept = 0, ready = 0;
    for (size_t i = 0; i < q.waiting_count; i++) {
        DepthKey key = q.waiting[i];
        q.ready[ready] = q.waiting[kept] = key; /* both, because a branch here cannot be predicted */
        ready += key < frontier;
        kept += key >= frontier;
    }
    sort_by_depth(q.ready, q.spare, ready);
    paint(painter, q.brushes, q.ready, ready);
    for (size_t i = 0; i < ready; i++) q.free[q.free_count + i] = (uint32_t)q.ready[i];
    queue->waiting_count = kept, queue->free_count += ready;
}

bool BUILT(draw_tile)(const Picture *picture, Tile tile, Scratch *scratch) {
    size_t most_nodes = 0;
    for (int i = 0; i < picture->cloud_count; i++) most_nodes += (size_t)picture->clouds[i].branch_count * BRANCHING;
    Buffer *buffers = scratch->buffers;
    if (!scratch->painter) scratch->painter = aligned_alloc(_Alignof(Painter), sizeof(Painter));
    if (!scratch->painter || !reserve(&buffers[NODES], most_nodes * sizeof(Node)) ||
        !reserve(&buffers[NODE_HEAP], most_nodes * sizeof(DepthKey)))
        return false;
    Painter *painter = scratch->painter;
    begin_painting(painter, tile);

    const Lens lens = lens_of(picture->camera);
    Walk walk = {buffers[NODES].items, buffers[NODE_HEAP].items, 0, 0, &lens, painter};
    for (int i = 0; i < picture->cloud_count; i++) open_branch(&walk, &picture->clouds[i], 0);
    Queue queue = {0};
    while (walk.heap_count) {
        /* Batches grow with the queue, so that scanning it stays linear overall. */
        int count = 0, wanted = smaller(MIN_BATCH + (int)(queue.waiting_count / (4 * CHUNK_SIZE)), MAX_BATCH);
        const Node *batch[MAX_BATCH];
        while (count < wanted && (batch[count] = next_chunk(&walk))) count++;
        if (!make_room(&queue, buffers, (size_t)count * CHUNK_SIZE)) return false;
        for (int i = 0; i < count; i++) enqueue_chunk(&queue, &walk, batch[i], batch[smaller(i + 1, count - 1)]);
        paint_up_to(frontier_of(&walk), &queue, painter);
    }
    copy_to_picture(painter, picture);
    return true;
}
