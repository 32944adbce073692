/* What C++ cannot say: the vector table, the processor's set-up and a call to the debugger. */
    .syntax unified
    .thumb

    .macro store address, value
    ldr r0, =\address
    ldr r1, =\value
    str r1, [r0]
    .endm

    .section .vectors, "a"
    .word stack_end, reset
    .rept 5
    .word fault
    .endr

    .text
    .global reset, semihost

    .thumb_func
reset:
    store 0xe000ed88, 0xf << 20 /* CPACR: turn on the floating-point unit. */
    /* The emulated board has megabytes of writable memory, so the MPU holds the program to the linker script's. */
    store 0xe000ed9c, 0x00000010 /* Region 0, flash: */
    store 0xe000eda0, 0x06020025 /* 512 KiB, read-only. */
    store 0xe000ed9c, 0x20000011 /* Region 1, RAM: */
    store 0xe000eda0, 0x13020023 /* 256 KiB, read and write. */
    store 0xe000ed94, 1          /* Nothing else. */
    dsb
    isb
    b start

    .thumb_func
fault:
    ldr sp, =stack_end
    b report_fault

    /* The program never ends, so it keeps no list of destructors. */
    .global __aeabi_atexit, __dso_handle
    .thumb_func
__aeabi_atexit:
    movs r0, #0
    bx lr
__dso_handle:

    .thumb_func
semihost:
    bkpt 0xab
    bx lr
