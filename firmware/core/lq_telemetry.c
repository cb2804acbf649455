#include "lq_telemetry.h"

#include "lq_bytes.h"
#include "lq_numbers.h"

#define RATE_STEPS 16.0f  // to 1°/s
#define THROTTLE_STEPS 4096.0f
#define ACTION_STEPS 1024.0f
#define MAX_RATE (INT16_MAX / RATE_STEPS)

static int16_t steps(float value) { return (int16_t)(value + (value < 0 ? -0.5f : 0.5f)); }

static lq_block *filling(lq_telemetry *telemetry) {
    return &telemetry->blocks[(telemetry->oldest + telemetry->finished) % LQ_BLOCKS];
}

void lq_telemetry_finish_block(lq_telemetry *telemetry) {
    if (telemetry->draining || !filling(telemetry)->count) return;
    // A line that falls behind then gets one long hole, since many short stretches would teach nothing.
    telemetry->draining = ++telemetry->finished == LQ_BLOCKS;
}

void lq_telemetry_record(lq_telemetry *telemetry, const lq_sample *sample, unsigned rotors) {
    for (unsigned axis = 0; axis < LQ_AXES; axis++)
        if (fabsf(sample->setpoint[axis]) > MAX_RATE || fabsf(sample->gyro[axis]) > MAX_RATE) return;
    lq_block *block = filling(telemetry);
    if (sample->tick != block->tick + block->count || sample->version != block->version ||
        sample->exploring != block->exploring)
        lq_telemetry_finish_block(telemetry);
    if (telemetry->draining) return;

    block = filling(telemetry);
    if (!block->count)
        block->tick = sample->tick, block->version = sample->version, block->exploring = sample->exploring;
    int16_t *value = block->values[block->count++];
    for (unsigned axis = 0; axis < LQ_AXES; axis++) *value++ = steps(sample->setpoint[axis] * RATE_STEPS);
    for (unsigned axis = 0; axis < LQ_AXES; axis++) *value++ = steps(sample->gyro[axis] * RATE_STEPS);
    *value++ = steps(sample->throttle * THROTTLE_STEPS);
    for (unsigned i = 0; i < rotors; i++) *value++ = steps(sample->actions[i] * ACTION_STEPS);
    if (block->count == LQ_BLOCK_TICKS) lq_telemetry_finish_block(telemetry);
}

// The first value, then the changes in as few bits as the largest needs. 0, -1, 1, -2 are sent as 0, 1, 2, 3.
static uint8_t *pack_channel(const lq_block *block, unsigned channel, uint8_t *at) {
    uint16_t changes[LQ_BLOCK_TICKS];
    unsigned any = 0, width = 0;
    for (unsigned row = 1; row < block->count; row++) {
        uint16_t change = (uint16_t)(block->values[row][channel] - block->values[row - 1][channel]);
        any |= changes[row] = (uint16_t)(change << 1 ^ (change >> 15 ? 0xFFFF : 0));
    }
    while (any >> width) width++;
    at = lq_put(at, (uint16_t)block->values[0][channel], 2);
    *at++ = (uint8_t)width;
    uint32_t bits = 0, held = 0;
    for (unsigned row = 1; row < block->count; row++) {
        bits |= (uint32_t)changes[row] << held;
        for (held += width; held >= 8; held -= 8, bits >>= 8) *at++ = (uint8_t)bits;
    }
    if (held) *at++ = (uint8_t)bits;
    return at;
}

uint8_t *lq_telemetry_pack(lq_telemetry *telemetry, unsigned rotors, uint8_t *at) {
    lq_block *block = &telemetry->blocks[telemetry->oldest];
    at = lq_put(lq_put(at, block->tick, 4), block->version, 4);
    *at++ = block->exploring, *at++ = (uint8_t)rotors, *at++ = block->count;
    for (unsigned channel = 0; channel < 2 * LQ_AXES + 1 + rotors; channel++) at = pack_channel(block, channel, at);
    block->count = 0;
    telemetry->oldest = (telemetry->oldest + 1) % LQ_BLOCKS;
    if (--telemetry->finished == 0) telemetry->draining = false;
    return at;
}
