// Little-endian numbers in bytes of any alignment.
#ifndef LQ_BYTES_H
#define LQ_BYTES_H

#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "a graph's weights are used in place, which needs a little-endian processor"
#endif

static inline uint32_t lq_get(const uint8_t *at, unsigned width) {
    uint32_t value = 0;
    while (width--) value = value << 8 | at[width];
    return value;
}

// Returns the place after the number.
static inline uint8_t *lq_put(uint8_t *at, uint32_t value, unsigned width) {
    for (; width--; value >>= 8) *at++ = (uint8_t)value;
    return at;
}

#endif
