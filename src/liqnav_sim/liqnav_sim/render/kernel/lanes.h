/* Vectors as wide as this build's instruction set. The only code that differs between CPUs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define LANES 8
#define X86(name) _mm256_##name
#elif defined(__x86_64__)
#define LANES 4
#define X86(name) _mm_##name
#elif defined(__aarch64__)
#define LANES 4
#else
#error "liqnav's renderer needs a 64-bit x86 or Arm CPU"
#endif

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));

static inline Floats load(const float *from) {
    Floats values;
    memcpy(&values, from, sizeof values);
    return values;
}

static inline void store(float *to, Floats values) { memcpy(to, &values, sizeof values); }
static inline Floats all(float value) { return value - (Floats){0}; }
static inline Ints truncated(Floats values) { return __builtin_convertvector(values, Ints); }

static inline Floats lane_numbers(void) {
    static const float numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}

/* `lesser` and `greater` give b where a is NaN. `bits_above` sets bit i where a[i] > b[i]. */
#ifdef X86
#include <immintrin.h>
static inline Floats lesser(Floats a, Floats b) { return X86(min_ps)(a, b); }
static inline Floats greater(Floats a, Floats b) { return X86(max_ps)(a, b); }
static inline Floats root(Floats a) { return X86(sqrt_ps)(a); }
#if LANES == 16
static inline unsigned bits_above(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
#else
static inline unsigned bits_above(Floats a, Floats b) { return (unsigned)X86(movemask_ps)((Floats)(a > b)); }
#endif
#else
#include <arm_neon.h>
static inline Floats lesser(Floats a, Floats b) { return vminnmq_f32(a, b); }
static inline Floats greater(Floats a, Floats b) { return vmaxnmq_f32(a, b); }
static inline Floats root(Floats a) { return vsqrtq_f32(a); }
static inline unsigned bits_above(Floats a, Floats b) { return vaddvq_u32(vcgtq_f32(a, b) & (uint32x4_t){1, 2, 4, 8}); }
#endif

/* a > b ? yes : no */
static inline Floats where_above(Floats a, Floats b, Floats yes, Floats no) {
#if LANES == 16
    return _mm512_mask_blend_ps((__mmask16)bits_above(a, b), no, yes);
#else
    Ints mask = a > b;
    return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no));
#endif
}

static inline Floats kept_where_above(Floats a, Floats b, Floats values) { return where_above(a, b, values, all(0)); }

static inline Floats magnitude(Floats values) { return (Floats)((Words)values & 0x7fffffff); }

static inline Floats clamped(Floats values, float low, float high) {
    return lesser(greater(values, all(low)), all(high));
}

/* log2(x) to within 0.0008, and -127 for zero. */
static inline Floats log_two(Floats x) {
    Floats rest = (Floats)(((Words)x & 0x7fffff) | 0x3f800000) - 1;
    Floats exponent = __builtin_convertvector(((Ints)x >> 23) - 127, Floats);
    return exponent + rest * (1.4228652f + rest * (-0.5820851f + rest * 0.1592199f));
}

/* 2^x to one part in 10,000, for x in -126..0. Other lanes hold rubbish, which callers mask. */
static inline Floats power_of_two(Floats x) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23: adding it leaves round(x) in the low bits */
    Floats shifted = x + rounder;
    Floats rest = x - (shifted - rounder);
    Floats mantissa = 0.99992807f + rest * (0.69326099f + rest * (0.24261112f + rest * 0.05517167f));
    return (Floats)((Words)mantissa + ((Words)shifted << 23));
}
