/* Work of a known length, and a second clock to check the recorder's against. */
#include "board.h"
#include "tracecap.h"

#define SYSTICK(word) ((volatile uint32_t *)0xE000E010u)[word]
#define SYSTEM_COUNTER(word) ((volatile uint32_t *)0x58100000u)[word]

/* An inference of one layer, which runs 2 * `turns` instructions. */
static __attribute__((noinline, unused)) void infer(uint32_t turns) {
    tracecap_slice inference = tracecap_inference_begin("loop");
    tracecap_slice layer = tracecap_layer_begin("spin", 0);
    __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(turns)::"cc");
    tracecap_end(layer);
    tracecap_end(inference);
}
