/* Arm's MPS2 board with the AN386 image, a Cortex-M4, held to the memory of a small part. There is no heap. */
MEMORY {
    flash (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    ram (rw) : ORIGIN = 0x20000000, LENGTH = 256K
}
ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) } > flash
    .rodata : { *(.rodata*) } > flash
    .init_array : { constructors_start = .; KEEP(*(SORT(.init_array.*) .init_array)) constructors_end = .; } > flash
    .ARM.exidx : { *(.ARM.exidx*) } > flash

    /* First, so that an overflow leaves RAM and faults. */
    .stack (NOLOAD) : { stack_start = .; . += 16K; stack_end = .; } > ram
    .data : { data_start = .; *(.data*) data_end = .; } > ram AT > flash
    data_in_flash = LOADADDR(.data);
    .bss (NOLOAD) : { bss_start = .; *(.bss* COMMON) bss_end = .; } > ram
}
