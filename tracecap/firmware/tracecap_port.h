/* The Cortex-M port: whatever tracecap_config.h left undefined.
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef TRACECAP_PORT_H
#define TRACECAP_PORT_H

#include "tracecap.h"

#ifdef __GNUC__
#define TRACECAP_INLINE static inline __attribute__((always_inline))
#define TRACECAP_OUT_OF_LINE __attribute__((noinline))
#define TRACECAP_KEEP_ORDER() __asm__ volatile("" ::: "memory")
#else
#define TRACECAP_INLINE static inline
#define TRACECAP_OUT_OF_LINE
#define TRACECAP_KEEP_ORDER() ((void)0)
#endif

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define TRACECAP_CORTEX_M 1
#elif defined(TRACECAP_LOCK) && defined(TRACECAP_CLOCK_READ)
#define TRACECAP_CORTEX_M 0
#else
#error "This is not a Cortex-M: pass -mcpu, or define a clock and a lock in tracecap_config.h"
#endif

#define TRACECAP_REGISTER(address) (*(volatile uint32_t *)(address))

#ifndef TRACECAP_LOCK
TRACECAP_INLINE uint32_t tracecap_mask_interrupts(void) {
    uint32_t saved;
    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(saved)::"memory");
    return saved;
}
#define TRACECAP_LOCK() tracecap_mask_interrupts()
#define TRACECAP_UNLOCK(saved) __asm__ volatile("msr primask, %0" ::"r"(saved) : "memory")
#endif

/* The number of the exception being handled, or 0 in a thread. */
#if !defined(TRACECAP_EXCEPTION) && TRACECAP_CORTEX_M
TRACECAP_INLINE uint32_t tracecap_exception(void) {
    uint32_t number;
    __asm__ volatile("mrs %0, ipsr" : "=r"(number));
    return number;
}
#define TRACECAP_EXCEPTION() tracecap_exception()
#elif !defined(TRACECAP_EXCEPTION)
#define TRACECAP_EXCEPTION() 0u
#endif

#ifndef TRACECAP_USE_SYSTICK
#if defined(__ARM_ARCH_6M__) || defined(__ARM_ARCH_8M_BASE__)
#define TRACECAP_USE_SYSTICK 1
#else
#define TRACECAP_USE_SYSTICK 0
#endif
#endif

#if defined(TRACECAP_CLOCK_READ)
#if !defined(TRACECAP_CLOCK_START) || !defined(TRACECAP_CLOCK_BITS) || !defined(TRACECAP_CLOCK_NAME)
#error "TRACECAP_CLOCK_READ needs TRACECAP_CLOCK_START, TRACECAP_CLOCK_BITS and TRACECAP_CLOCK_NAME"
#endif

#elif TRACECAP_USE_SYSTICK
typedef struct {
    uint32_t control, reload, value;
} tracecap_systick;
#define TRACECAP_SYSTICK ((volatile tracecap_systick *)0xE000E010u)

/* A SysTick that already runs, for an RTOS or a HAL, keeps its period. */
TRACECAP_INLINE void tracecap_systick_start(uint32_t *period_end) {
    if (!(TRACECAP_SYSTICK->control & 1u)) {
        TRACECAP_SYSTICK->reload = 0xFFFFFFu;
        TRACECAP_SYSTICK->value = 0;
        TRACECAP_SYSTICK->control = 7u; /* on, interrupting, at the processor's rate */
    }
    *period_end = TRACECAP_SYSTICK->reload + 1u;
}

/* Counts up through 32 bits. Whoever reads first after a period ends sees COUNTFLAG, which the
 * read clears, so the time is right even while SysTick's handler is masked or preempted. */
TRACECAP_INLINE uint32_t tracecap_systick_read(uint32_t *period_end) {
    uint32_t left = TRACECAP_SYSTICK->value;
    if (TRACECAP_SYSTICK->control >> 16) {
        left = TRACECAP_SYSTICK->value;
        *period_end += TRACECAP_SYSTICK->reload + 1u;
    }
    return *period_end - (left ? left : TRACECAP_SYSTICK->reload + 1u);
}
#define TRACECAP_CLOCK_START() tracecap_systick_start(&tracecap_state.clock_word)
#define TRACECAP_CLOCK_READ() tracecap_systick_read(&tracecap_state.clock_word)
#define TRACECAP_CLOCK_BITS 32
#define TRACECAP_CLOCK_NAME "SysTick"

#else
/* Without a debugger nothing else turns the counter on. */
TRACECAP_INLINE void tracecap_dwt_start(void) {
    TRACECAP_REGISTER(0xE000EDFCu) |= 1u << 24; /* DEMCR.TRCENA */
    if (TRACECAP_REGISTER(0xE0001FB4u) & 1u) {  /* a software lock, as on the Cortex-M7 */
        TRACECAP_REGISTER(0xE0001FB0u) = 0xC5ACCE55u;
    }
    TRACECAP_REGISTER(0xE0001000u) |= 1u; /* DWT_CTRL.CYCCNTENA */
}
#define TRACECAP_CLOCK_START() tracecap_dwt_start()
#define TRACECAP_CLOCK_READ() TRACECAP_REGISTER(0xE0001004u)
#define TRACECAP_CLOCK_BITS 32
#define TRACECAP_CLOCK_NAME "DWT CYCCNT"
#endif

#endif
