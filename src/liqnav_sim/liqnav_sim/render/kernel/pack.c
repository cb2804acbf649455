/* Orders Gaussians as the leaves of a k-d tree, and writes their chunks and the branches above them. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "kernel.h"

#define INVISIBLE_LOG2_OPACITY -100.0f

/* Reach counts as a fourth coordinate, so one huge Gaussian does not bloat a chunk of small ones. */
enum { COORDINATES = 4, SAMPLES = 256 };

typedef struct {
    float at[COORDINATES];
    int32_t row;
} Point;

typedef struct {
    float low[COORDINATES], high[COORDINATES];
} Extent;

typedef struct {
    const Source *source; /* or else */
    const Splat *merged;
    Point *points;
    Chunk *chunks;
    Branch *branches;
    int branch_count;
} Packing;

static const Extent NOTHING = {{INFINITY, INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY, -INFINITY}};

static inline float larger(float a, float b) { return a > b ? a : b; }

static inline void include(Extent *extent, const float at[COORDINATES]) {
    for (int k = 0; k < COORDINATES; k++) {
        extent->low[k] = at[k] < extent->low[k] ? at[k] : extent->low[k];
        extent->high[k] = larger(at[k], extent->high[k]);
    }
}

static Extent extent_of(const Point *points, int count) {
    Extent extent = NOTHING;
    for (int i = 0; i < count; i += 1 + count / SAMPLES) include(&extent, points[i].at);
    return extent;
}

/* Moves the points below `limit` to the front, without a branch, and returns how many there are. */
static int partition(Point *points, int count, int axis, float limit) {
    int below = 0;
    for (int i = 0; i < count; i++) {
        Point point = points[i];
        bool is_below = points[i].at[axis] < limit;
        points[i] = points[below];
        points[below] = point;
        below += is_below;
    }
    return below;
}

/* Quickselect: moves the `wanted` lowest points to the front. Random pivots keep sorted files from being slow. */
static void select_lowest(Point *points, int count, int wanted, int axis) {
    for (uint64_t random = 1; 0 < wanted && wanted < count;) {
        float drawn[3];
        for (int i = 0; i < 3; i++) {
            random = random * 6364136223846793005u + 1442695040888963407u;
            drawn[i] = points[(random >> 32) * (uint64_t)count >> 32].at[axis];
        }
        float pivot = larger(fminf(drawn[0], drawn[1]), fminf(larger(drawn[0], drawn[1]), drawn[2]));
        int below = partition(points, count, axis, pivot);
        if (below > wanted) {
            count = below;
            continue;
        }
        /* Those equal to it. The float after zero is zero again in a process that flushes denormals. */
        if (!below) below = partition(points, count, axis, larger(nextafterf(pivot, INFINITY), pivot + FLT_MIN));
        points += below, count -= below, wanted -= below;
    }
}

/* Gram-Schmidt on the rows of rotation times scales. Forming the covariance first would lose a thin axis. */
static void cholesky_factor(const float quaternion[4], const float scales[3], float factor[6]) {
    double rows[3][3];
    rotation_of(quaternion, rows);
    for (int i = 0; i < 3; i++) {
        double *row = rows[i];
        for (int k = 0; k < 3; k++) row[k] *= scales[k];
        for (int j = 0; j < i; j++) {
            double along = row[0] * rows[j][0] + row[1] * rows[j][1] + row[2] * rows[j][2];
            for (int k = 0; k < 3; k++) row[k] -= along * rows[j][k];
            *factor++ = (float)along;
        }
        double length = sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2]), inverse = length ? 1 / length : 0;
        for (int k = 0; k < 3; k++) row[k] *= inverse;
        *factor++ = (float)length;
    }
}

static Splat gaussian_of(const Source *source, int row) {
    Splat gaussian = {.log2_opacity = log2f(source->opacities[row])};
    cholesky_factor(source->quaternions[row], source->scales[row], gaussian.factor);
    memcpy(gaussian.colour, source->colours[row], sizeof gaussian.colour);
    return gaussian;
}

static void fill_chunk(Chunk *chunk, const Packing *packing, const Point *points, int count) {
    const Source *source = packing->source;
    for (int i = 0; source && i < count; i++) {
        int row = points[i].row;
        __builtin_prefetch(source->quaternions[row]), __builtin_prefetch(source->scales[row]);
        __builtin_prefetch(source->colours[row]), __builtin_prefetch(&source->opacities[row]);
    }
    for (int i = 0; i < CHUNK_SIZE; i++) {
        const Point *point = &points[smaller(i, count - 1)];
        Splat gaussian = source ? gaussian_of(source, point->row) : packing->merged[point->row];
        for (int k = 0; k < 6; k++) IN_CHUNK(chunk, factor[k], i) = gaussian.factor[k];
        for (int k = 0; k < 3; k++)
            IN_CHUNK(chunk, mean[k], i) = point->at[k], IN_CHUNK(chunk, colour[k], i) = gaussian.colour[k];
        IN_CHUNK(chunk, log2_opacity, i) = i < count ? gaussian.log2_opacity : INVISIBLE_LOG2_OPACITY;
    }
}

/* Cutting near the middle, and not at the median, parts a sparse background from the rooms within it. */
static int children_below_middle(const Point *points, int count, int share, const Extent *extent, int axis) {
    int below = 0, stride = 1 + count / SAMPLES;
    for (int i = 0; i < count; i += stride)
        below += stride * (2 * points[i].at[axis] < extent->low[axis] + extent->high[axis]);
    int children = (below + share / 2) / share;
    return children < 1 ? 1 : smaller(children, divide_up(count, share) - 1);
}

/* Shares a run of points among the boxes from `slot` on, `share` to each. Returns their extent. */
static Extent fill_boxes(Packing *packing, float *bounds, int32_t *child, int slot, int first, int count, int share) {
    Point *points = packing->points + first;
    Extent extent = extent_of(points, count);
    if (count > share) {
        int axis = 0;
        for (int k = 1; k < COORDINATES; k++)
            if (extent.high[k] - extent.low[k] > extent.high[axis] - extent.low[axis]) axis = k;
        int children = children_below_middle(points, count, share, &extent, axis), split = children * share;
        select_lowest(points, count, split, axis);
        extent = fill_boxes(packing, bounds, child, slot, first, split, share);
        Extent rest = fill_boxes(packing, bounds, child, slot + children, first + split, count - split, share);
        include(&extent, rest.low), include(&extent, rest.high);
        return extent;
    }
    if (share == CHUNK_SIZE) {
        Chunk *chunk = &packing->chunks[~(child[slot] = ~(first / CHUNK_SIZE))];
        fill_boxes(packing, (float *)chunk->bounds, NULL, 0, first, count, GROUP_SIZE);
        fill_chunk(chunk, packing, points, count);
    } else if (share > CHUNK_SIZE) {
        Branch *branch = &packing->branches[child[slot] = packing->branch_count++];
        extent = fill_boxes(packing, (float *)branch->bounds, branch->child, 0, first, count, share / BRANCHING);
    }
    int width = share == GROUP_SIZE ? GROUPS : BRANCHING;
    for (int k = 0; k < 3; k++) {
        bounds[(CENTRE + k) * width + slot] = (extent.low[k] + extent.high[k]) / 2;
        bounds[(HALF + k) * width + slot] = (extent.high[k] - extent.low[k]) / 2;
    }
    bounds[REACH * width + slot] = extent.high[3];
    return extent;
}

/* The longest axis is no longer than the fourth root of the sum of the covariance's squares. */
static float longest_axis(const float factor[6]) {
    const double f[6] = {factor[0], factor[1], factor[2], factor[3], factor[4], factor[5]};
    double xx = f[0] * f[0], yy = f[1] * f[1] + f[2] * f[2], zz = f[3] * f[3] + f[4] * f[4] + f[5] * f[5];
    double xy = f[0] * f[1], xz = f[0] * f[3], yz = f[1] * f[3] + f[2] * f[4];
    return (float)sqrt(sqrt(xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)));
}

static Point point_of(const Packing *packing, int row) {
    const Source *source = packing->source;
    const float *mean = source ? source->means[row] : packing->merged[row].mean,
                *scale = source ? source->scales[row] : NULL;
    float log2_opacity = source ? log2f(source->opacities[row]) : packing->merged[row].log2_opacity;
    float longest = source ? larger(fabsf(scale[0]), larger(fabsf(scale[1]), fabsf(scale[2])))
                           : longest_axis(packing->merged[row].factor);
    return (Point){{mean[0], mean[1], mean[2], sqrtf(LN_4 * larger(log2_opacity - LOG2_MIN_ALPHA, 0)) * longest}, row};
}

static bool pack(Packing packing, int32_t *rows, int count) {
    if (!count) return true;
    if (!(packing.points = malloc((size_t)count * sizeof(Point)))) return false;
    for (int i = 0; i < count; i++) packing.points[i] = point_of(&packing, rows[i]);
    int share = CHUNK_SIZE;
    while (divide_up(count, share) > BRANCHING) share *= BRANCHING;
    fill_boxes(&packing, (float *)packing.branches->bounds, packing.branches->child, 0, 0, count, share);
    for (int i = 0; i < count; i++) rows[i] = packing.points[i].row;
    free(packing.points);
    return true;
}

int splat_pack(const Source *source, int32_t *rows, int count, Chunk *chunks, Branch *branches) {
    return pack((Packing){source, NULL, NULL, chunks, branches, 1}, rows, count);
}

int splat_pack_merged(const Splat *gaussians, int32_t *rows, int count, Chunk *chunks, Branch *branches) {
    return pack((Packing){NULL, gaussians, NULL, chunks, branches, 1}, rows, count);
}
