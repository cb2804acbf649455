/* One trainable Gaussian's footprint, and the way back from the footprint's slopes to its own. */
#pragma once

#include "fit.h"
#include "fit_sweep.h"

typedef struct {
    float offset[3], depth, opacity, quaternion[4], per_quaternion_length;
    float tangent[2], jacobian[2][3], axes[3][3], image_axes[2][3];
    bool clamped[2];
} Projection;

/* Sums over a footprint's pixels. w is the slope of ln(alpha), and v is the inverse covariance times the offset. */
enum {
    SUM_W,
    SUM_WV,
    SUM_WVV = SUM_WV + 2,
    SUM_ABS_WV = SUM_WVV + 3,
    SUM_COLOUR = SUM_ABS_WV + 2,
    SUM_WEIGHT = SUM_COLOUR + 3,
    SUM_DEPTH,
    SUMS
};

static inline float dot3(const float a[3], const float b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/* False if the Gaussian is certainly not in the picture. */
static inline bool project(const Gaussian *g, const Step *step, Projection *p) {
    const Camera *camera = &step->camera;
    for (int k = 0; k < 3; k++) p->offset[k] = g->mean[k] - step->eye[k];
    p->depth = dot3(step->view[2], p->offset);
    if (!(p->depth > NEAR_PLANE)) return false;
    float per_depth = 1 / p->depth, scale[3], longest = 0;
    for (int j = 0; j < 3; j++) scale[j] = expf(g->log_scale[j]), longest = scale[j] > longest ? scale[j] : longest;
    for (int axis = 0; axis < 2; axis++) {
        float tangent = p->tangent[axis] = dot3(step->view[axis], p->offset) * per_depth;
        float low = tangent_at(camera, axis, -JACOBIAN_MARGIN), high = tangent_at(camera, axis, 1 + JACOBIAN_MARGIN);
        float held = tangent < low ? low : tangent > high ? high : tangent;
        if (fabsf(tangent - held) > 3.4f * longest * per_depth * (1 + fabsf(held)) + 2 / camera->focal[axis])
            return false;
        p->clamped[axis] = held != tangent;
        for (int k = 0; k < 3; k++)
            p->jacobian[axis][k] = (step->view[axis][k] - held * step->view[2][k]) * per_depth * camera->focal[axis];
    }
    p->opacity = 1 / (1 + expf(-g->logit_opacity));
    p->per_quaternion_length =
        1 / sqrtf(g->quaternion[0] * g->quaternion[0] + dot3(g->quaternion + 1, g->quaternion + 1));
    for (int i = 0; i < 4; i++) p->quaternion[i] = g->quaternion[i] * p->per_quaternion_length;
    float w = p->quaternion[0], x = p->quaternion[1], y = p->quaternion[2], z = p->quaternion[3];
    const float directions[3][3] = {{1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)},
                                    {2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)},
                                    {2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)}};
    for (int j = 0; j < 3; j++) {
        for (int k = 0; k < 3; k++) p->axes[j][k] = directions[j][k] * scale[j];
        for (int axis = 0; axis < 2; axis++) p->image_axes[axis][j] = dot3(p->jacobian[axis], p->axes[j]);
    }
    return true;
}

/* The footprint, and its inclusive range of pixels as [axis][end]. False if it covers none. */
static inline bool find_footprint(const Gaussian *g, const Step *step, Footprint *f, int16_t pixels[2][2]) {
    Projection p;
    if (!project(g, step, &p)) return false;
    f->log2_opacity = log2f(p.opacity);
    float visible_sigmas_squared = LN_4 * (f->log2_opacity - LOG2_MIN_ALPHA), spread[2];
    if (!(visible_sigmas_squared > 0)) return false;
    for (int axis = 0; axis < 2; axis++) {
        spread[axis] = dot3(p.image_axes[axis], p.image_axes[axis]);
        f->centre[axis] = p.tangent[axis] * step->camera.focal[axis] + step->camera.principal[axis];
        float reach = sqrtf(visible_sigmas_squared * (spread[axis] + BLUR_VARIANCE)) - 0.49f;
        float low = f->centre[axis] - reach, high = f->centre[axis] + reach, size = (float)step->camera.size[axis];
        if (!(high > 0 && low < size && low <= high)) return false;
        pixels[axis][0] = (int16_t)(low > 0 ? low : 0);
        pixels[axis][1] = (int16_t)(high < size ? high : size - 1);
    }
    float determinant = BLUR_VARIANCE * (spread[0] + spread[1] + BLUR_VARIANCE), variance_y = spread[1] + BLUR_VARIANCE;
    for (int j = 0; j < 3; j++) {
        float area =
            p.image_axes[0][j] * p.image_axes[1][(j + 1) % 3] - p.image_axes[0][(j + 1) % 3] * p.image_axes[1][j];
        determinant += area * area;
    }
    f->shear = dot3(p.image_axes[0], p.image_axes[1]) / variance_y;
    f->sharpness[0] = sqrtf(variance_y / (LN_4 * determinant));
    f->sharpness[1] = sqrtf(1 / (LN_4 * variance_y));
    f->depth = p.depth;
    memcpy(f->colour, g->colour, sizeof f->colour);
    if (step->rest_count) add_view_dependent_colour(f->colour, g->rest, step->rest_count, p.offset);
    return f->sharpness[0] > 0;
}

static inline void find_slopes(const Gaussian *g, const Step *step, const Footprint *f, const float sums[SUMS],
                               Gaussian *slope) {
    Projection p;
    if (!project(g, step, &p)) return;
    /* The covariance's slope is half the sum of w v v', and the covariance is image_axes image_axes'. */
    float jacobian_slope[2][3] = {0}, torque[3] = {0};
    for (int j = 0; j < 3; j++) {
        float axis_slope[3] = {0};
        for (int axis = 0; axis < 2; axis++) {
            float image_slope =
                sums[SUM_WVV + axis] * p.image_axes[0][j] + sums[SUM_WVV + axis + 1] * p.image_axes[1][j];
            for (int k = 0; k < 3; k++) {
                axis_slope[k] += image_slope * p.jacobian[axis][k];
                jacobian_slope[axis][k] += image_slope * p.axes[j][k];
            }
        }
        slope->log_scale[j] = dot3(axis_slope, p.axes[j]);
        for (int k = 0; k < 3; k++)
            torque[k] +=
                p.axes[j][(k + 1) % 3] * axis_slope[(k + 2) % 3] - p.axes[j][(k + 2) % 3] * axis_slope[(k + 1) % 3];
    }
    /* A turn by the small angle a adds (0, a / 2) q to the quaternion, so its slope is 2 (0, torque) q. */
    const float *vector = p.quaternion + 1, twice = 2 * p.per_quaternion_length;
    slope->quaternion[0] = -twice * dot3(torque, vector);
    for (int k = 0; k < 3; k++) {
        float cross = torque[(k + 1) % 3] * vector[(k + 2) % 3] - torque[(k + 2) % 3] * vector[(k + 1) % 3];
        slope->quaternion[1 + k] = twice * (p.quaternion[0] * torque[k] + cross);
    }

    for (int k = 0; k < 3; k++) slope->mean[k] = sums[SUM_DEPTH] * step->view[2][k];
    for (int axis = 0; axis < 2; axis++) {
        float focal = step->camera.focal[axis], tangent_slope = focal * sums[SUM_WV + axis];
        if (!p.clamped[axis]) tangent_slope -= focal / p.depth * dot3(jacobian_slope[axis], step->view[2]);
        float depth_slope = -(tangent_slope * p.tangent[axis] + dot3(jacobian_slope[axis], p.jacobian[axis]));
        for (int k = 0; k < 3; k++)
            slope->mean[k] += (tangent_slope * step->view[axis][k] + depth_slope * step->view[2][k]) / p.depth;
    }
    slope->logit_opacity = sums[SUM_W] * (1 - p.opacity);
    for (int c = 0; c < 3; c++) slope->colour[c] = f->colour[c] > 0 ? sums[SUM_COLOUR + c] : 0;
    if (step->rest_count)
        view_dependent_slopes(slope->colour, g->rest, step->rest_count, p.offset, slope->rest, slope->mean);
}
