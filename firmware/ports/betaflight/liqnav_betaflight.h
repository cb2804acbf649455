// liqnav inside Betaflight's PID loop. docs/betaflight.md gives the steps.
#ifndef LIQNAV_BETAFLIGHT_H
#define LIQNAV_BETAFLIGHT_H

#include <stdint.h>

// Call between mixTable() and writeMotors(). It replaces the mixer's outputs only while liqnav may fly.
void lq_betaflight_fly(uint32_t now_us);

// Call after writeMotors(), so that the motors never wait for the link.
void lq_betaflight_serve(void);

#endif
