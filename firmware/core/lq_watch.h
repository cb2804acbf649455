// Judges a graph on trial against the controller that flew before it.
//
// Any controller lags a stick that jumps, so plain tracking error would blame a graph for the pilot. What counts here
// is error that the sticks do not explain: how far the rate lies outside the range that they have lately asked for,
// while it is not on its way back. A loop with too much gain can chatter with little error, so that is watched too.
#ifndef LQ_WATCH_H
#define LQ_WATCH_H

#include <stdbool.h>

#include "lq_loop.h"
#include "lq_result.h"

typedef struct {
    float now;    // over the last few ticks
    float usual;  // the incumbent's, over about a second
    float tried;  // the same, of the graph on trial
} lq_symptom;

typedef struct {
    float low[LQ_AXES], high[LQ_AXES], rate[LQ_AXES], hardest_stick, actions[LQ_MAX_ROTORS];
    lq_symptom error;    // °/s, summed over the axes
    lq_symptom chatter;  // an action's mean change in a tick
    unsigned usual_ticks, recovery_ticks;
} lq_watch;

void lq_watch_start(lq_watch *watch, const lq_observer *seen);

// Returns LQ_OK, or why the graph on trial must go. What is usual is learned only in flight, since no controller
// can follow the sticks on the ground.
lq_result lq_watch_update(lq_watch *watch, const lq_observer *seen, bool on_trial, bool flying);

// The graph on trial is now the incumbent.
void lq_watch_confirm(lq_watch *watch);

// Takes the tick's actions before any exploration noise.
void lq_watch_actions(lq_watch *watch, const float *actions, unsigned rotors);

#endif
