#include "lq_watch.h"

#include "lq_numbers.h"

#define SHARE_PER_TICK(seconds) (1.0f / (1.0f + (seconds) * LQ_LOOP_HZ))
#define RATE_RESPONSE SHARE_PER_TICK(0.005f)  // hides vibration
#define RANGE_RESPONSE SHARE_PER_TICK(0.15f)
#define ERROR_RESPONSE SHARE_PER_TICK(0.005f)
#define USUAL_RESPONSE SHARE_PER_TICK(1.0f)
#define OVERSHOOT 0.25f       // of the widest range of any axis, since the axes share the motors
#define ALLOWED_ERROR 12.0f   // °/s
#define ALLOWED_TIMES_USUAL 3.0f
#define RECOVERY_TICKS (LQ_LOOP_HZ / 2)

void lq_watch_start(lq_watch *watch, const lq_observer *seen) {
    for (unsigned axis = 0; axis < LQ_AXES; axis++)
        watch->low[axis] = watch->high[axis] = watch->rate[axis] = seen->gyro[axis];
    watch->error = 0;
}

bool lq_watch_update(lq_watch *watch, const lq_observer *seen, bool on_trial) {
    float widest = 0, error = 0;
    for (unsigned axis = 0; axis < LQ_AXES; axis++) {
        float stick = seen->setpoint[axis], *low = &watch->low[axis], *high = &watch->high[axis];
        *low = stick < *low ? stick : *low + RANGE_RESPONSE * (stick - *low);
        *high = stick > *high ? stick : *high + RANGE_RESPONSE * (stick - *high);
        if (*high - *low > widest) widest = *high - *low;
    }
    for (unsigned axis = 0; axis < LQ_AXES; axis++) {
        float change = RATE_RESPONSE * (seen->gyro[axis] - watch->rate[axis]), rate = watch->rate[axis] += change;
        float margin = OVERSHOOT * widest;
        float outside = rate - lq_clamp(rate, watch->low[axis] - margin, watch->high[axis] + margin);
        if (outside * change >= 0) error += fabsf(outside);
    }
    watch->error += ERROR_RESPONSE * (error - watch->error);

    bool failing = on_trial && watch->error > ALLOWED_ERROR + ALLOWED_TIMES_USUAL * watch->usual;
    // The incumbent is not to blame for the upset that a failed graph leaves it.
    if (failing) watch->recovery_ticks = RECOVERY_TICKS;
    else if (watch->recovery_ticks) watch->recovery_ticks--;
    else if (!on_trial) watch->usual += USUAL_RESPONSE * (watch->error - watch->usual);
    return failing;
}
