#include <math.h>
#include <string.h>

#include "lq_graph.h"
#include "lq_numbers.h"

// Within 3e-7, and the same on every processor, which a C library's tanhf is not.
static inline float fast_tanh(float x) {
    if (!(fabsf(x) < 9.0f)) return lq_clamp(x, -1, 1);
    // e^2x = 2^n · e^r with |r| ≤ ln 2 / 2, where six terms of the series are enough.
    int32_t exponent = (int32_t)(x * 2.88539008f + 127.5f);
    float r = 2.0f * x - (float)(exponent - 127) * 0.693147181f;
    float tail = 1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720)));
    float series = 1 + r * (1 + r * (1.0f / 2 + r * tail));
    uint32_t bits = (uint32_t)exponent << 23;
    float power;
    memcpy(&power, &bits, sizeof power);
    return 1.0f - 2.0f / (series * power + 1.0f);
}

// Adds to `sums`. Eight or four of them at once share each load of an input. Starting from the bias and fusing each
// product rounds as LiteRT does, so even large inputs give its results.
static void add_products(const float *input, const float *weights, unsigned inputs, unsigned outputs, float *sums) {
    const float *end = input + inputs;
    for (; outputs >= 8; outputs -= 8, sums += 8, weights += 8 * inputs) {
        const float *w0 = weights, *w1 = w0 + inputs, *w2 = w1 + inputs, *w3 = w2 + inputs;
        const float *w4 = w3 + inputs, *w5 = w4 + inputs, *w6 = w5 + inputs, *w7 = w6 + inputs;
        float s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
        float s4 = sums[4], s5 = sums[5], s6 = sums[6], s7 = sums[7];
        for (const float *x = input; x != end; x++) {
            s0 = fmaf(*x, *w0++, s0), s1 = fmaf(*x, *w1++, s1), s2 = fmaf(*x, *w2++, s2), s3 = fmaf(*x, *w3++, s3);
            s4 = fmaf(*x, *w4++, s4), s5 = fmaf(*x, *w5++, s5), s6 = fmaf(*x, *w6++, s6), s7 = fmaf(*x, *w7++, s7);
        }
        sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3, sums[4] = s4, sums[5] = s5, sums[6] = s6, sums[7] = s7;
    }
    for (; outputs >= 4; outputs -= 4, sums += 4, weights += 4 * inputs) {
        const float *w0 = weights, *w1 = w0 + inputs, *w2 = w1 + inputs, *w3 = w2 + inputs;
        float s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
        for (const float *x = input; x != end; x++)
            s0 = fmaf(*x, *w0++, s0), s1 = fmaf(*x, *w1++, s1), s2 = fmaf(*x, *w2++, s2), s3 = fmaf(*x, *w3++, s3);
        sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
    }
    while (outputs--) {
        float sum = *sums;
        for (const float *x = input; x != end; x++) sum = fmaf(*x, *weights++, sum);
        *sums++ = sum;
    }
}

static void combine(const lq_step *step, const float *first, const float *second, float *output) {
    for (unsigned i = 0; i < step->count; i++) {
        float a = first[i % step->first_count], b = second[i % step->second_count];
        output[i] = step->operation == LQ_ADD ? a + b : step->operation == LQ_SUB ? a - b : a * b;
    }
}

static void activate(lq_activation activation, float *values, unsigned count) {
    if (activation == LQ_RELU) {
        for (unsigned i = 0; i < count; i++) values[i] = values[i] < 0 ? 0 : values[i];
    } else if (activation != LQ_LINEAR) {
        float low = activation == LQ_RELU6 ? 0.0f : -1.0f, high = activation == LQ_RELU6 ? 6.0f : 1.0f;
        for (unsigned i = 0; i < count; i++) values[i] = lq_clamp(values[i], low, high);
    }
}

static const float *find(const lq_graph *graph, const float *scratch, lq_place place) {
    return place & LQ_CONSTANT ? graph->file + (place - LQ_CONSTANT) : scratch + place;
}

const float *lq_graph_run(const lq_graph *graph, const float *inputs, float scratch[LQ_MAX_VALUES]) {
    memcpy(scratch, inputs, graph->inputs * sizeof *inputs);
    for (const lq_step *step = graph->steps; step != graph->steps + graph->step_count; step++) {
        const float *first = find(graph, scratch, step->first), *second = find(graph, scratch, step->second);
        float *output = scratch + step->output;
        switch ((lq_operation)step->operation) {
        case LQ_DENSE:
            for (float *row = output; row != output + step->count; row += step->second_count) {
                const float *bias = step->bias == LQ_NOWHERE ? NULL : find(graph, scratch, step->bias);
                for (unsigned i = 0; i < step->second_count; i++) row[i] = bias ? bias[i] : 0;
                add_products(first, second, step->first_count, step->second_count, row);
                first += step->first_count;
            }
            break;
        case LQ_TANH:
            for (unsigned i = 0; i < step->count; i++) output[i] = fast_tanh(first[i]);
            break;
        case LQ_LOGISTIC:
            for (unsigned i = 0; i < step->count; i++) output[i] = 0.5f + 0.5f * fast_tanh(0.5f * first[i]);
            break;
        case LQ_COPY:
            memcpy(output, first, step->count * sizeof *output);
            break;
        case LQ_ADD:
        case LQ_SUB:
        case LQ_MUL:
            combine(step, first, second, output);
        }
        activate((lq_activation)step->activation, output, step->count);
    }
    return find(graph, scratch, graph->output);
}
