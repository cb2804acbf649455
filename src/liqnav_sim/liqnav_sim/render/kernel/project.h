/* From 3D to a tile: the boxes of a branch's children, and the brushes of a chunk's Gaussians. */
#pragma once

#include "paint.h"

/* What the projection needs of a camera. */
typedef struct {
    float focal[2], principal[2];
    float lowest[2], highest[2]; /* the tangents between which the Jacobian is taken */
    float stretch[2];            /* the most that it lengthens a Gaussian */
} Lens;

static Lens lens_of(const Camera *camera) {
    Lens lens;
    for (int axis = 0; axis < 2; axis++) {
        lens.focal[axis] = camera->focal[axis], lens.principal[axis] = camera->principal[axis];
        lens.lowest[axis] = tangent_at(camera, axis, -JACOBIAN_MARGIN);
        lens.highest[axis] = tangent_at(camera, axis, 1 + JACOBIAN_MARGIN);
        lens.stretch[axis] = hypotf(1, fmaxf(-lens.lowest[axis], lens.highest[axis]));
    }
    return lens;
}

/* Writes a Box for each lane, and returns a bit for each that touches an open block of the tile. */
static inline unsigned boxes_around(const Floats low[2], const Floats high[2], const Grid *grid, void *boxes) {
    const Tile tile = grid->tile;
    Ints first[2], last[2];
    unsigned in_tile = ~0u;
    for (int axis = 0; axis < 2; axis++) {
        first[axis] = block_at(lesser(low[axis], high[axis]), tile, axis),
        last[axis] = block_at(high[axis], tile, axis);
        in_tile &= bits_above(high[axis], all((float)tile.origin[axis])) &
                   bits_above(all((float)(tile.origin[axis] + tile.size[axis])), low[axis]);
    }
    Words packed = (Words)(first[0] | last[0] << 8 | first[1] << 16) | (Words)last[1] << 24;
    memcpy(boxes, &packed, sizeof packed);
    return in_tile & open_lanes(grid, first, last);
}

static inline Floats dot(const float row[3], const Floats vector[3]) {
    return row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2];
}

typedef struct {
    Box box[BRANCHING];
    float low[2][BRANCHING], high[2][BRANCHING]; /* the same box, in pixels */
    float nearest[BRANCHING]; /* no Gaussian of the child is nearer */
} Children;

/* Returns a bit for each child that may touch the tile. */
static unsigned project_branch(const Branch *branch, const Cloud *cloud, const Lens *lens, const Grid *grid,
                               Children *out) {
    const float blur_reach = sqrtf(-LOG2_MIN_ALPHA * LN_4 * BLUR_VARIANCE) + 0.01f;
    float unsigned_view[3][3];
    for (int i = 0; i < 9; i++) unsigned_view[i / 3][i % 3] = fabsf(cloud->view[i / 3][i % 3]);
    unsigned in_view = 0;
    for (int first = 0; first < BRANCHING; first += LANES) {
        Floats offset[3], half[3], reach = load(&branch->reach[first]), low[2], high[2];
        for (int k = 0; k < 3; k++) {
            Floats centre = load(&branch->centre[k][first]);
            offset[k] = centre - cloud->eye[k];
            /* The slack covers rounding, so that no Gaussian lands in front of its box. */
            half[k] = load(&branch->half[k][first]);
            half[k] += 1e-6f * (half[k] + greater(centre, -centre) + fabsf(cloud->eye[k]));
        }
        Floats depth = dot(cloud->view[2], offset), thickness = dot(unsigned_view[2], half);
        Floats nearest = greater(depth - thickness, all(NEAR_PLANE)), farthest = depth + thickness;
        for (int axis = 0; axis < 2; axis++) {
            Floats middle = dot(cloud->view[axis], offset);
            Floats extent = dot(unsigned_view[axis], half) + lens->stretch[axis] * reach;
            Floats least = lesser((middle - extent) / nearest, (middle - extent) / farthest);
            Floats most = greater((middle + extent) / nearest, (middle + extent) / farthest);
            low[axis] = least * lens->focal[axis] + (lens->principal[axis] - blur_reach);
            high[axis] = most * lens->focal[axis] + (lens->principal[axis] + blur_reach);
            store(&out->low[axis][first], low[axis]), store(&out->high[axis][first], high[axis]);
        }
        store(&out->nearest[first], nearest);
        in_view |= (boxes_around(low, high, grid, &out->box[first]) & bits_above(farthest, all(NEAR_PLANE))) << first;
    }
    return in_view;
}

/* A chunk's brushes, field by field. */
enum { BRUSH_FIELDS = sizeof(Brush) / sizeof(float) };
typedef float Projected[BRUSH_FIELDS][CHUNK_SIZE] __attribute__((aligned(CACHE_LINE)));
#define FIELD(name) (&out[offsetof(Brush, name) / sizeof(float)][first])

/* Projects LANES Gaussians from `first`, and returns a bit for each that touches the tile. */
static inline unsigned project_lanes(const Chunk *chunk, int first, const Cloud *cloud, const Lens *lens,
                                     const Grid *grid, Projected out) {
    Floats offset[3], centre[2], image_axes[2][3], spread[2], low[2], high[2], factor[6];
    for (int k = 0; k < 3; k++) offset[k] = load(&chunk->mean[k][first]) - cloud->eye[k];
    for (int k = 0; k < 6; k++) factor[k] = load(&chunk->factor[k][first]);
    Floats depth = dot(cloud->view[2], offset), per_depth = 1.0f / depth;
    Floats log2_opacity = load(&chunk->log2_opacity[first]);
    Floats visible_sigmas_squared = LN_4 * (log2_opacity - LOG2_MIN_ALPHA), reach[2];

    for (int axis = 0; axis < 2; axis++) {
        Floats tangent = dot(cloud->view[axis], offset) * per_depth, jacobian[3], *axes = image_axes[axis];
        centre[axis] = tangent * lens->focal[axis] + lens->principal[axis];
        tangent = clamped(tangent, lens->lowest[axis], lens->highest[axis]);
        for (int k = 0; k < 3; k++)
            jacobian[k] = (cloud->view[axis][k] - tangent * cloud->view[2][k]) * (per_depth * lens->focal[axis]);
        axes[0] = jacobian[0] * factor[0] + jacobian[1] * factor[1] + jacobian[2] * factor[3];
        axes[1] = jacobian[1] * factor[2] + jacobian[2] * factor[4];
        axes[2] = jacobian[2] * factor[5];
        spread[axis] = axes[0] * axes[0] + axes[1] * axes[1] + axes[2] * axes[2];
        reach[axis] = root(visible_sigmas_squared * (spread[axis] + BLUR_VARIANCE));
        low[axis] = centre[axis] - (reach[axis] - 0.49f); /* pixels count at their centres */
        high[axis] = centre[axis] + (reach[axis] - 0.49f);
    }
    unsigned in_tile = boxes_around(low, high, grid, FIELD(f.box)) & bits_above(depth, all(NEAR_PLANE)) &
                       bits_above(visible_sigmas_squared, all(0));

    /* The determinant as a sum of squares cannot cancel to rubbish. */
    Floats covariance = all(0), determinant = BLUR_VARIANCE * (spread[0] + spread[1] + BLUR_VARIANCE);
    for (int j = 0; j < 3; j++) {
        int next = (j + 1) % 3;
        Floats area = image_axes[0][j] * image_axes[1][next] - image_axes[0][next] * image_axes[1][j];
        determinant += area * area;
        covariance += image_axes[0][j] * image_axes[1][j];
    }
    Floats per_variance_y = 1.0f / (spread[1] + BLUR_VARIANCE), shear = covariance * per_variance_y;
    /* An overflowed determinant fills the picture. */
    Floats spread_x = lesser(root(LN_4 * determinant * per_variance_y), all(1e12f));
    Floats sharpness[2] = {1.0f / spread_x, root(per_variance_y * (1 / LN_4))};
    for (int axis = 0; axis < 2; axis++) {
        store(FIELD(f.centre) + axis * CHUNK_SIZE, centre[axis]);
        store(FIELD(f.sharpness) + axis * CHUNK_SIZE, sharpness[axis]);
    }
    for (int c = 0; c < 3; c++)
        store(FIELD(f.colour) + c * CHUNK_SIZE, greater(load(&chunk->colour[c][first]), all(0)));
    store(FIELD(f.shear), shear);
    store(FIELD(f.log2_opacity), log2_opacity);
    store(FIELD(f.depth), depth);
    store(FIELD(outline.spread_x), spread_x);
    store(FIELD(outline.dy_of_rightmost), covariance * visible_sigmas_squared / reach[0]);
    store(FIELD(across_per_y), -shear * sharpness[0]);
    store(FIELD(at_origin[0]), (shear * centre[1] - centre[0]) * sharpness[0]);
    store(FIELD(at_origin[1]), -centre[1] * sharpness[1]);
    return in_tile;
}

/* Returns a bit for each Gaussian that is in the tile and not yet hidden. `upcoming` is fetched meanwhile. */
static uint64_t project_chunk(const Chunk *chunk, const Chunk *upcoming, const Cloud *cloud, const Lens *lens,
                              const Grid *grid, Projected out) {
    uint64_t shown = 0;
    for (int first = 0; first < CHUNK_SIZE; first += LANES) {
        const char *part = (const char *)upcoming + first * sizeof(Chunk) / CHUNK_SIZE;
        for (size_t byte = 0; byte < LANES * sizeof(Chunk) / CHUNK_SIZE; byte += CACHE_LINE)
            __builtin_prefetch(part + byte);
        shown |= (uint64_t)project_lanes(chunk, first, cloud, lens, grid, out) << first;
    }
    return shown;
}

static inline void copy_brush(const Projected projected, int index, Brush *brush) {
    for (int field = 0; field < BRUSH_FIELDS; field++)
        memcpy((char *)brush + field * sizeof(float), &projected[field][index], sizeof(float));
}

static void shade_by_view(const Cloud *cloud, const Chunk *chunk, int index, float colour[3]) {
    size_t row = (size_t)(chunk - cloud->chunks) * CHUNK_SIZE + (size_t)index;
    float offset[3];
    for (int k = 0; k < 3; k++) offset[k] = chunk->mean[k][index] - cloud->eye[k], colour[k] = chunk->colour[k][index];
    add_view_dependent_colour(colour, cloud->sh_rest + row * (size_t)cloud->rest_count * 3, cloud->rest_count, offset);
    for (int c = 0; c < 3; c++) colour[c] = colour[c] > 0 ? colour[c] : 0;
}
