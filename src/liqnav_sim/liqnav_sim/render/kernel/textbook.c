/* The yardstick of `liqnav bench`: project every Gaussian, sort them all, and blend each over its square, pixel by
   pixel. It skips finished pixels, and is compiled with the same optimisation as the rest. */
#include <math.h>
#include <stdlib.h>

#include "kernel.h"

#define FINISHED 1e-4f

typedef struct {
    float centre[2], reach[2], inverse[3]; /* of the covariance: xx, xy, yy */
    int32_t row;
} Ellipse;

static bool project(const Source *source, int row, const Cloud *seen, const Camera *camera, Ellipse *out,
                    float *depth) {
    float point[3] = {0}, axes[2][3] = {0}, variance[2];
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++) point[i] += seen->view[i][k] * (source->means[row][k] - seen->eye[k]);
    if (!((*depth = point[2]) > NEAR_PLANE)) return false;
    double rotation[3][3];
    rotation_of(source->quaternions[row], rotation);
    for (int axis = 0; axis < 2; axis++) {
        float tangent = point[axis] / point[2], *own = axes[axis];
        float lowest = tangent_at(camera, axis, -JACOBIAN_MARGIN),
              highest = tangent_at(camera, axis, 1 + JACOBIAN_MARGIN);
        out->centre[axis] = tangent * camera->focal[axis] + camera->principal[axis];
        tangent = tangent < lowest ? lowest : tangent > highest ? highest : tangent;
        for (int j = 0; j < 3; j++) {
            for (int k = 0; k < 3; k++)
                own[j] += (seen->view[axis][k] - tangent * seen->view[2][k]) * (float)rotation[k][j];
            own[j] *= source->scales[row][j] * camera->focal[axis] / point[2];
        }
        variance[axis] = own[0] * own[0] + own[1] * own[1] + own[2] * own[2] + BLUR_VARIANCE;
        float reach = out->reach[axis] = sqrtf(-LOG2_MIN_ALPHA * LN_4 * variance[axis]);
        if (!(out->centre[axis] + reach > 0 && out->centre[axis] - reach < (float)camera->size[axis])) return false;
    }
    double covariance = axes[0][0] * axes[1][0] + axes[0][1] * axes[1][1] + axes[0][2] * axes[1][2];
    double per_determinant = 1 / ((double)variance[0] * variance[1] - covariance * covariance);
    const double inverse[3] = {variance[1], -covariance, variance[0]};
    for (int i = 0; i < 3; i++) out->inverse[i] = (float)(inverse[i] * per_determinant);
    out->row = row;
    return true;
}

static void blend(const Ellipse *e, float opacity, const float colour[3], const Camera *camera, float (*pixels)[4]) {
    int first[2], last[2];
    for (int axis = 0; axis < 2; axis++) {
        first[axis] = (int)fmaxf(e->centre[axis] - e->reach[axis], 0);
        last[axis] = (int)fminf(e->centre[axis] + e->reach[axis], (float)camera->size[axis] - 1);
    }
    for (int y = first[1]; y <= last[1]; y++) {
        for (int x = first[0]; x <= last[0]; x++) {
            float *pixel = pixels[y * camera->size[0] + x];
            if (pixel[3] < FINISHED) continue;
            float dx = (float)x + 0.5f - e->centre[0], dy = (float)y + 0.5f - e->centre[1];
            float alpha =
                opacity * expf(-0.5f * (e->inverse[0] * dx * dx + e->inverse[2] * dy * dy) - e->inverse[1] * dx * dy);
            if (!(alpha >= 1 / 255.0f)) continue;
            float weight = pixel[3] * (alpha < MAX_ALPHA ? alpha : MAX_ALPHA);
            for (int c = 0; c < 3; c++) pixel[c] += weight * colour[c];
            pixel[3] -= weight;
        }
    }
}

int splat_render_textbook(const Source *source, int count, const Cloud *seen, const Camera *camera,
                          float (*pixels)[4]) {
    Ellipse *ellipses = malloc(((size_t)count + 1) * sizeof *ellipses);
    DepthKey *order = ellipses ? malloc(2 * ((size_t)count + 1) * sizeof *order) : NULL;
    size_t shown = 0;
    for (int row = 0; order && row < count; row++) {
        float depth;
        if (project(source, row, seen, camera, &ellipses[shown], &depth))
            order[shown] = depth_key(depth, shown), shown++;
    }
    if (order) sort_by_depth(order, order + count, shown);
    for (size_t i = 0; i < shown; i++) {
        const Ellipse *ellipse = &ellipses[(uint32_t)order[i]];
        size_t row = (size_t)ellipse->row;
        float colour[3], offset[3];
        for (int k = 0; k < 3; k++)
            colour[k] = source->colours[row][k], offset[k] = source->means[row][k] - seen->eye[k];
        if (seen->rest_count)
            add_view_dependent_colour(colour, seen->levels->sh_rest + row * (size_t)seen->rest_count * 3, seen->rest_count,
                                      offset);
        for (int c = 0; c < 3; c++) colour[c] = fmaxf(colour[c], 0);
        blend(ellipse, source->opacities[row], colour, camera, pixels);
    }
    bool drawn = order;
    free(ellipses), free(order);
    return drawn;
}
