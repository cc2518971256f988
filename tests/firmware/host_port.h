/* A port for this machine. The program defines the three variables, and sets them as it likes. */
#include <stdint.h>

extern uint64_t host_ticks;
extern uint32_t host_exception, host_thread;

#ifndef TRACECAP_CLOCK_BITS
#define TRACECAP_CLOCK_BITS 32
#endif
#define TRACECAP_CLOCK_START() ((void)0)
#define TRACECAP_CLOCK_READ() ((uint32_t)(host_ticks & ((1ull << TRACECAP_CLOCK_BITS) - 1)))
#define TRACECAP_CLOCK_NAME "host test"
#define TRACECAP_LOCK() 0u
#define TRACECAP_UNLOCK(saved) ((void)(saved))
#define TRACECAP_EXCEPTION() host_exception
#define TRACECAP_THREAD() host_thread
