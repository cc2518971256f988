/* QEMU's mps3-an547, a Cortex-M55: start-up, UART 0 and a timer. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BOARD_HZ 32000000u

/* A tracecap_sink that waits for the UART, so printed text never lands inside a frame. */
uint32_t board_write(const uint8_t *bytes, uint32_t count);
void board_print(const char *text);

/* Calls timer_handler every `ticks` of BOARD_HZ, a multiple of 1,000 from 2,000 up; 0 stops it.
 * The handler must call board_timer_acknowledge. */
void board_timer_every(uint32_t ticks);
void board_timer_acknowledge(void);
void timer_handler(void);

/* Ends QEMU, as does returning from main. */
void board_exit(int status);

#ifdef __cplusplus
}
#endif

#endif
