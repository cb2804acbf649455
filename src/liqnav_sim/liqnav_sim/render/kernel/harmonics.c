/* View-dependent colour: the basis of ../../splats/harmonics.py, in the direction of `offset` from the eye. */
#include <math.h>

#include "kernel.h"

static const float WEIGHTS[MAX_REST_COUNT] = {
    -0.48860251f, 0.48860251f, -0.48860251f, 1.09254843f, -1.09254843f, 0.31539157f, -1.09254843f, 0.54627422f,
    -0.59004359f, 2.89061144f, -0.45704580f, 0.37317633f, -0.45704580f, 1.44530572f, -0.59004359f,
};

/* Returns the inverse of the offset's length. */
static inline float basis_along(const float offset[3], float unit[3], float basis[MAX_REST_COUNT]) {
    float per_length = 1 / sqrtf(offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2]);
    for (int k = 0; k < 3; k++) unit[k] = offset[k] * per_length;
    float x = unit[0], y = unit[1], z = unit[2], xx = x * x, yy = y * y, zz = z * z;
    const float terms[MAX_REST_COUNT] = {
        y,
        z,
        x,
        x * y,
        y * z,
        3 * zz - 1,
        x * z,
        xx - yy,
        y * (3 * xx - yy),
        x * y * z,
        y * (5 * zz - 1),
        z * (5 * zz - 3),
        x * (5 * zz - 1),
        z * (xx - yy),
        x * (xx - 3 * yy),
    };
    for (int k = 0; k < MAX_REST_COUNT; k++) basis[k] = WEIGHTS[k] * terms[k];
    return per_length;
}

void add_view_dependent_colour(float colour[3], const float *rest, int rest_count, const float offset[3]) {
    float unit[3], basis[MAX_REST_COUNT], sum[3] = {0};
    basis_along(offset, unit, basis);
    for (int k = 0; k < rest_count; k++)
        for (int c = 0; c < 3; c++) sum[c] += basis[k] * rest[3 * k + c];
    for (int c = 0; c < 3; c++) colour[c] += sum[c];
}

/* The backward pass of the above. It sets `rest_slope` and adds to `offset_slope`. */
void view_dependent_slopes(const float colour_slope[3], const float *rest, int rest_count, const float offset[3],
                           float *rest_slope, float offset_slope[3]) {
    float unit[3], basis[MAX_REST_COUNT], per_length = basis_along(offset, unit, basis), unit_slope[3] = {0};
    float x = unit[0], y = unit[1], z = unit[2], xx = x * x, yy = y * y, zz = z * z;
    const float term_gradients[MAX_REST_COUNT][3] = {
        {0, 1, 0}, {0, 0, 1}, {1, 0, 0},
        {y, x, 0}, {0, z, y}, {0, 0, 6 * z}, {z, 0, x}, {2 * x, -2 * y, 0},
        {6 * x * y, 3 * (xx - yy), 0}, {y * z, x * z, x * y}, {0, 5 * zz - 1, 10 * y * z}, {0, 0, 15 * zz - 3},
        {5 * zz - 1, 0, 10 * x * z}, {2 * x * z, -2 * y * z, xx - yy}, {3 * (xx - yy), -6 * x * y, 0},
    };
    for (int k = 0; k < rest_count; k++) {
        float basis_slope = 0;
        for (int c = 0; c < 3; c++) {
            rest_slope[3 * k + c] = basis[k] * colour_slope[c];
            basis_slope += rest[3 * k + c] * colour_slope[c];
        }
        for (int j = 0; j < 3; j++) unit_slope[j] += basis_slope * WEIGHTS[k] * term_gradients[k][j];
    }
    float along = unit_slope[0] * x + unit_slope[1] * y + unit_slope[2] * z;
    for (int j = 0; j < 3; j++) offset_slope[j] += (unit_slope[j] - along * unit[j]) * per_length;
}
