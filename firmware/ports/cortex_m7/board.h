// What main.c needs of a board. mps2.c is QEMU's; a flight controller supplies its own.
#ifndef BOARD_H
#define BOARD_H

#include "liqnav.h"

void board_start(void);

// Returns false if the board has nothing that differs from its last start.
bool board_seed(uint8_t seed[LQ_SEED_BYTES]);

// Sleeps until an interrupt, unless a tick after `last` is already due. Returns the latest tick that is due.
uint32_t board_wait(uint32_t last);

void board_sense(lq_input *input);
void board_drive(const float *motors, unsigned rotors);

size_t board_uart_read(uint8_t *bytes, size_t room);
size_t board_uart_room(void);
void board_uart_write(const uint8_t *bytes, size_t count);

// For measuring: a clock in instructions or cycles, and what a control tick and the work after it took on it.
uint32_t board_clock(void);
void board_note_cost(uint32_t tick, uint32_t control, uint32_t background);

#endif
