/* Uses every call. It is valid as C and as C++. */
#include "tracecap.h"

static uint32_t sink(const uint8_t *bytes, uint32_t count) { return bytes ? count : 0; }

int every_call(uint32_t hz, uint32_t index) {
    const tracecap_value values[] = {{"misses", 3}, {"stalls", 4000000000u}};
    uint32_t size;
    tracecap_slice inference, slice;

    tracecap_start(hz, index ? sink : tracecap_rtt_write);
    tracecap_fact("model.name", "all");
    tracecap_fact_number("model.macs", 0xFEDCBA98u);
    tracecap_name_context("worker");
    tracecap_end(tracecap_warmup_begin("all"));
    inference = tracecap_inference_begin("all");
    tracecap_end(tracecap_stage_begin("preprocess"));
    tracecap_end(tracecap_stage_begin_for(inference, "queue"));
    tracecap_end(tracecap_npu_h2d_begin(inference));
    tracecap_end(tracecap_npu_compute_begin(inference));
    tracecap_end(tracecap_npu_d2h_begin(inference));
    slice = tracecap_layer_begin("conv", index);
    tracecap_end_with(slice, values, 2);
    tracecap_span_begin("never ended");
    tracecap_instant("ready");
    tracecap_counter("level", -5);
    tracecap_end(inference);
    tracecap_tick();
    tracecap_drain();
    tracecap_flush();
    return tracecap_flush() && tracecap_memory(&size) != 0;
}
