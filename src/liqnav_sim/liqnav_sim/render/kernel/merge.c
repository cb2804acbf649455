/* Makes a coarser level: within each chunk, joins the pair whose joining shows least, again and again. */
#include <math.h>
#include <stdlib.h>

#include "kernel.h"
#include "lanes.h"

/* Lengths are in pixels of the level that is made. The weights were tuned for PSNR at a fixed time, on real scans. */
#define MOST_ERROR 0.3f
#define FILTER 0.33f /* px^2; detail finer than this costs little to lose */
#define SLIVER 0.02f /* px^2, the least that any Gaussian is drawn across */
#define SHAPE_WEIGHT 0.21f
#define DISTANCE_WEIGHT 0.01f /* this keeps depth true */
#define INHERITED_SHARE 0.24f
#define MASS_POWER 0.825f
#define LOG2_OVERLAP -0.25f /* opaque parts hide some of each other */

enum { XX, XY, YY, XZ, YZ, ZZ, MOMENTS };
static const int ROW_OF[MOMENTS] = {0, 1, 1, 2, 2, 2}, COLUMN_OF[MOMENTS] = {0, 0, 1, 0, 1, 2};

typedef struct {
    float mean[3][CHUNK_SIZE], covariance[MOMENTS][CHUNK_SIZE], colour[3][CHUNK_SIZE];
    float mass[CHUNK_SIZE];        /* opacity times area; 0 for one that has been joined to another */
    float log2_volume[CHUNK_SIZE]; /* of the filtered covariance */
    float error[CHUNK_SIZE];       /* of the joins that made it */
    float rest[CHUNK_SIZE][3 * MAX_REST_COUNT];
    float cost[CHUNK_SIZE][CHUNK_SIZE], cheapest[CHUNK_SIZE];
} Cluster;

static float area_of(const Cluster *g, int i) {
    double c[MOMENTS];
    for (int m = 0; m < MOMENTS; m++) c[m] = g->covariance[m][i] + (ROW_OF[m] == COLUMN_OF[m]) * SLIVER;
    double minors = c[XX] * c[YY] + c[YY] * c[ZZ] + c[ZZ] * c[XX] - c[XY] * c[XY] - c[XZ] * c[XZ] - c[YZ] * c[YZ];
    return (float)sqrt(fmax(minors, SLIVER * SLIVER));
}

static inline Floats log2_volume_of(const Floats c[MOMENTS]) {
    Floats filter = FILTER + 1e-4f * (c[XX] + c[YY] + c[ZZ]); /* or rounding would be all of a huge disc's thickness */
    Floats xx = c[XX] + filter, yy = c[YY] + filter, zz = c[ZZ] + filter;
    Floats determinant =
        xx * (yy * zz - c[YZ] * c[YZ]) - c[XY] * (c[XY] * zz - c[YZ] * c[XZ]) + c[XZ] * (c[XY] * c[YZ] - yy * c[XZ]);
    return 0.5f * log_two(greater(determinant, filter * filter * filter));
}

static void measure_volumes(Cluster *g, int first) {
    Floats covariance[MOMENTS];
    for (int m = 0; m < MOMENTS; m++) covariance[m] = load(&g->covariance[m][first]);
    store(&g->log2_volume[first], log2_volume_of(covariance));
}

/* Estimates the squared error in the picture from joining i to each of the first `count`. The shape's part is from
   Runnalls' bound on the divergence between a pair of Gaussians and the one with the same moments. */
static void price(Cluster *g, int i, int count) {
    for (int first = 0; first < count; first += LANES) {
        Floats theirs = load(&g->mass[first]), mass = theirs + g->mass[i], share = theirs / mass, own = 1 - share;
        Floats apart[3], joined[MOMENTS], unlike = all(0);
        for (int k = 0; k < 3; k++) {
            apart[k] = load(&g->mean[k][first]) - g->mean[k][i];
            Floats difference = load(&g->colour[k][first]) - g->colour[k][i];
            unlike += difference * difference + DISTANCE_WEIGHT * apart[k] * apart[k];
        }
        for (int m = 0; m < MOMENTS; m++)
            joined[m] = own * g->covariance[m][i] +
                        share * (load(&g->covariance[m][first]) + own * apart[ROW_OF[m]] * apart[COLUMN_OF[m]]);
        Floats growth = log2_volume_of(joined) - own * g->log2_volume[i] - share * load(&g->log2_volume[first]);
        Floats weight = 0x1p40f * power_of_two(clamped(MASS_POWER * log_two(mass) - 40, -126, 0));
        Floats cost = weight * (SHAPE_WEIGHT * growth * growth + own * share * unlike) +
                      INHERITED_SHARE * (load(&g->error[first]) + g->error[i]);
        store(&g->cost[i][first], where_above(theirs, all(0), lesser(cost, all(INFINITY)), all(INFINITY)));
    }
    g->cost[i][i] = INFINITY;
    for (int j = 0; j < count; j++) g->cost[j][i] = g->cost[i][j];
}

static int place_of_least(const float values[CHUNK_SIZE]) {
    Floats least = load(values);
    for (int first = LANES; first < CHUNK_SIZE; first += LANES) least = lesser(load(&values[first]), least);
    float value = least[0];
    for (int lane = 1; lane < LANES; lane++) value = least[lane] < value ? least[lane] : value;
    uint64_t greater_ones = 0;
    for (int first = 0; first < CHUNK_SIZE; first += LANES)
        greater_ones |= (uint64_t)bits_above(load(&values[first]), all(value)) << first;
    return __builtin_ctzll(~greater_ones);
}

static void join(Cluster *g, int i, int j, int rest_floats) {
    float share = g->mass[j] / (g->mass[i] + g->mass[j]), apart[3];
    for (int k = 0; k < 3; k++) {
        apart[k] = g->mean[k][j] - g->mean[k][i];
        g->mean[k][i] += share * apart[k];
        g->colour[k][i] += share * (g->colour[k][j] - g->colour[k][i]);
    }
    for (int m = 0; m < MOMENTS; m++)
        g->covariance[m][i] +=
            share * (g->covariance[m][j] - g->covariance[m][i] + (1 - share) * apart[ROW_OF[m]] * apart[COLUMN_OF[m]]);
    for (int k = 0; k < rest_floats; k++) g->rest[i][k] += share * (g->rest[j][k] - g->rest[i][k]);
    g->mass[i] += g->mass[j], g->error[i] = g->cost[i][j];
    g->mass[j] = 0, g->cheapest[j] = INFINITY;
    for (int k = 0; k < CHUNK_SIZE; k++) g->cost[k][j] = INFINITY;
    measure_volumes(g, i / LANES * LANES);
    price(g, i, CHUNK_SIZE);
    g->cheapest[i] = 0;
}

static void read_cluster(Cluster *g, const Chunk *chunk, int count, float pixel) {
    for (int i = 0; i < CHUNK_SIZE; i++) {
        float factor[3][3] = {0};
        for (int m = 0; m < MOMENTS; m++) factor[ROW_OF[m]][COLUMN_OF[m]] = IN_CHUNK(chunk, factor[m], i) / pixel;
        for (int m = 0; m < MOMENTS; m++) {
            const float *a = factor[ROW_OF[m]], *b = factor[COLUMN_OF[m]];
            g->covariance[m][i] = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        }
        for (int k = 0; k < 3; k++) {
            g->mean[k][i] = (IN_CHUNK(chunk, mean[k], i) - IN_CHUNK(chunk, mean[k], 0)) / pixel;
            g->colour[k][i] = IN_CHUNK(chunk, colour[k], i);
        }
        g->mass[i] = i < count ? exp2f(IN_CHUNK(chunk, log2_opacity, i)) * area_of(g, i) : 0;
        g->error[i] = 0, g->cheapest[i] = g->mass[i] ? 0 : INFINITY;
    }
    for (int first = 0; first < CHUNK_SIZE; first += LANES) measure_volumes(g, first);
}

/* Returns a bit for each Gaussian that was joined. `cheapest` is only ever too low, and is corrected when it matters.
 */
static uint64_t join_all(Cluster *g, int rest_floats) {
    uint64_t joined = 0;
    for (int i = 0; i < CHUNK_SIZE; i++) price(g, i, i);
    for (int i = 0; i < CHUNK_SIZE; i++)
        for (int k = 0; !g->mass[i] && k < CHUNK_SIZE; k++) g->cost[k][i] = INFINITY;
    for (int i; g->cheapest[i = place_of_least(g->cheapest)] < MOST_ERROR;) {
        int j = place_of_least(g->cost[i]);
        if (g->cost[i][j] > g->cheapest[i]) {
            g->cheapest[i] = g->cost[i][j];
        } else {
            join(g, i, j, rest_floats);
            joined |= 1ull << i | 1ull << j;
        }
    }
    return joined;
}

static Splat joined_gaussian(const Cluster *g, int i, const Chunk *chunk, float pixel) {
    const float log2_opacity = log2f(g->mass[i] / area_of(g, i)) + LOG2_OVERLAP;
    Splat out = {.log2_opacity = fminf(log2_opacity, MAX_LOG2_OPACITY)};
    /* What is too opaque grows instead, and keeps its outline at half alpha. Else walls would open. */
    const float growth = sqrtf(fmaxf((log2_opacity + 1) / (MAX_LOG2_OPACITY + 1), 1));
    double factor[3][3] = {0};
    for (int m = 0; m < MOMENTS; m++) {
        int row = ROW_OF[m], column = COLUMN_OF[m];
        double left = g->covariance[m][i], least = 1e-6 * g->covariance[row * (row + 3) / 2][i] + 1e-12;
        for (int k = 0; k < column; k++) left -= factor[row][k] * factor[column][k];
        factor[row][column] = row == column ? sqrt(fmax(left, least)) : left / factor[column][column];
        out.factor[m] = (float)factor[row][column] * growth * pixel;
    }
    for (int k = 0; k < 3; k++)
        out.mean[k] = IN_CHUNK(chunk, mean[k], 0) + g->mean[k][i] * pixel, out.colour[k] = g->colour[k][i];
    return out;
}

static Splat gaussian_in(const Chunk *chunk, int i) {
    Splat out = {.log2_opacity = IN_CHUNK(chunk, log2_opacity, i)};
    for (int m = 0; m < MOMENTS; m++) out.factor[m] = IN_CHUNK(chunk, factor[m], i);
    for (int k = 0; k < 3; k++)
        out.mean[k] = IN_CHUNK(chunk, mean[k], i), out.colour[k] = IN_CHUNK(chunk, colour[k], i);
    return out;
}

int splat_merge(const Chunk *chunks, const float *sh_rest, int given, int rest_count, float pixel, Merged *out) {
    const size_t rest_floats = 3 * (size_t)rest_count, rest_bytes = rest_floats * sizeof(float);
    size_t count = 0;
    Cluster cluster;
    for (int c = 0; c * CHUNK_SIZE < given; c++) {
        read_cluster(&cluster, &chunks[c], given - c * CHUNK_SIZE, pixel);
        for (size_t i = 0; i < CHUNK_SIZE && cluster.mass[i]; i++)
            memcpy(cluster.rest[i], sh_rest + ((size_t)c * CHUNK_SIZE + i) * rest_floats, rest_bytes);
        uint64_t joined = out->joined[c] = join_all(&cluster, (int)rest_floats);
        for (int i = 0; i < CHUNK_SIZE; i++) {
            if (!cluster.mass[i]) continue;
            out->is_new[count] = joined >> i & 1;
            out->gaussians[count] =
                joined >> i & 1 ? joined_gaussian(&cluster, i, &chunks[c], pixel) : gaussian_in(&chunks[c], i);
            memcpy(out->sh_rest + count++ * rest_floats, cluster.rest[i], rest_bytes);
        }
    }
    return (int)count;
}
