/* Classifies made-up camera frames while a timer interrupts, and sends the timeline to the UART. */
#include "board.h"
#include "network.h"
#include "tracecap.h"

#ifndef FRAMES
#define FRAMES 50
#endif
#ifndef SINK
#define SINK board_write
#endif

enum { WARM_UPS = 2, TIMER_HZ = 200 };

static uint8_t picture[NETWORK_SIDE * NETWORK_SIDE];
static volatile uint32_t sensor_level;

static uint32_t noise(uint32_t *state) { return (*state = *state * 1664525u + 1013904223u) >> 26; }

/* Stands for a sensor that is read and smoothed 200 times a second. */
void timer_handler(void) {
    static uint32_t state, is_named;
    if (!is_named) tracecap_name_context("timer interrupt");
    is_named = 1;

    tracecap_slice slice = tracecap_span_begin("read sensor");
    board_timer_acknowledge();
    for (int sample = 0; sample < 256; sample++) sensor_level += noise(&state) - sensor_level / 16;
    tracecap_end(slice);
}

static void take_picture(int stripes) {
    static uint32_t state = 1;
    for (int y = 0; y < NETWORK_SIDE; y++) {
        for (int x = 0; x < NETWORK_SIDE; x++) {
            const int across[NETWORK_CLASSES] = {y, x, x + y, NETWORK_SIDE + x - y};
            picture[y * NETWORK_SIDE + x] = (uint8_t)((across[stripes] & 4) * 48 + noise(&state));
        }
    }
}

static int classify(int is_warm_up) {
    tracecap_slice inference =
        is_warm_up ? tracecap_warmup_begin("stripes") : tracecap_inference_begin("stripes");

    tracecap_slice stage = tracecap_stage_begin("preprocess");
    int8_t *input = network_input();
    for (unsigned at = 0; at < sizeof picture; at++) input[at] = (int8_t)(picture[at] - 128);
    tracecap_end(stage);

    stage = tracecap_stage_begin("network");
    const int8_t *scores = network_run();
    tracecap_end(stage);

    stage = tracecap_stage_begin("postprocess");
    int best = 0;
    for (int other = 1; other < NETWORK_CLASSES; other++) {
        if (scores[other] > scores[best]) best = other;
    }
    tracecap_end(stage);

    tracecap_end(inference);
    return best;
}

int main(void) {
    tracecap_start(BOARD_HZ, SINK);
    tracecap_fact("device.name", "QEMU mps3-an547 (Cortex-M55)");
    tracecap_fact("clock.note", "QEMU counts instructions, not cycles");
    tracecap_fact("model.name", "stripes");
    tracecap_name_context("main");
    network_prepare();
    board_print("stripes: starting\r\n");
    board_timer_every(BOARD_HZ / TIMER_HZ);

    int mistakes = 0;
    for (int frame = 0; frame < WARM_UPS + FRAMES; frame++) {
        int stripes = frame % NETWORK_CLASSES;
        take_picture(stripes);
        mistakes += classify(frame < WARM_UPS) != stripes;
        tracecap_drain();
    }

    board_timer_every(0);
    while (!tracecap_flush()) {}
    board_print(mistakes ? "stripes: wrong answers\r\n" : "stripes: every answer was right\r\n");
    return mistakes;
}
