/* Draws one tile, front to back, without ever projecting what is already hidden.

   Chunks are opened in order of their nearest possible depth. After each batch, every waiting footprint that is
   nearer than the next unopened chunk is sorted and blended. The order is therefore exactly that of one full sort,
   yet walls drawn early hide whole chunks behind them. */
#include <stdlib.h>

#include "project.h"

enum { MIN_BATCH = 1024 };

static bool reserve_keys(Buffer *buffer, size_t count) { return reserve(buffer, count * sizeof(DepthKey)); }

/* Blends the waiting footprints that come before `frontier`, and keeps the rest waiting. */
static bool blend_up_to(DepthKey frontier, Scratch *scratch, size_t *waiting_count) {
    if (!reserve_keys(&scratch->ready, *waiting_count) || !reserve_keys(&scratch->sort_spare, *waiting_count))
        return false;
    DepthKey *waiting = scratch->waiting.items, *ready = scratch->ready.items;
    size_t kept = 0, ready_count = 0;
    for (size_t i = 0; i < *waiting_count; i++) {
        DepthKey key = waiting[i];
        ready[ready_count] = waiting[kept] = key; /* both, because a branch here cannot be predicted */
        ready_count += key < frontier;
        kept += key >= frontier;
    }
    *waiting_count = kept;
    const Footprint *footprints = scratch->footprints.items;
    size_t shown = 0;
    for (size_t i = 0; i < ready_count; i++) {
        ready[shown] = ready[i];
        shown += !is_hidden(scratch->canvas, footprints[(uint32_t)ready[i]].box);
    }
    sort_by_depth(ready, scratch->sort_spare.items, shown);
    for (size_t i = 0; i < shown; i++) blend(scratch->canvas, &footprints[(uint32_t)ready[i]]);
    summarise(scratch->canvas);
    return true;
}

bool BUILT(draw_tile)(const Picture *picture, Tile tile, Scratch *scratch) {
    size_t most_chunks = 0, chunk_count = 0;
    for (int i = 0; i < picture->cloud_count; i++) most_chunks += (size_t)picture->clouds[i].chunk_count;
    if (!scratch->canvas) scratch->canvas = aligned_alloc(_Alignof(Canvas), sizeof(Canvas));
    if (!scratch->canvas || !reserve(&scratch->chunk_refs, most_chunks * sizeof(ChunkRef)) ||
        !reserve_keys(&scratch->chunk_order, most_chunks) || !reserve_keys(&scratch->sort_spare, most_chunks))
        return false;
    Canvas *canvas = scratch->canvas;
    clear_canvas(canvas, tile);

    ChunkRef *refs = scratch->chunk_refs.items;
    DepthKey *order = scratch->chunk_order.items;
    for (int i = 0; i < picture->cloud_count; i++)
        chunk_count += find_chunks(&picture->clouds[i], picture->camera, tile, refs + chunk_count);
    for (size_t i = 0; i < chunk_count; i++) order[i] = depth_key(refs[i].nearest, i);
    sort_by_depth(order, scratch->sort_spare.items, chunk_count);

    size_t next = 0, projected = 0, waiting_count = 0;
    while (next < chunk_count) {
        /* Batches grow with the queue, so that scanning it stays linear overall. */
        size_t batch_end = projected + MIN_BATCH + waiting_count / 8;
        if (!reserve(&scratch->footprints, (batch_end + CHUNK_SIZE) * sizeof(Footprint)) ||
            !reserve_keys(&scratch->waiting, waiting_count + batch_end - projected + CHUNK_SIZE))
            return false;
        Footprint *footprints = scratch->footprints.items;
        DepthKey *waiting = scratch->waiting.items;
        while (next < chunk_count && projected < batch_end) {
            const ChunkRef *ref = &refs[(uint32_t)order[next++]];
            if (is_hidden(canvas, ref->box)) continue;
            size_t end = projected + project_chunk(ref, picture->camera, canvas, footprints + projected);
            for (; projected < end; projected++)
                waiting[waiting_count++] = depth_key(footprints[projected].depth, projected);
        }
        DepthKey frontier = next < chunk_count ? order[next] >> 32 << 32 : UINT64_MAX;
        if (!blend_up_to(frontier, scratch, &waiting_count)) return false;
    }
    copy_to_picture(canvas, picture);
    return true;
}
