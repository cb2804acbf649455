// From reset to main.
#include "startup.h"

#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88)
#define UNUSED_STACK 0x5A5A5A5Au

extern uint32_t stack_bottom[], stack_top[], data_image[], data_start[], data_end[], bss_start[], bss_end[];
int main(void);

static void halt(void) {
    for (;;) __asm volatile("cpsid i\n wfi");
}

void on_reset(void) {
    COPROCESSOR_ACCESS |= 0xFu << 20;  // the FPU
    __asm volatile("dsb\n isb");
    for (volatile uint32_t *word = stack_bottom; word < stack_top - 16; word++) *word = UNUSED_STACK;
    for (uint32_t *word = data_start, *image = data_image; word < data_end;) *word++ = *image++;
    for (uint32_t *word = bss_start; word < bss_end;) *word++ = 0;
    main();
    halt();
}

uint32_t stack_bytes_used(void) {
    const uint32_t *word = stack_bottom;
    while (*word == UNUSED_STACK) word++;
    return 4 * (uint32_t)(stack_top - word);
}

// By exception number less one. The linker script puts the stack's top before them.
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    on_reset, halt, halt, halt, halt, halt, [14] = on_systick, on_interrupt_0,
};
