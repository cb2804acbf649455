# make [run] BUILD=folder, where the folder holds the liqnav_config.h that `liqnav firmware-config` wrote.
BUILD ?= ../../../out/cortex_m7
CORE := ../../core
SOURCES := $(wildcard *.c $(CORE)/*.c)
TARGET_FLAGS := -mcpu=cortex-m7 -mthumb -mfpu=fpv5-sp-d16 -mfloat-abi=hard
FLAGS := -std=c11 -O2 -flto -ffp-contract=off -fno-math-errno -Wall -Wextra -Wdouble-promotion -I$(CORE) -I$(BUILD)
LINK_FLAGS := -nostartfiles -T memory.ld -Wl,--gc-sections,--print-memory-usage

# The image holds the key, so only its owner may read it.
$(BUILD)/liqnav.elf: $(BUILD)/liqnav_config.h $(SOURCES) $(wildcard *.h $(CORE)/*.h) memory.ld Makefile
	umask 077 && arm-none-eabi-gcc $(TARGET_FLAGS) $(FLAGS) $(SOURCES) $(LINK_FLAGS) -o $@

$(BUILD)/liqnav_config.h:
	$(error $@ is missing; write it with: liqnav firmware-config -o $@)

# QEMU prints the link's pseudo-terminal as serial0.
.PHONY: run
run: $(BUILD)/liqnav.elf
	head -c 16 /dev/urandom > $(BUILD)/seed
	exec qemu-system-arm -machine mps2-an500 -icount shift=0 -display none -monitor none -nic none \
		-serial pty -serial stdio -device loader,file=$(BUILD)/seed,addr=0x20100000,force-raw=on -kernel $<
