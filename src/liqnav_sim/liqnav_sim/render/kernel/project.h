/* From 3D to a tile: which chunks may show in it, and the footprints of their Gaussians. */
#pragma once

#include "canvas.h"

typedef struct {
    const Cloud *cloud;
    int32_t index;
    float nearest; /* no Gaussian of the chunk is nearer */
    Box box;
} ChunkRef;

typedef struct {
    Ints packed;      /* a Box in each lane */
    unsigned in_tile; /* a bit for each lane */
} Boxes;

static inline Boxes boxes_around(const Floats low[2], const Floats high[2], Tile tile) {
    Boxes boxes = {.in_tile = ~0u};
    for (int axis = 0; axis < 2; axis++) {
        Ints first = block_at(lesser(low[axis], high[axis]), tile, axis), last = block_at(high[axis], tile, axis);
        boxes.packed |= (Ints)((Words)(first | last << 8) << 16 * axis);
        boxes.in_tile &= bits_above(high[axis], all((float)tile.origin[axis])) &
                         bits_above(all((float)(tile.origin[axis] + tile.size[axis])), low[axis]);
    }
    return boxes;
}

static inline Box box_of_lane(const Boxes *boxes, int lane) {
    uint32_t word = (uint32_t)boxes->packed[lane];
    return (Box){(uint8_t)word, (uint8_t)(word >> 8), (uint8_t)(word >> 16), (uint8_t)(word >> 24)};
}

static inline Floats dot(const float row[3], const Floats vector[3]) {
    return row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2];
}

/* Writes the chunks that may touch the tile to `refs`, and returns how many there are. */
static size_t find_chunks(const Cloud *cloud, const Camera *camera, Tile tile, ChunkRef *refs) {
    const float blur_reach = sqrtf(-LOG2_MIN_ALPHA * LN_4 * BLUR_VARIANCE);
    size_t stride = (size_t)(cloud->chunk_count + BOUNDS_PADDING - 1) / BOUNDS_PADDING * BOUNDS_PADDING, count = 0;
    float unsigned_view[3][3], stretch[2];
    for (int i = 0; i < 9; i++) unsigned_view[i / 3][i % 3] = fabsf(cloud->view[i / 3][i % 3]);
    for (int axis = 0; axis < 2; axis++) {
        float widest = fmaxf(-tangent_at(camera, axis, -JACOBIAN_MARGIN), tangent_at(camera, axis, 1 + JACOBIAN_MARGIN));
        stretch[axis] = hypotf(1, widest);
    }
    for (int first = 0; first < cloud->chunk_count; first += LANES) {
        const float *bounds = cloud->bounds + first;
        Floats offset[3], half[3], reach = load(bounds + 6 * stride), low[2], high[2];
        for (size_t k = 0; k < 3; k++) {
            Floats centre = load(bounds + k * stride);
            offset[k] = centre - cloud->eye[k];
            /* The slack covers rounding, so that no Gaussian lands in front of its chunk. */
            half[k] = load(bounds + (3 + k) * stride);
            half[k] += 1e-6f * (half[k] + greater(centre, -centre) + fabsf(cloud->eye[k]));
        }
        Floats depth = dot(cloud->view[2], offset), thickness = dot(unsigned_view[2], half);
        Floats nearest = greater(depth - thickness, all(NEAR_PLANE)), farthest = depth + thickness;
        for (int axis = 0; axis < 2; axis++) {
            Floats middle = dot(cloud->view[axis], offset), extent = dot(unsigned_view[axis], half) + stretch[axis] * reach;
            Floats least = lesser((middle - extent) / nearest, (middle - extent) / farthest);
            Floats most = greater((middle + extent) / nearest, (middle + extent) / farthest);
            low[axis] = least * camera->focal[axis] + (camera->principal[axis] - blur_reach);
            high[axis] = most * camera->focal[axis] + (camera->principal[axis] + blur_reach);
        }
        Boxes boxes = boxes_around(low, high, tile);
        for (unsigned todo = boxes.in_tile & bits_above(farthest, all(NEAR_PLANE)); todo; todo &= todo - 1) {
            int lane = __builtin_ctz(todo);
            if (first + lane < cloud->chunk_count)
                refs[count++] = (ChunkRef){cloud, first + lane, nearest[lane], box_of_lane(&boxes, lane)};
        }
    }
    return count;
}

/* Writes the footprints of a chunk's Gaussians that are not yet hidden, and returns how many there are. */
static size_t project_chunk(const ChunkRef *ref, const Camera *camera, const Canvas *canvas, Footprint *footprints) {
    const Cloud *cloud = ref->cloud;
    const Chunk *chunk = &cloud->chunks[ref->index];
    size_t count = 0;
    for (int first = 0; first < CHUNK_SIZE; first += LANES) {
        Floats offset[3], centre[2], image_axes[2][3], spread[2], low[2], high[2];
        for (int k = 0; k < 3; k++) offset[k] = load(&chunk->mean[k][first]) - cloud->eye[k];
        Floats depth = dot(cloud->view[2], offset), per_depth = 1.0f / depth;
        Floats log2_opacity = load(&chunk->log2_opacity[first]);
        Floats visible_sigmas_squared = LN_4 * (log2_opacity - LOG2_MIN_ALPHA);

        for (int axis = 0; axis < 2; axis++) {
            Floats tangent = dot(cloud->view[axis], offset) * per_depth, jacobian[3];
            centre[axis] = tangent * camera->focal[axis] + camera->principal[axis];
            tangent = clamped(tangent, tangent_at(camera, axis, -JACOBIAN_MARGIN),
                              tangent_at(camera, axis, 1 + JACOBIAN_MARGIN));
            for (int k = 0; k < 3; k++)
                jacobian[k] = (cloud->view[axis][k] - tangent * cloud->view[2][k]) * (per_depth * camera->focal[axis]);
            spread[axis] = all(0);
            for (int j = 0; j < 3; j++) {
                image_axes[axis][j] = all(0);
                for (int k = 0; k < 3; k++) image_axes[axis][j] += jacobian[k] * load(&chunk->axes[k][j][first]);
                spread[axis] += image_axes[axis][j] * image_axes[axis][j];
            }
            Floats reach = root(visible_sigmas_squared * (spread[axis] + BLUR_VARIANCE)) - 0.49f;
            low[axis] = centre[axis] - reach;
            high[axis] = centre[axis] + reach;
        }
        Boxes boxes = boxes_around(low, high, canvas->tile);
        unsigned todo = boxes.in_tile & bits_above(depth, all(NEAR_PLANE)) & bits_above(visible_sigmas_squared, all(0));
        if (!todo) continue;
        for (int lane = 0; lane < LANES; lane++) todo &= ~((unsigned)is_hidden(canvas, box_of_lane(&boxes, lane)) << lane);
        if (!todo) continue;

        /* The determinant as a sum of squares cannot cancel to rubbish. */
        Floats covariance = all(0), determinant = BLUR_VARIANCE * (spread[0] + spread[1] + BLUR_VARIANCE);
        for (int j = 0; j < 3; j++) {
            int next = (j + 1) % 3;
            Floats area = image_axes[0][j] * image_axes[1][next] - image_axes[0][next] * image_axes[1][j];
            determinant += area * area;
            covariance += image_axes[0][j] * image_axes[1][j];
        }
        Floats variance_y = spread[1] + BLUR_VARIANCE, shear = covariance / variance_y;
        Floats sharpness_x = root(variance_y / (LN_4 * determinant)), sharpness_y = root(1.0f / (LN_4 * variance_y));
        sharpness_x = greater(sharpness_x, all(1e-12f)); /* an overflowed determinant fills the picture */

        for (; todo; todo &= todo - 1) {
            int lane = __builtin_ctz(todo), i = first + lane;
            Footprint *f = &footprints[count++];
            *f = (Footprint){.centre = {centre[0][lane], centre[1][lane]},
                             .sharpness = {sharpness_x[lane], sharpness_y[lane]},
                             .shear = shear[lane],
                             .log2_opacity = log2_opacity[lane],
                             .colour = {chunk->colour[0][i], chunk->colour[1][i], chunk->colour[2][i]},
                             .depth = depth[lane],
                             .box = box_of_lane(&boxes, lane)};
            if (cloud->rest_count) {
                size_t row = (size_t)ref->index * CHUNK_SIZE + (size_t)i;
                add_view_dependent_colour(f->colour, cloud->sh_rest + row * (size_t)cloud->rest_count * 3,
                                          cloud->rest_count, (float[]){offset[0][lane], offset[1][lane], offset[2][lane]});
            }
        }
    }
    return count;
}
