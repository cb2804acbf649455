// QEMU's mps2-an500. It has no sensors and no motors: it is always armed, at rest, and can only prove the link, the
// interpreter and their cost. UART 0 is the link, and UART 1 prints the cost once a second.
#include <string.h>

#include "board.h"
#include "startup.h"

typedef volatile struct {
    uint32_t data, state, control, interrupts, divider;
} uart;
enum { TX_FULL = 1, RX_FULL = 2, TX_ON = 1, RX_ON = 2, RX_INTERRUPT_ON = 8, RX_INTERRUPT = 2 };

typedef volatile struct {
    uint32_t control, value, reload;
} timer;

typedef volatile struct {
    uint32_t control, reload, value;
} systick;

#define LINK ((uart *)0x40004000)
#define CONSOLE ((uart *)0x40005000)
#define TIMER ((timer *)0x40000000)
#define SYSTICK ((systick *)0xE000E010)
#define INTERRUPT_ENABLE (*(volatile uint32_t *)0xE000E100)
#define SEED ((const uint8_t *)0x20100000)  // where QEMU's loader puts random bytes
enum { CLOCK_HZ = 25000000, BAUD = 115200, INBOX_BYTES = 512 };
enum { INSTRUCTIONS_PER_COUNT = 1000000000 / CLOCK_HZ };  // under -icount shift=0, an instruction takes 1 ns

static volatile uint32_t ticks_due, bytes_in, bytes_out;
static volatile uint8_t inbox[INBOX_BYTES];

void on_systick(void) { ticks_due++; }

void on_interrupt_0(void) {
    LINK->interrupts = RX_INTERRUPT;
    while (LINK->state & RX_FULL) {
        uint8_t byte = (uint8_t)LINK->data;
        if (bytes_in - bytes_out < INBOX_BYTES) inbox[bytes_in++ % INBOX_BYTES] = byte;
    }
}

void board_start(void) {
    LINK->divider = CONSOLE->divider = CLOCK_HZ / BAUD;
    LINK->control = TX_ON | RX_ON | RX_INTERRUPT_ON;
    CONSOLE->control = TX_ON;
    TIMER->reload = UINT32_MAX, TIMER->control = 1;
    SYSTICK->reload = CLOCK_HZ / LQ_LOOP_HZ - 1, SYSTICK->value = 0, SYSTICK->control = 7;
    INTERRUPT_ENABLE = 1;
}

bool board_seed(uint8_t seed[LQ_SEED_BYTES]) {
    memcpy(seed, SEED, LQ_SEED_BYTES);
    return memcmp(seed, seed + 1, LQ_SEED_BYTES - 1) != 0;
}

uint32_t board_wait(uint32_t last) {
    __asm volatile("cpsid i" ::: "memory");  // a tick between the test and the sleep must still end the sleep
    if (ticks_due == last) __asm volatile("wfi");
    __asm volatile("cpsie i\n isb" ::: "memory");
    return ticks_due;
}

void board_sense(lq_input *input) { input->armed = true, input->throttle = 0.3f; }

void board_drive(const float *motors, unsigned rotors) { (void)motors, (void)rotors; }

size_t board_uart_read(uint8_t *bytes, size_t room) {
    size_t count = 0;
    while (count < room && bytes_out != bytes_in) bytes[count++] = inbox[bytes_out % INBOX_BYTES], bytes_out++;
    return count;
}

// QEMU's UART has no speed, so the baud rate is kept by sending a tick's worth in each tick.
size_t board_uart_room(void) { return LINK->state & TX_FULL ? 0 : BAUD / 10 / LQ_LOOP_HZ; }

static void send(uart *port, uint8_t byte) {
    if (!(port->state & TX_FULL)) port->data = byte;
}

void board_uart_write(const uint8_t *bytes, size_t count) {
    while (count--) send(LINK, *bytes++);
}

uint32_t board_clock(void) { return ~TIMER->value * INSTRUCTIONS_PER_COUNT; }

static void print_digits(uint32_t number) {
    if (number >= 10) print_digits(number / 10);
    send(CONSOLE, (uint8_t)('0' + number % 10));
}

static void print(const char *label, uint32_t number) {
    while (*label) send(CONSOLE, (uint8_t)*label++);
    print_digits(number);
}

void board_note_cost(uint32_t tick, uint32_t control, uint32_t background) {
    static uint32_t most_control, most_background;
    if (control > most_control) most_control = control;
    if (background > most_background) most_background = background;
    if (tick % LQ_LOOP_HZ) return;
    print("control=", most_control);
    print(" background=", most_background);
    print(" stack=", stack_bytes_used());
    send(CONSOLE, '\n');
    most_control = most_background = 0;
}
