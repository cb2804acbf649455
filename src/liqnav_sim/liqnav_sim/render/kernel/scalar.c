/* The parts that gain nothing from vector instructions, built once. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

bool reserve(Buffer *buffer, size_t bytes) {
    if (buffer->items && bytes <= buffer->bytes) return true;
    size_t roomy = bytes + bytes / 2 + 64;
    void *grown = realloc(buffer->items, roomy);
    if (grown) *buffer = (Buffer){grown, roomy};
    return grown;
}

/* A stable radix sort on only those bytes of the depth that differ between keys. */
void sort_by_depth(DepthKey *keys, DepthKey *spare, size_t count) {
    DepthKey differing = 0, *from = keys, *to = spare;
    for (size_t i = 1; i < count; i++) differing |= keys[i] ^ keys[0];
    for (int shift = 32; shift < 64 && differing >> shift; shift += 8) {
        uint32_t starts[257] = {0};
        for (size_t i = 0; i < count; i++) starts[1 + (from[i] >> shift & 255)]++;
        for (int digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++) to[starts[from[i] >> shift & 255]++] = from[i];
        DepthKey *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != keys) memcpy(keys, from, count * sizeof *keys);
}

/* The basis of ../../splats/harmonics.py, in the direction of `offset` from the eye. */
void add_view_dependent_colour(float colour[3], const float *rest, int rest_count, const float offset[3]) {
    float per_length = 1 / sqrtf(offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2]);
    float x = offset[0] * per_length, y = offset[1] * per_length, z = offset[2] * per_length;
    float xx = x * x, yy = y * y, zz = z * z;
    const float basis[15] = {
        -0.48860251f * y,
        0.48860251f * z,
        -0.48860251f * x,
        1.09254843f * x * y,
        -1.09254843f * y * z,
        0.31539157f * (3 * zz - 1),
        -1.09254843f * x * z,
        0.54627422f * (xx - yy),
        -0.59004359f * y * (3 * xx - yy),
        2.89061144f * x * y * z,
        -0.45704580f * y * (5 * zz - 1),
        0.37317633f * z * (5 * zz - 3),
        -0.45704580f * x * (5 * zz - 1),
        1.44530572f * z * (xx - yy),
        -0.59004359f * x * (xx - 3 * yy),
    };
    float sum[3] = {0};
    for (int k = 0; k < rest_count; k++)
        for (int c = 0; c < 3; c++) sum[c] += basis[k] * rest[3 * k + c];
    for (int c = 0; c < 3; c++) colour[c] += sum[c];
}
