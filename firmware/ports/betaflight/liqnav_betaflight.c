// Betaflight's rates are already in °/s about forward, left and up, so no sign changes here.
#include "platform.h"  // Betaflight's other headers need it first

#include "liqnav_betaflight.h"

#include <math.h>
#include <string.h>

#include "config/feature.h"
#include "drivers/serial.h"
#include "drivers/system.h"
#include "fc/core.h"
#include "fc/rc.h"
#include "fc/rc_controls.h"
#include "fc/rc_modes.h"
#include "fc/runtime_config.h"
#include "flight/failsafe.h"
#include "flight/mixer.h"
#include "flight/mixer_init.h"
#include "flight/pid.h"
#include "io/serial.h"
#include "liqnav.h"
#include "liqnav_config.h"
#include "rx/rx.h"
#include "sensors/gyro.h"

#if LQ_CONFIG_VERSION != 2
#error "liqnav_config.h is from another release: write it again with `liqnav firmware-config`"
#endif
#ifndef LQ_BETAFLIGHT_UART
#error "define LQ_BETAFLIGHT_UART as the radio's port, such as SERIAL_PORT_UART2"
#endif
#ifndef LQ_BETAFLIGHT_BAUD
#define LQ_BETAFLIGHT_BAUD 115200
#endif
#ifndef LQ_BETAFLIGHT_BOX
#define LQ_BETAFLIGHT_BOX BOXUSER4  // boards tend to wire the first ones to a camera or a video transmitter
#endif

#define PORT_FUNCTION ((serialPortFunction_e)(1 << 30))  // none of Betaflight's; it only marks the port as taken
#define MAX_MISMATCH 0.5f                                // of a rotor's share in an axis, which is in [-1, 1]

enum { SECOND_US = 1000000, SLOWEST_LOOP_US = 500, SEED_SAMPLES = 512, BURST_BYTES = 64 };

static lq_device device;
static bool started;

static struct {
    uint32_t last_us, phase, count;
} pace;

static struct {
    bool was_armed, matched, flying;
    bool turned;        // whether a propeller may have turned since the last tick
    lq_result standby;  // why Betaflight kept the motors for a loop since then
    uint8_t motor_of[LQ_MAX_ROTORS];
    float commands[LQ_MAX_ROTORS], held_integral[LQ_AXES];
} control;

static struct {
    serialPort_t *port;
    uint32_t capacity;
    bool due, just_ticked;
} line;

// One sample for each PID loop, since the gyro's noise is the only randomness that every board has.
static void start_when_seeded(void) {
    static lq_sha256 pool;
    static unsigned samples;
    if (samples == SEED_SAMPLES || !gyro.rawSensorDev) return;
    if (!samples) lq_sha256_start(&pool);
    uint32_t cycles = getCycleCounter();
    lq_sha256_add(&pool, (const uint8_t *)&cycles, sizeof cycles);
    lq_sha256_add(&pool, (const uint8_t *)gyro.rawSensorDev->gyroADCRaw, sizeof gyro.rawSensorDev->gyroADCRaw);
    if (++samples < SEED_SAMPLES) return;

    lq_config config = LQ_CONFIG;
    uint8_t digest[LQ_SHA256_BYTES];
    lq_sha256_finish(&pool, digest);
    memcpy(config.seed, digest, sizeof config.seed);
    started = lq_init(&device, &config);
    if (!started || doesConfigurationUsePort(LQ_BETAFLIGHT_UART)) return;
    line.port = openSerialPort(LQ_BETAFLIGHT_UART, PORT_FUNCTION, NULL, NULL, LQ_BETAFLIGHT_BAUD, MODE_RXTX,
                               SERIAL_NOT_INVERTED);
    if (line.port) line.capacity = serialTxBytesFree(line.port);
}

// What more of one motor does about an axis, by Betaflight's own mixer.
static float share(unsigned output, unsigned axis) {
    const motorMixer_t *row = &mixerRuntime.currentMixer[output];
    if (axis == FD_YAW) return mixerConfig()->yaw_motors_reversed ? row->yaw : -row->yaw;
    return axis == FD_ROLL ? row->roll : row->pitch;
}

// Pairs each rotor of the airframe file with the one motor that turns the vehicle the same way. Props that spin the
// other way, or another layout, leave a rotor without one.
static bool match_motors(void) {
    if (getMotorCount() != device.rotors) return false;
    float largest[LQ_AXES] = {0};
    for (unsigned axis = 0; axis < LQ_AXES; axis++)
        for (unsigned output = 0; output < device.rotors; output++)
            largest[axis] = fmaxf(largest[axis], fabsf(share(output, axis)));

    unsigned taken = 0;
    for (unsigned rotor = 0; rotor < device.rotors; rotor++) {
        unsigned found = 0;
        for (unsigned output = 0; output < device.rotors; output++) {
            bool alike = true;
            for (unsigned axis = 0; axis < LQ_AXES; axis++) {
                float wanted = device.gains.directions[axis][rotor] * largest[axis];
                alike &= fabsf(share(output, axis) - wanted) < MAX_MISMATCH * largest[axis];
            }
            if (alike) found++, taken |= 1u << output, control.motor_of[rotor] = (uint8_t)output;
        }
        if (found != 1) return false;
    }
    return taken == (1u << device.rotors) - 1;
}

// liqnav's outputs would bypass these features. A slow loop would space the ticks too unevenly.
static bool settings_suit(void) {
#ifdef USE_DYN_IDLE
    if (mixerRuntime.dynIdleMinRps > 0) return false;  // it takes the fixed idle away, so a motor could stall
#endif
#ifdef USE_RPM_LIMIT
    if (mixerConfig()->rpm_limit) return false;
#endif
    return !featureIsEnabled(FEATURE_3D) && !isFixedWing() && targetPidLooptime <= SLOWEST_LOOP_US;
}

// Anything but plain rate flight on the sticks.
static bool betaflight_is_needed(void) {
#ifdef USE_YAW_SPIN_RECOVERY
    if (gyroYawSpinDetected()) return true;
#endif
#ifdef USE_ACRO_TRAINER
    if (pidRuntime.acroTrainerActive) return true;
#endif
    if (pidRuntime.zeroThrottleItermReset) return true;                                 // it has not taken off
    if (!isAirmodeEnabled() && calculateThrottleStatus() == THROTTLE_LOW) return true;  // motor stop may apply
    return flightModeFlags || failsafeIsActive() || !isRxReceivingSignal() || isCrashFlipModeActive() ||
           isLaunchControlActive() || crashRecoveryModeActive() || gyroOverflowDetected();
}

// The runaway check reads Betaflight's PID sum, I term included, and takes it that this sum drives the motors. So
// nothing is touched until the check has ended.
static lq_result reason_to_stand_by(bool checking_take_off) {
    bool armed = ARMING_FLAG(ARMED);
    if (armed && !control.was_armed) control.matched = match_motors();  // the mixer's settings can change until now
    control.was_armed = armed;
    if (!armed) return LQ_MOTOR_TEST;
    if (!control.matched) return LQ_MOTORS_DIFFER;
    if (!settings_suit()) return LQ_SETTINGS_UNSUITED;
    if (!IS_RC_MODE_ACTIVE(LQ_BETAFLIGHT_BOX)) return LQ_SWITCHED_OFF;
    if (checking_take_off) return LQ_TAKING_OFF;
    return betaflight_is_needed() ? LQ_STACK_NEEDED : LQ_OK;
}

// Only differences of time are used, so its wrap does no harm. Whole seconds go apart, so that no product overflows.
static bool tick_is_due(uint32_t now_us) {
    uint32_t elapsed = now_us - pace.last_us, before = pace.count;
    pace.last_us = now_us;
    pace.phase += elapsed % SECOND_US * LQ_LOOP_HZ;
    pace.count += elapsed / SECOND_US * LQ_LOOP_HZ + pace.phase / SECOND_US;
    pace.phase %= SECOND_US;
    return pace.count != before;
}

// If Betaflight flew any loop since the last tick, the core stands by. Telemetry then has a hole instead of an action
// that was not applied.
static void run_tick(void) {
    lq_input input = {.tick = pace.count, .throttle = mixerGetThrottle()};
    input.armed = control.turned, input.standby = control.standby;
    for (int axis = 0; axis < LQ_AXES; axis++)
        input.setpoint[axis] = getSetpointRate(axis), input.gyro[axis] = gyro.gyroADCf[axis];
    control.flying = lq_has_motors(lq_tick(&device, &input, control.commands));
    control.turned = false, control.standby = LQ_OK;
    line.just_ticked = true;
}

void lq_betaflight_step(uint32_t now_us, bool checking_take_off) {
    if (!started) return;
    lq_result standby = reason_to_stand_by(checking_take_off);
    if (standby != LQ_OK) control.flying = false, control.standby = standby;
    control.turned |= areMotorsRunning();  // armed, or in a motor test
    if (tick_is_due(now_us)) run_tick();

    // Betaflight's I term waits, so that it takes over with the trim that it had and with no wind-up.
    for (unsigned axis = 0; axis < LQ_AXES; axis++) {
        if (control.flying) pidData[axis].I = control.held_integral[axis];
        else control.held_integral[axis] = pidData[axis].I;
    }
    if (!control.flying) return;
    float low = getMotorOutputLow(), span = getMotorOutputHigh() - low;
    for (unsigned i = 0; i < device.rotors; i++) motor[control.motor_of[i]] = low + span * control.commands[i];
}

// Little is queued at a time, since an answer would wait behind it.
static size_t room_to_send(void) {
#ifdef SIMULATOR_BUILD
    return LQ_BETAFLIGHT_BAUD / 10 / LQ_LOOP_HZ;  // its TCP port has no baud rate, and drains only when written to
#else
    uint32_t limit = line.capacity < BURST_BYTES ? line.capacity : BURST_BYTES;
    uint32_t queued = line.capacity - serialTxBytesFree(line.port);
    return queued < limit ? limit - queued : 0;
#endif
}

static void exchange(void) {
    uint8_t bytes[BURST_BYTES];
    size_t count = 0;
    while (count < sizeof bytes && serialRxBytesWaiting(line.port)) bytes[count++] = serialRead(line.port);
    lq_receive(&device, bytes, count);
    lq_service(&device);
    size_t room = room_to_send();
    count = lq_transmit(&device, bytes, room < sizeof bytes ? room : sizeof bytes);
#ifdef SIMULATOR_BUILD
    // Until a ground connects, its buffer never drains, and serialWriteBuf() would wait for ever.
    for (size_t i = 0; i < count; i++) serialWrite(line.port, bytes[i]);
#else
    if (count) serialWriteBuf(line.port, bytes, (int)count);
#endif
}

void lq_betaflight_serve(void) {
    if (!started) start_when_seeded();
    // In the loop after a tick, so that one loop need not hold both.
    if (line.due && line.port) exchange();
    line.due = line.just_ticked, line.just_ticked = false;
}
