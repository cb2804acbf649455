/* Draws one tile, front to back, without ever projecting what is already hidden.

   Chunks are opened in order of their nearest possible depth. After each batch, every waiting Gaussian that is
   nearer than the next unopened box is sorted and painted. The order is therefore exactly that of one full sort,
   yet walls drawn early hide whole branches behind them. */
#include <stdlib.h>

#include "walk.h"

enum { MIN_BATCH = 24, MAX_BATCH = 1024 }; /* chunks */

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

static inline const Chunk *chunk_of(const Node *node) { return &node->layer->level->chunks[~node->child]; }

/* Lists the places of a mask's ones, each added to `base`, without a branch. Writes up to eight more. */
static inline int list_ones(const Painter *painter, unsigned mask, int bits, uint32_t base, uint32_t *list) {
    int count = 0;
    for (int bit = 0; bit < bits; bit += 8, mask >>= 8) {
        EightWords eight = base + (uint32_t)bit + (painter->set_bits[mask & 255] >> COLUMN_SHIFT);
        memcpy(list + count, &eight, sizeof eight);
        count += painter->bit_counts[mask & 255];
    }
    return count;
}

enum { VECTORS = CHUNK_SIZE / LANES, VECTORS_AT_ONCE = 128 / LANES, FETCHED_AHEAD = 4 };

/* Each stage lists the next one's work, so that no branch waits for a long calculation. */
static void enqueue_chunks(Queue *queue, const Walk *walk, const Node **batch, int count) {
    const Painter *painter = walk->painter;
    uint32_t vectors[MAX_BATCH * VECTORS + 8], shown[VECTORS_AT_ONCE * LANES + 8];
    int vector_count = 0;
    for (int i = 0; i < count; i++) {
        unsigned open = open_vectors(chunk_of(batch[i]), batch[i]->layer, walk->lens, &painter->grid);
        vector_count += list_ones(painter, open, VECTORS, (uint32_t)i * VECTORS, vectors + vector_count);
    }
    Queue q = *queue;
    for (int done = 0; done < vector_count; done += VECTORS_AT_ONCE) {
        Projected projected[VECTORS_AT_ONCE];
        int shown_count = 0;
        for (int i = 0; i < smaller(VECTORS_AT_ONCE, vector_count - done); i++) {
            uint32_t vector = vectors[done + i], later = vectors[smaller(done + i + FETCHED_AHEAD, vector_count - 1)];
            const Node *node = batch[vector / VECTORS];
            fetch(&chunk_of(batch[later / VECTORS])->groups[later % VECTORS * LANES / GROUP_SIZE],
                  divide_up(LANES, GROUP_SIZE) * sizeof(Group));
            unsigned lanes = project_lanes(chunk_of(node), vector % VECTORS * LANES, node->layer, walk->lens,
                                           &painter->grid, projected[i]);
            shown_count += list_ones(painter, lanes, LANES, (uint32_t)i * LANES, shown + shown_count);
        }
        for (int i = 0; i < shown_count; i++) {
            uint32_t place = q.free[--q.free_count], vector = vectors[done + shown[i] / LANES], lane = shown[i] % LANES;
            const Node *node = batch[vector / VECTORS];
            Brush *brush = &q.brushes[place];
            copy_brush(projected[shown[i] / LANES], lane, brush);
            if (node->layer->has_harmonics)
                shade_by_view(node->layer, chunk_of(node), vector % VECTORS * LANES + lane, brush);
            q.waiting[q.waiting_count++] = depth_key(brush->depth, place);
        }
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

static bool make_scratch(const Picture *picture, Scratch *scratch) {
    size_t layers = 0, nodes = 0;
    for (const Cloud *cloud = picture->clouds; cloud < picture->clouds + picture->cloud_count; cloud++)
        for (int i = 0; i < cloud->level_count; i++, layers++)
            nodes += (size_t)cloud->levels[i].branch_count * BRANCHING;
    if (!scratch->painter && (scratch->painter = aligned_alloc(_Alignof(Painter), sizeof(Painter))))
        prepare_painter(scratch->painter);
    return scratch->painter && reserve(&scratch->buffers[LAYERS], layers * sizeof(Layer)) &&
           reserve(&scratch->buffers[NODES], nodes * sizeof(Node)) &&
           reserve(&scratch->buffers[NODE_HEAP], nodes * sizeof(DepthKey));
}

static void open_roots(Walk *walk, const Picture *picture, Layer *layer) {
    const float focal = fmaxf(picture->camera->focal[0], picture->camera->focal[1]);
    for (const Cloud *cloud = picture->clouds; cloud < picture->clouds + picture->cloud_count; cloud++) {
        for (int i = 0; i < cloud->level_count; i++, layer++) {
            float ends = i + 1 < cloud->level_count ? focal * cloud->levels[i + 1].pixel : INFINITY;
            float begins = focal * cloud->levels[i].pixel;
            *layer = (Layer){cloud,
                             &cloud->levels[i],
                             begins,
                             ends,
                             fmaxf(NEAR_PLANE, begins * (1 - FADE)),
                             cloud->rest_count && picture->rgb};
            open_branch(walk, layer, 0);
        }
    }
}

bool BUILT(draw_tile)(const Picture *picture, Tile tile, Scratch *scratch) {
    if (!make_scratch(picture, scratch)) return false;
    Buffer *buffers = scratch->buffers;
    Painter *painter = scratch->painter;
    begin_painting(painter, tile, picture->rules, picture->rgb);

    const Lens lens = lens_of(picture->camera, picture->rules);
    Walk walk = {buffers[NODES].items, buffers[NODE_HEAP].items, 0, 0, &lens, painter};
    open_roots(&walk, picture, buffers[LAYERS].items);
    Queue queue = {0};
    while (walk.heap_count) {
        /* Batches grow with the queue, so that scanning it stays linear overall. */
        int count = 0, wanted = smaller(MIN_BATCH + (int)(queue.waiting_count / (4 * CHUNK_SIZE)), MAX_BATCH);
        const Node *batch[MAX_BATCH];
        while (count < wanted && (batch[count] = next_chunk(&walk)))
            fetch(chunk_of(batch[count++]), offsetof(Chunk, groups));
        if (!make_room(&queue, buffers, (size_t)count * CHUNK_SIZE)) return false;
        enqueue_chunks(&queue, &walk, batch, count);
        paint_up_to(frontier_of(&walk), &queue, painter);
    }
    copy_to_picture(painter, picture);
    return true;
}
