#include "lq_dense.h"

#include <math.h>

#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FEATURE_FMA)
#define LOADS_IN_FOURS 1
#define ADD_COLUMN(x, w0, w1, w2, w3)                                   \
    "vfma.f32 %[s0], " #x ", " #w0 "\n vfma.f32 %[s1], " #x ", " #w1 "\n" \
    "vfma.f32 %[s2], " #x ", " #w2 "\n vfma.f32 %[s3], " #x ", " #w3 "\n"
#endif

void lq_dense(const float *input, const float *weights, const float *bias, unsigned inputs, unsigned outputs,
              float *output) {
    const float *end = input + inputs;
    // Four sums at once share each load of an input, and none waits for the one before.
    for (; outputs >= 4; outputs -= 4, output += 4) {
        const float *x = input, *w0 = weights, *w1 = w0 + inputs, *w2 = w1 + inputs, *w3 = w2 + inputs;
        float s0 = 0, s1 = 0, s2 = 0, s3 = 0;
        if (bias) s0 = bias[0], s1 = bias[1], s2 = bias[2], s3 = bias[3], bias += 4;
#ifdef LOADS_IN_FOURS
        // Compilers load floats one at a time, which nearly doubles the instructions.
        for (const float *last = input + inputs / 4 * 4; x != last;)
            __asm("vldmia %[x]!, {s16-s19}\n vldmia %[w0]!, {s0-s3}\n vldmia %[w1]!, {s4-s7}\n"
                  "vldmia %[w2]!, {s8-s11}\n vldmia %[w3]!, {s12-s15}\n"
                  ADD_COLUMN(s16, s0, s4, s8, s12) ADD_COLUMN(s17, s1, s5, s9, s13)
                  ADD_COLUMN(s18, s2, s6, s10, s14) ADD_COLUMN(s19, s3, s7, s11, s15)
                  : [x] "+r"(x), [w0] "+r"(w0), [w1] "+r"(w1), [w2] "+r"(w2), [w3] "+r"(w3),
                    [s0] "+t"(s0), [s1] "+t"(s1), [s2] "+t"(s2), [s3] "+t"(s3)
                  :
                  : "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8", "d9", "memory");
#endif
        for (; x != end; x++)
            s0 = fmaf(*x, *w0++, s0), s1 = fmaf(*x, *w1++, s1), s2 = fmaf(*x, *w2++, s2), s3 = fmaf(*x, *w3++, s3);
        output[0] = s0, output[1] = s1, output[2] = s2, output[3] = s3;
        weights = w3;
    }
    while (outputs--) {
        float sum = bias ? *bias++ : 0;
        for (const float *x = input; x != end; x++) sum = fmaf(*x, *weights++, sum);
        *output++ = sum;
    }
}
