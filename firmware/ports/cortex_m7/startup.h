#ifndef STARTUP_H
#define STARTUP_H

#include <stdint.h>

// The board defines these.
void on_systick(void);
void on_interrupt_0(void);

// The most so far.
uint32_t stack_bytes_used(void);

#endif
