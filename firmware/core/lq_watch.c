#include "lq_watch.h"

#include "lq_numbers.h"

#define SHARE_PER_TICK(seconds) (1.0f / (1.0f + (seconds) * LQ_LOOP_HZ))
#define RATE_RESPONSE SHARE_PER_TICK(0.005f)  // hides vibration
#define RANGE_RESPONSE SHARE_PER_TICK(0.15f)
#define HARD_STICK_RESPONSE SHARE_PER_TICK(0.4f)
#define ERROR_RESPONSE SHARE_PER_TICK(0.005f)
#define CHATTER_RESPONSE SHARE_PER_TICK(0.015f)
#define TRIED_RESPONSE SHARE_PER_TICK(0.5f)
#define RECOVERY_TICKS (LQ_LOOP_HZ / 2)

// The axes share the motors, so a move on one widens the margin of all. Past HARD_STICK the motors saturate.
#define OVERSHOOT 0.25f
#define HARD_STICK 80.0f  // °/s
#define HARD_STICK_MARGIN 0.6f

#define ALLOWED_ERROR 12.0f  // °/s
#define ALLOWED_CHATTER 0.2f
#define ALLOWED_TIMES_USUAL 3.0f
#define GUESSED_USUAL_ERROR 4.0f  // for a graph that is pushed before anything has flown

void lq_watch_start(lq_watch *watch, const lq_observer *seen) {
    for (unsigned axis = 0; axis < LQ_AXES; axis++)
        watch->low[axis] = watch->high[axis] = watch->rate[axis] = seen->gyro[axis];
    watch->error.now = watch->chatter.now = 0;
    if (!watch->usual_ticks) watch->error.usual = GUESSED_USUAL_ERROR;
}

// Returns how far outside their range the rates may stray.
static float follow_sticks(lq_watch *watch, const float sticks[LQ_AXES]) {
    float widest = 0;
    watch->hardest_stick *= 1 - HARD_STICK_RESPONSE;
    for (unsigned axis = 0; axis < LQ_AXES; axis++) {
        float stick = sticks[axis], *low = &watch->low[axis], *high = &watch->high[axis];
        *low = stick < *low ? stick : *low + RANGE_RESPONSE * (stick - *low);
        *high = stick > *high ? stick : *high + RANGE_RESPONSE * (stick - *high);
        if (*high - *low > widest) widest = *high - *low;
        if (fabsf(stick) > watch->hardest_stick) watch->hardest_stick = fabsf(stick);
    }
    float excess = watch->hardest_stick - HARD_STICK;
    return OVERSHOOT * widest + (excess > 0 ? HARD_STICK_MARGIN * excess : 0);
}

static bool is_past(lq_symptom symptom, float allowed) {
    return symptom.now > allowed + ALLOWED_TIMES_USUAL * symptom.usual;
}

// A plain mean at first, so that the guess made without an incumbent is soon forgotten.
static void learn_usual(lq_watch *watch) {
    if (watch->usual_ticks < LQ_LOOP_HZ) watch->usual_ticks++;
    watch->error.usual += (watch->error.now - watch->error.usual) / (float)watch->usual_ticks;
    watch->chatter.usual += (watch->chatter.now - watch->chatter.usual) / (float)watch->usual_ticks;
}

static void learn_tried(lq_symptom *symptom) { symptom->tried += TRIED_RESPONSE * (symptom->now - symptom->tried); }

lq_result lq_watch_update(lq_watch *watch, const lq_observer *seen, bool on_trial, bool flying) {
    float margin = follow_sticks(watch, seen->setpoint), error = 0;
    for (unsigned axis = 0; axis < LQ_AXES; axis++) {
        float change = RATE_RESPONSE * (seen->gyro[axis] - watch->rate[axis]), rate = watch->rate[axis] += change;
        float outside = rate - lq_clamp(rate, watch->low[axis] - margin, watch->high[axis] + margin);
        if (outside * change >= 0) error += fabsf(outside);
    }
    watch->error.now += ERROR_RESPONSE * (error - watch->error.now);

    lq_result fault = LQ_OK;
    if (on_trial && is_past(watch->chatter, ALLOWED_CHATTER)) fault = LQ_CHATTER;
    if (on_trial && is_past(watch->error, ALLOWED_ERROR)) fault = LQ_POOR_TRACKING;
    // The incumbent is not to blame for the upset that a failed graph leaves it.
    if (fault != LQ_OK) watch->recovery_ticks = RECOVERY_TICKS;
    else if (watch->recovery_ticks) watch->recovery_ticks--;
    else if (flying && !on_trial) learn_usual(watch);
    if (flying && on_trial) learn_tried(&watch->error), learn_tried(&watch->chatter);
    return fault;
}

// Otherwise the next graph would be held only to the standard of the controller before, such as a chattering PID.
void lq_watch_confirm(lq_watch *watch) {
    watch->error.usual = watch->error.tried, watch->chatter.usual = watch->chatter.tried;
    watch->usual_ticks = LQ_LOOP_HZ;
}

void lq_watch_actions(lq_watch *watch, const float *actions, unsigned rotors) {
    float changes = 0;
    for (unsigned i = 0; i < rotors; i++) {
        changes += fabsf(actions[i] - watch->actions[i]);
        watch->actions[i] = actions[i];
    }
    watch->chatter.now += CHATTER_RESPONSE * (changes / (float)rotors - watch->chatter.now);
}
