/* From 3D to a tile: the boxes of a branch's children, and the brushes of a chunk's Gaussians. */
#pragma once

#include "paint.h"

/* Merged Gaussians fade in, and their parts out, within this share of the depth at which their level begins. */
#define FADE 0.1f
/* Two opaque surfaces of half the weight would let light through, so the weights add up to more than 1. */
#define FADE_OVERLAP 1.3f

/* What the projection needs of a camera. */
typedef struct {
    float focal[2], principal[2];
    float lowest[2], highest[2]; /* the tangents between which the Jacobian is taken */
    float edges[2][2], steepest[2];
    float blur_reach;  /* px, less the half by which a pixel's centre lies inside it */
    float reach_share; /* a packed reach is out to the exact rules' least alpha */
    float min_alpha;
    Rules rules;
} Lens;

static Lens lens_of(const Camera *camera, const Rules *rules) {
    float octaves = MAX_LOG2_OPACITY - rules->log2_min_alpha;
    Lens lens = {.min_alpha = exp2f(rules->log2_min_alpha), .rules = *rules};
    lens.blur_reach = sqrtf(octaves * LN_4 * (rules->dilation + rules->filter)) - 0.48f;
    lens.reach_share = sqrtf((octaves + 0.1f) / (MAX_LOG2_OPACITY - LOG2_MIN_ALPHA));
    for (int axis = 0; axis < 2; axis++) {
        lens.focal[axis] = camera->focal[axis], lens.principal[axis] = camera->principal[axis];
        lens.lowest[axis] = tangent_at(camera, axis, -JACOBIAN_MARGIN);
        lens.highest[axis] = tangent_at(camera, axis, 1 + JACOBIAN_MARGIN);
        lens.steepest[axis] = fmaxf(-lens.lowest[axis], lens.highest[axis]);
        for (int side = 0; side < 2; side++) lens.edges[axis][side] = tangent_at(camera, axis, (float)side);
    }
    return lens;
}

/* One level of a cloud, and the depths between which this camera draws it. */
typedef struct {
    const Cloud *cloud;
    const Level *level;
    float begins, ends, nearest;
    bool has_harmonics; /* that the picture needs */
} Layer;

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

/* Where some bounds may show, in pixels. No Gaussian within them is nearer than `nearest`. */
typedef struct {
    Floats low[2], high[2], nearest;
    Box box[LANES];
    unsigned open; /* a bit for each that may touch an open block */
} Outlook;

/* Of LANES bounds, whose fields are `width` apart. */
static inline __attribute__((always_inline)) Outlook project_bounds(const float *bounds, int width, const Layer *layer,
                                                                    const Lens *lens, const Grid *grid) {
    const Cloud *cloud = layer->cloud;
    Floats offset[3], half[3], reach = lens->reach_share * load(bounds + REACH * width), thickness = all(0);
    for (int k = 0; k < 3; k++) {
        Floats centre = load(bounds + (CENTRE + k) * width);
        offset[k] = centre - cloud->eye[k];
        /* The slack covers rounding, so that no Gaussian lands in front of its box. */
        half[k] = load(bounds + (HALF + k) * width);
        half[k] += 1e-6f * (half[k] + magnitude(centre) + fabsf(cloud->eye[k]));
        thickness += fabsf(cloud->view[2][k]) * half[k];
    }
    Floats depth = dot(cloud->view[2], offset), farthest = lesser(depth + thickness, all(layer->ends * (1 + FADE)));
    Outlook out = {.nearest = greater(depth - thickness, all(layer->nearest))};
    Floats per_nearest = 1.0f / out.nearest, per_farthest = 1.0f / farthest,
           per_depth = 1.0f / greater(depth, out.nearest);
    for (int axis = 0; axis < 2; axis++) {
        /* Measured from a plane through the eye and the box, or else from the picture's edge, the box is thinnest. */
        Floats aside = dot(cloud->view[axis], offset), extent = all(0);
        Floats tangent = clamped(aside * per_depth, lens->edges[axis][0], lens->edges[axis][1]);
        for (int k = 0; k < 3; k++) extent += magnitude(cloud->view[axis][k] - tangent * cloud->view[2][k]) * half[k];
        aside -= tangent * depth;
        Floats steepest =
            lesser(magnitude(tangent) + (magnitude(aside) + extent) * per_nearest, all(lens->steepest[axis]));
        extent += reach * root(1 + steepest * steepest); /* the Jacobian lengthens a Gaussian */
        Floats least = tangent + lesser((aside - extent) * per_nearest, (aside - extent) * per_farthest);
        Floats most = tangent + greater((aside + extent) * per_nearest, (aside + extent) * per_farthest);
        out.low[axis] = least * lens->focal[axis] + (lens->principal[axis] - lens->blur_reach);
        out.high[axis] = most * lens->focal[axis] + (lens->principal[axis] + lens->blur_reach);
    }
    out.open = boxes_around(out.low, out.high, grid, out.box) & ~bits_above(out.nearest, farthest);
    return out;
}

/* One side of a level's depths: `beyond` is how far inside it each Gaussian is, as a share of that depth. */
static inline Floats faded(Floats beyond, Ints is_drawn_here, uint64_t changes) {
    Ints bit = 1 << truncated(lane_numbers()), changing = ((int32_t)(changes & 0xffff) & bit) != 0;
    Floats ramp = clamped((beyond + FADE) * (FADE_OVERLAP / (2 * FADE)), 0, 1);
    return (Floats)((changing & (Ints)ramp) | (~changing & is_drawn_here & (Ints)all(1)));
}

/* A Gaussian that is the same in two levels is drawn from exactly one. */
static inline Floats weight_in(const Layer *layer, const Chunk *chunk, int first, Floats depth) {
    return faded(depth * (1 / layer->begins) - 1, depth >= layer->begins, chunk->is_new >> first) *
           faded(1 - depth * (1 / layer->ends), depth < layer->ends, chunk->gets_merged >> first);
}

/* A vector's brushes, field by field. */
enum { BRUSH_FIELDS = sizeof(Brush) / sizeof(float) };
typedef float Projected[BRUSH_FIELDS][LANES] __attribute__((aligned(sizeof(Floats))));
#define FIELD(name) out[offsetof(Brush, name) / sizeof(float)]

static inline Words brush_colours(Floats colours) {
    Words level = (Words)truncated(clamped(colours * WHITE + 0.5f, 0, INT16_MAX));
    return level | level << 16;
}

static inline Floats load_field(const float *field) {
#if LANES > 8
    __m256d next = _mm256_loadu_pd((const double *)((const char *)field + sizeof(Group)));
    return (Floats)_mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu_pd((const double *)field)), next, 1);
#else
    return load(field);
#endif
}

/* Projects LANES Gaussians from `first`, and returns a bit for each that touches the tile. */
static inline unsigned project_lanes(const Chunk *chunk, unsigned first, const Layer *layer, const Lens *lens,
                                     const Grid *grid, Projected out) {
    const Cloud *cloud = layer->cloud;
    const Rules *rules = &lens->rules;
    Floats offset[3], centre[2], image_axes[2][3], spread[2], reach[2], low[2], high[2], factor[6];
    for (int k = 0; k < 3; k++) offset[k] = load_field(&IN_CHUNK(chunk, mean[k], first)) - cloud->eye[k];
    for (int k = 0; k < 6; k++) factor[k] = load_field(&IN_CHUNK(chunk, factor[k], first));
    Floats depth = dot(cloud->view[2], offset), per_depth = 1.0f / depth;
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
    }

    /* The determinant as a sum of squares cannot cancel to rubbish. */
    Floats covariance = all(0), sharp_determinant = all(0), trace = spread[0] + spread[1];
    for (int j = 0; j < 3; j++) {
        int next = (j + 1) % 3;
        Floats area = image_axes[0][j] * image_axes[1][next] - image_axes[0][next] * image_axes[1][j];
        sharp_determinant += area * area;
        covariance += image_axes[0][j] * image_axes[1][j];
    }
    const float blur = rules->dilation + rules->filter;
    Floats determinant = sharp_determinant + blur * (trace + blur),
           log2_opacity = load_field(&IN_CHUNK(chunk, log2_opacity, first));
    if (rules->filter) { /* it spreads a Gaussian's light, and adds none */
        Floats kept = lesser((sharp_determinant + rules->dilation * (trace + rules->dilation)) / determinant, all(1));
        Floats weight = weight_in(layer, chunk, first, depth);
        /* Cutting a Gaussian off at an alpha loses as much light as that much more opacity brings. */
        log2_opacity = log_two(power_of_two(log2_opacity) * root(kept) * weight + lens->min_alpha);
    }

    Floats visible_sigmas_squared = LN_4 * (log2_opacity - rules->log2_min_alpha);
    for (int axis = 0; axis < 2; axis++) {
        reach[axis] = root(visible_sigmas_squared * (spread[axis] + blur));
        low[axis] = centre[axis] - (reach[axis] - 0.49f); /* pixels count at their centres */
        high[axis] = centre[axis] + (reach[axis] - 0.49f);
    }
    unsigned in_tile = boxes_around(low, high, grid, FIELD(box)) & bits_above(depth, all(NEAR_PLANE)) &
                       bits_above(visible_sigmas_squared, all(rules->filter));

    Floats per_variance_y = 1.0f / (spread[1] + blur), shear = covariance * per_variance_y;
    /* An overflowed determinant fills the picture. */
    Floats spread_x = lesser(root(LN_4 / LEVELS_PER_OCTAVE * determinant * per_variance_y), all(1e12f));
    Floats across = 1.0f / spread_x, down = root(per_variance_y * (LEVELS_PER_OCTAVE / LN_4));
    store(FIELD(across[0]), across);
    store(FIELD(across[1]), -shear * across);
    store(FIELD(across[2]), (shear * centre[1] - centre[0]) * across);
    store(FIELD(down[0]), down);
    store(FIELD(down[1]), -centre[1] * down);
    store(FIELD(peak), TOP_LEVEL + LEVELS_PER_OCTAVE * log2_opacity);
    for (int c = 0; c < 3; c++)
        store((&FIELD(colour))[c], (Floats)brush_colours(load_field(&IN_CHUNK(chunk, colour[c], first))));
    store(FIELD(depth), depth);
    store(FIELD(budget), LEVELS_PER_OCTAVE / LN_4 * visible_sigmas_squared);
    store(FIELD(x), centre[0] - (float)grid->tile.origin[0]);
    store(FIELD(dy_of_origin), (float)grid->tile.origin[1] + 0.5f - centre[1]);
    store(FIELD(spread_x), spread_x);
    store(FIELD(dy_of_rightmost), covariance * visible_sigmas_squared / reach[0]);
    return in_tile;
}

/* Returns a bit for each vector of the chunk that may show. */
static inline unsigned open_vectors(const Chunk *chunk, const Layer *layer, const Lens *lens, const Grid *grid) {
    unsigned groups = 0, vectors = 0;
    for (int first = 0; first < GROUPS; first += LANES)
        groups |= project_bounds((const float *)chunk->bounds + first, GROUPS, layer, lens, grid).open << first;
    for (int v = 0; v < CHUNK_SIZE / LANES; v++)
        vectors |= (unsigned)!!(groups >> v * LANES / GROUP_SIZE & (LANES > GROUP_SIZE ? 3 : 1)) << v;
    return LANES == GROUP_SIZE ? groups : vectors;
}

static inline void fetch(const void *start, size_t bytes) {
    for (size_t byte = 0; byte < bytes; byte += CACHE_LINE) __builtin_prefetch((const char *)start + byte);
}

static inline void copy_brush(const Projected projected, int index, Brush *brush) {
    for (int field = 0; field < BRUSH_FIELDS; field++)
        memcpy((char *)brush + field * sizeof(float), &projected[field][index], sizeof(float));
}

static void shade_by_view(const Layer *layer, const Chunk *chunk, int index, Brush *brush) {
    const Cloud *cloud = layer->cloud;
    size_t row = (size_t)(chunk - layer->level->chunks) * CHUNK_SIZE + (size_t)index;
    float offset[3], colour[LANES] = {0};
    for (int k = 0; k < 3; k++)
        offset[k] = IN_CHUNK(chunk, mean[k], index) - cloud->eye[k], colour[k] = IN_CHUNK(chunk, colour[k], index);
    const float *rest = layer->level->sh_rest + row * (size_t)cloud->rest_count * 3;
    add_view_dependent_colour(colour, rest, cloud->rest_count, offset);
    Words levels = brush_colours((Floats){colour[0], colour[1], colour[2]});
    memcpy(brush->colour, &levels, sizeof brush->colour);
}
