/* QEMU loads each section where it runs, so start-up has no data to copy. */
MEMORY {
    ITCM (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    DTCM (rw) : ORIGIN = 0x20000000, LENGTH = 512K
    DDR (rw) : ORIGIN = 0x60000000, LENGTH = 1M
}
ENTRY(reset_handler)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > ITCM
    .ARM.exidx : { *(.ARM.exidx*) } > ITCM
    .data : { *(.data*) } > DTCM
    .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss*) . = ALIGN(4); bss_end = .; } > DTCM
    /* Memory that QEMU can share with the host, as a probe would see it. */
    .shared (NOLOAD) : { *(.shared) } > DDR
    stack_top = ORIGIN(DTCM) + LENGTH(DTCM);
}
