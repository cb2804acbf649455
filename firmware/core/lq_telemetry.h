// Every flown tick, kept in blocks of consecutive ticks and packed to fit 115200 baud.
#ifndef LQ_TELEMETRY_H
#define LQ_TELEMETRY_H

#include <stdbool.h>
#include <stdint.h>

#include "lq_loop.h"

// Five blocks leave stretches long enough to fit a plant to, even when 57600 baud falls behind.
enum { LQ_BLOCK_TICKS = 32, LQ_BLOCKS = 5, LQ_MAX_CHANNELS = 2 * LQ_AXES + 1 + LQ_MAX_ROTORS };
enum { LQ_MAX_PACKED_BLOCK = 11 + LQ_MAX_CHANNELS * (1 + 2 * LQ_BLOCK_TICKS) };

typedef struct {
    uint32_t tick, version;  // the version is 0 when the PID flew
    bool exploring;
    const float *setpoint, *gyro, *actions;
    float throttle;
} lq_sample;

typedef struct {
    uint32_t tick, version;
    bool exploring;
    uint8_t count;
    int16_t values[LQ_BLOCK_TICKS][LQ_MAX_CHANNELS];
} lq_block;

typedef struct {
    lq_block blocks[LQ_BLOCKS];
    unsigned oldest, finished;  // the block after the finished ones is being filled
    bool draining;
} lq_telemetry;

void lq_telemetry_record(lq_telemetry *telemetry, const lq_sample *sample, unsigned rotors);
void lq_telemetry_finish_block(lq_telemetry *telemetry);

// Packs the oldest finished block, which there must be. Returns the place after it.
uint8_t *lq_telemetry_pack(lq_telemetry *telemetry, unsigned rotors, uint8_t *at);

#endif
