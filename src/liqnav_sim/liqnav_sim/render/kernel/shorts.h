/* Vectors of 16-bit fixed point. One holds a whole block of pixels, in half the work and memory that floats take. */
#pragma once

#include "lanes.h"

#if LANES >= 8
#define SHORT_LANES 16
#define X86_SHORTS(name, ...) (Shorts) _mm256_##name##_epi16(__VA_ARGS__)
typedef __m256i Native;
#elif defined(X86)
#define SHORT_LANES 8
#define X86_SHORTS(name, ...) (Shorts) _mm_##name##_epi16(__VA_ARGS__)
typedef __m128i Native;
#else
#define SHORT_LANES 8
#endif

typedef int16_t Shorts __attribute__((vector_size(2 * SHORT_LANES)));
typedef uint16_t UnsignedShorts __attribute__((vector_size(2 * SHORT_LANES)));
typedef uint32_t ShortPairs __attribute__((vector_size(2 * SHORT_LANES)));

#define ONE 32768.0f /* as a fraction; a Short holds just under it */

static inline Shorts all_shorts(int16_t value) { return value + (Shorts){0}; }

/* From a value that is stored twice, since spreading 32 bits takes only a load. */
static inline Shorts all_pairs(uint32_t pair) { return (Shorts)(pair + (ShortPairs){0}); }

/* a * b / ONE, rounded. */
static inline Shorts scaled(Shorts a, Shorts b) {
#if LANES >= 8
    return X86_SHORTS(mulhrs, (Native)a, (Native)b);
#elif defined(X86)
    Shorts high = X86_SHORTS(mulhi, (Native)a, (Native)b);
    UnsignedShorts low = (UnsignedShorts)a * (UnsignedShorts)b >> 14;
    return (Shorts)(((UnsignedShorts)high << 1) + (UnsignedShorts)_mm_avg_epu16((Native)low, (Native){0}));
#else
    return vqrdmulhq_s16(a, b);
#endif
}

static inline Shorts saturated_sum(Shorts a, Shorts b) {
#ifdef X86
    return X86_SHORTS(adds, (Native)a, (Native)b);
#else
    return vqaddq_s16(a, b);
#endif
}

static inline bool any(Shorts mask) {
#if LANES >= 8
    return _mm256_movemask_epi8((Native)mask);
#elif defined(X86)
    return _mm_movemask_epi8((Native)mask);
#else
    return vmaxvq_u16((uint16x8_t)mask);
#endif
}

/* Rounds and saturates. The result takes four lanes from each part in turn. */
static inline Shorts narrowed(const Floats parts[SHORT_LANES / LANES]) {
#if LANES == 16
    return (Shorts)_mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(parts[0]));
#elif defined(X86)
    return (Shorts)X86(packs_epi32)(X86(cvtps_epi32)(parts[0]), X86(cvtps_epi32)(parts[1]));
#else
    return vcombine_s16(vqmovn_s32(vcvtnq_s32_f32(parts[0])), vqmovn_s32(vcvtnq_s32_f32(parts[1])));
#endif
}
