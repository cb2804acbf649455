/* 0.8 |picture - photo| + 0.2 (1 - SSIM), summed over pixels and channels, and its slope at each of them.
   SSIM's window is the usual 11 taps with sigma 1.5, over zeros beyond the edge. The compiler vectorises the rows. */
#pragma once

#include <math.h>

#include "fit.h"

#define SSIM_SHARE 0.2f
enum { HALF_WINDOW = 5, WINDOW = 2 * HALF_WINDOW + 1, SPAN = 512, ROWS_PER_TASK = 16 };

static const float TAPS[WINDOW] = {0.00102838f, 0.00759876f, 0.03600077f, 0.10936069f, 0.21300554f, 0.26601172f,
                                   0.21300554f, 0.10936069f, 0.03600077f, 0.00759876f, 0.00102838f};
static const float ZEROS[SPAN + WINDOW];

/* Part of a row of one channel, and the columns that its windows reach. */
typedef struct {
    size_t start; /* in a picture */
    int y, width, height, count, before, reached;
} Span;

typedef float Line[SPAN + WINDOW];

static inline void rows_around(const float *picture, Span span, const float *rows[WINDOW]) {
    for (int tap = 0; tap < WINDOW; tap++) {
        int down = tap - HALF_WINDOW;
        bool inside = span.y + down >= 0 && span.y + down < span.height;
        rows[tap] = inside ? picture + span.start + (ptrdiff_t)down * span.width - span.before : ZEROS;
    }
}

static inline float across(const float *line) {
    float sum = 0;
    for (int tap = 0; tap < WINDOW; tap++) sum += TAPS[tap] * line[tap];
    return sum;
}

/* Writes SSIM's slopes with respect to three window means: of x, of x^2 + y^2, and of x y. Returns the loss. */
static float compare_span(const Step *step, Span span, float *const slopes[3]) {
    const float *xs[WINDOW], *ys[WINDOW];
    rows_around(step->picture, span, xs);
    rows_around(step->photo, span, ys);
    Line lines[4] = {0}, results[4];
    for (int i = 0; i < span.reached; i++) {
        float sums[4] = {0};
#pragma GCC unroll 11
        for (int tap = 0; tap < WINDOW; tap++) {
            float x = xs[tap][i], y = ys[tap][i];
            sums[0] += TAPS[tap] * x, sums[1] += TAPS[tap] * y;
            sums[2] += TAPS[tap] * (x * x + y * y), sums[3] += TAPS[tap] * x * y;
        }
        for (int m = 0; m < 4; m++) lines[m][HALF_WINDOW - span.before + i] = sums[m];
    }
    for (int i = 0; i < span.count; i++) {
        float x = across(lines[0] + i), y = across(lines[1] + i), squares = across(lines[2] + i),
              xy = across(lines[3] + i);
        float means_top = 2 * x * y + 1e-4f, means_bottom = x * x + y * y + 1e-4f;
        float spreads_top = 2 * (xy - x * y) + 9e-4f, spreads_bottom = squares - x * x - y * y + 9e-4f;
        float per_bottom = 1 / (means_bottom * spreads_bottom), ssim = means_top * spreads_top * per_bottom;
        results[0][i] = 2 * per_bottom * (y * (spreads_top - means_top) - x * ssim * (spreads_bottom - means_bottom));
        results[1][i] = -ssim * means_bottom * per_bottom;
        results[2][i] = 2 * means_top * per_bottom;
        float error = xs[HALF_WINDOW][span.before + i] - ys[HALF_WINDOW][span.before + i];
        results[3][i] = (1 - SSIM_SHARE) * fabsf(error) + SSIM_SHARE * (1 - ssim);
    }
    for (int m = 0; m < 3; m++) memcpy(slopes[m] + span.start, results[m], (size_t)span.count * sizeof(float));
    float loss = 0;
    for (int i = 0; i < span.count; i++) loss += results[3][i];
    return loss;
}

static void spread_span(const Step *step, Span span, float *const slopes[3]) {
    Line lines[3] = {0}, result;
    for (int m = 0; m < 3; m++) {
        const float *rows[WINDOW];
        rows_around(slopes[m], span, rows);
        for (int i = 0; i < span.reached; i++) {
            float sum = 0;
            for (int tap = 0; tap < WINDOW; tap++) sum += TAPS[tap] * rows[tap][i];
            lines[m][HALF_WINDOW - span.before + i] = sum;
        }
    }
    const float *xs = step->picture + span.start, *ys = step->photo + span.start;
    for (int i = 0; i < span.count; i++) {
        float ssim_slope = across(lines[0] + i) + 2 * xs[i] * across(lines[1] + i) + ys[i] * across(lines[2] + i);
        result[i] = copysignf(1 - SSIM_SHARE, xs[i] - ys[i]) - SSIM_SHARE * ssim_slope;
    }
    memcpy(step->picture_slopes + span.start, result, (size_t)span.count * sizeof(float));
}

typedef struct {
    const Step *step;
    float *slopes[3], *losses;
    bool comparing;
} LossJob;

static void loss_task(void *context, int index, int worker) {
    (void)worker;
    const LossJob *job = context;
    int width = job->step->camera.size[0], height = job->step->camera.size[1];
    if (job->comparing) job->losses[index] = 0;
    for (int row = index * ROWS_PER_TASK; row < smaller((index + 1) * ROWS_PER_TASK, 3 * height); row++)
        for (int x = 0; x < width; x += SPAN) {
            int count = smaller(SPAN, width - x), before = smaller(HALF_WINDOW, x);
            int reached = before + smaller(count + HALF_WINDOW, width - x);
            Span span = {(size_t)row * (size_t)width + (size_t)x, row % height, width, height, count, before, reached};
            if (job->comparing) job->losses[index] += compare_span(job->step, span, job->slopes);
            else spread_span(job->step, span, job->slopes);
        }
}

static bool find_loss(Fitter *fitter, Step *step) {
    size_t values = 3 * (size_t)step->camera.size[0] * (size_t)step->camera.size[1];
    int tasks = divide_up(3 * step->camera.size[1], ROWS_PER_TASK);
    Buffer *slopes = &fitter->buffers[SSIM_SLOPES], *losses = &fitter->buffers[ROW_LOSSES];
    if (!reserve(slopes, 3 * values * sizeof(float)) || !reserve(losses, (size_t)tasks * sizeof(float))) return false;
    float *first = slopes->items;
    LossJob job = {step, {first, first + values, first + 2 * values}, losses->items, true};
    share_out(fitter->threads, tasks, loss_task, &job);
    job.comparing = false;
    share_out(fitter->threads, tasks, loss_task, &job);
    step->loss = 0;
    for (int i = 0; i < tasks; i++) step->loss += job.losses[i];
    return true;
}
