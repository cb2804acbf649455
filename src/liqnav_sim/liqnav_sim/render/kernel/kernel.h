/* The splat kernel's interface and the data that its parts share. ../reference.py states the same maths plainly. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

/* The rules of ../frame.py. */
#define NEAR_PLANE 0.01f
#define BLUR_VARIANCE 0.3f
#define LOG2_MIN_ALPHA -7.99435344f
#define MAX_ALPHA 0.999f
#define JACOBIAN_MARGIN 0.15f

#define MAX_LOG2_OPACITY 1.5f /* of a merged Gaussian, which stands for several opaque ones */

#define LN_4 1.38629436f /* exp(-d^2 / 2) = 2^(-d^2 / ln 4) */

/* Gaussians lie in groups and chunks of neighbours, under a tree of boxes. pack.c builds it, and ../levels.py holds it.
 */
enum { GROUP_SIZE = 8, GROUPS = 8, CHUNK_SIZE = GROUPS * GROUP_SIZE, BRANCHING = 16 };

/* What bounds some Gaussians: the box around their means, and how far the largest reaches. */
enum { CENTRE = 0, HALF = 3, REACH = 6, BOUNDS };

typedef struct {
    float mean[3][GROUP_SIZE];
    float factor[6][GROUP_SIZE]; /* the covariance's Cholesky factor, row by row */
    float log2_opacity[GROUP_SIZE];
    float colour[3][GROUP_SIZE];
} Group;

typedef struct {
    float bounds[BOUNDS][GROUPS];
    uint64_t is_new, gets_merged; /* a bit for each that the finer, and the coarser level lacks */
    uint64_t spare[2];
    Group groups[GROUPS];
} Chunk;

#define IN_CHUNK(chunk, field, index) (chunk)->groups[(index) / GROUP_SIZE].field[(index) % GROUP_SIZE]

typedef struct {
    float bounds[BOUNDS][BRANCHING];
    int32_t child[BRANCHING]; /* a branch's index, ~index for a chunk, or 0 for none */
} Branch;

/* All of a cloud, in the detail that is needed where a pixel is at least this many metres wide. */
typedef struct {
    const Chunk *chunks;
    const Branch *branches; /* the first is the root */
    const float *sh_rest;   /* [Gaussian][rest_count][3] */
    int32_t branch_count;
    float pixel;
} Level;

/* A scene or an object, with the camera given in its own frame. */
typedef struct {
    const Level *levels; /* the first is the cloud itself */
    int32_t level_count, rest_count;
    float view[3][3]; /* rows: right, down, ahead */
    float eye[3];
} Cloud;

typedef struct {
    int32_t size[2];
    float focal[2], principal[2];
} Camera;

/* The tangent of the viewing angle at a share of the picture's width or height. */
static inline float tangent_at(const Camera *camera, int axis, float share) {
    return (share * (float)camera->size[axis] - camera->principal[axis]) / camera->focal[axis];
}

/* What differs between exact pictures and those with level of detail. */
typedef struct {
    float dilation, filter; /* px^2 added to each covariance. Only the filter lowers the opacity to match */
    float log2_min_alpha, min_light;
} Rules;

typedef struct {
    const Cloud *clouds;
    int cloud_count;
    const Camera *camera;
    const Rules *rules;
    uint8_t *rgb; /* NULL for depth alone */
    float *depth;
} Picture;

/* A tile is one thread's piece of work. Its 64 columns of blocks make a row of them one machine word. */
enum { BLOCK_WIDTH = 4, TILE_WIDTH = 64 * BLOCK_WIDTH, TILE_HEIGHT = 144, TILE_ROW_MULTIPLE = 4 };

typedef struct {
    int origin[2], size[2];
} Tile;

typedef struct {
    void *items;
    size_t bytes;
} Buffer;

enum { LAYERS, NODES, NODE_HEAP, BRUSHES, FREE_BRUSHES, WAITING, READY, SORT_SPARE, SCRATCH_BUFFERS };

/* One thread's memory, kept between pictures. */
typedef struct {
    void *painter;
    Buffer buffers[SCRATCH_BUFFERS];
} Scratch;

/* High half: the bits of a positive depth, which order as integers do. Low half: an index. */
typedef uint64_t DepthKey;

static inline DepthKey depth_key(float depth, size_t index) {
    uint32_t bits;
    memcpy(&bits, &depth, sizeof bits);
    return (DepthKey)bits << 32 | index;
}

static inline int smaller(int a, int b) { return a < b ? a : b; }
static inline int divide_up(int a, int b) { return (a + b - 1) / b; }

enum { MAX_THREADS = 64, MAX_REST_COUNT = 15, CACHE_LINE = 64 };

/* Runs `count` tasks, each once, on up to `threads` threads. `worker` is below `threads`. */
typedef void Task(void *context, int index, int worker);
void share_out(int threads, int count, Task *task, void *context);

bool reserve(Buffer *buffer, size_t bytes);
void sort_by_depth(DepthKey *keys, DepthKey *spare, size_t count);
void add_view_dependent_colour(float colour[3], const float *rest, int rest_count, const float offset[3]);
void view_dependent_slopes(const float colour_slope[3], const float *rest, int rest_count, const float offset[3],
                           float *rest_slope, float offset_slope[3]);

/* tile.c and fit.c are built once for each instruction set, which ends the names that they define. */
#define JOINED(name, set) name##_##set
#define NAMED(name, set) JOINED(name, set)
#define BUILT(name) NAMED(name, INSTRUCTION_SET)

/* False means out of memory. */
typedef bool DrawTile(const Picture *picture, Tile tile, Scratch *scratch);
DrawTile draw_tile_baseline, draw_tile_avx2, draw_tile_avx512;

typedef struct Renderer Renderer;
EXPORT const char *splat_instruction_set(int rank);
EXPORT Renderer *splat_renderer_new(int threads, int instruction_set_rank);
EXPORT void splat_renderer_free(Renderer *renderer);
/* Draws `count` pictures, one after the other in `rgb` and `depth`. `clouds` is [count][cloud_count]. */
EXPORT int splat_render(Renderer *renderer, int count, const Cloud *clouds, int cloud_count, const Camera *camera,
                        const Rules *rules, uint8_t *rgb, float *depth);

/* The arrays of ../../splats/cloud.py. */
typedef struct {
    const float (*means)[3], (*scales)[3], (*quaternions)[4], *opacities, (*colours)[3];
} Source;

/* Packs the Gaussians in `rows`, and leaves `rows` in their packed order. Zero means out of memory. */
EXPORT int splat_pack(const Source *source, int32_t *rows, int count, Chunk *chunks, Branch *branches);

/* A group's fields, for one. */
typedef struct {
    float mean[3], factor[6], log2_opacity, colour[3];
} Splat;

/* `joined` has a bit for each Gaussian of the finer level that is gone. The rest have a row for each of the coarser. */
typedef struct {
    uint64_t *joined;
    Splat *gaussians;
    float *sh_rest;
    uint8_t *is_new;
} Merged;

/* Joins what cannot be told apart where a pixel is this wide, and returns how many Gaussians are left. */
EXPORT int splat_merge(const Chunk *chunks, const float *sh_rest, int count, int rest_count, float pixel, Merged *out);
EXPORT int splat_pack_merged(const Splat *gaussians, int32_t *rows, int count, Chunk *chunks, Branch *branches);

static inline void rotation_of(const float quaternion[4], double rotation[3][3]) {
    double w = quaternion[0], x = quaternion[1], y = quaternion[2], z = quaternion[3];
    const double rows[3][3] = {{1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)},
                               {2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)},
                               {2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)}};
    memcpy(rotation, rows, sizeof rows);
}

/* The constants of ../../scenes/solids.py. `origin` is the voxel that the others are counted from. */
typedef struct {
    double voxel, spread, max_sigma, samples_per_metre, solid_area, origin[3], opaque, opaque_weight;
} ShadeRule;

/* Returns [solid_count][3] voxels, or NULL when out of memory. */
EXPORT int32_t *splat_solids(const Source *source, int count, const ShadeRule *rule, int64_t *solid_count);
EXPORT void splat_solids_free(int32_t *voxels);

/* Blends into pixels of red, green, blue and light. `seen` gives only the camera and the harmonics. */
EXPORT int splat_render_textbook(const Source *source, int count, const Cloud *seen, const Camera *camera,
                                 float (*pixels)[4]);
