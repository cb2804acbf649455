// Judges a graph on trial against the controller that flew before it.
//
// Any controller lags a stick that jumps, so plain tracking error would blame a graph for the pilot. What counts here
// is error that the sticks do not explain: how far the rate lies outside the range that they have lately asked for,
// while it is not on its way back.
#ifndef LQ_WATCH_H
#define LQ_WATCH_H

#include <stdbool.h>

#include "lq_loop.h"

typedef struct {
    float low[LQ_AXES], high[LQ_AXES], rate[LQ_AXES];
    float error;  // °/s, summed over the axes, over the last few ticks
    float usual;  // the incumbent's, over about a second
    unsigned recovery_ticks;
} lq_watch;

void lq_watch_start(lq_watch *watch, const lq_observer *seen);

// Returns whether the error is well past the incumbent's.
bool lq_watch_update(lq_watch *watch, const lq_observer *seen, bool on_trial);

#endif
