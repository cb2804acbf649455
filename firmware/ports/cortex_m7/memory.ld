/* The lengths are the firmware's budget, not the board's size: the link fails if it outgrows them. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 32000
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 48000
}

ENTRY(on_reset)

SECTIONS {
    .text : { LONG(stack_top) KEEP(*(.vectors)) *(.text*) *(.rodata*) . = ALIGN(4); } > FLASH

    /* First in RAM, so that an overflow leaves the RAM instead of changing a graph. */
    .stack (NOLOAD) : { stack_bottom = .; . += 2048; stack_top = .; } > RAM
    .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    .bss (NOLOAD) : { bss_start = .; *(.bss*) . = ALIGN(4); bss_end = .; } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}
