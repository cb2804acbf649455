// What the core needs of floats.
#ifndef LQ_NUMBERS_H
#define LQ_NUMBERS_H

#include <math.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "the core must see NaN to refuse it: build it with -fno-fast-math"
#endif

// NaN passes through, so that it cannot hide behind a limit.
static inline float lq_clamp(float value, float low, float high) {
    return value < low ? low : value > high ? high : value;
}

#endif
