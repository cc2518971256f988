/* Tensors are int8 with zero point 0, laid out as height, width, channel. Sums are int32, and are
 * scaled back by a shift. The weights are edge filters chosen by design, not by training. */
#include "network.h"

#include "tracecap.h"

enum { CHANNELS = 2 * NETWORK_CLASSES, LARGEST_TENSOR = 30 * 30 * CHANNELS };

typedef struct {
    int side, channels;
} shape;

typedef struct layer {
    const char *name;
    void (*run)(const struct layer *, const int8_t *input, int8_t *output);
    shape in, out;
    int kernel, shift;
    const int8_t *weights;
} layer;

static int8_t edges[CHANNELS * 3 * 3], blur[3 * 3 * CHANNELS];
static int8_t mix[NETWORK_CLASSES * CHANNELS], contest[NETWORK_CLASSES * NETWORK_CLASSES];
static int8_t arena[2][LARGEST_TENSOR];

static int8_t scaled_relu(int32_t sum, int shift) {
    sum = sum < 0 ? 0 : (sum + (1 << shift >> 1)) >> shift;
    return (int8_t)(sum > 127 ? 127 : sum);
}

static void convolve(const layer *self, const int8_t *input, int8_t *output) {
    const int row = self->kernel * self->in.channels;
    for (int y = 0; y < self->out.side; y++) {
        for (int x = 0; x < self->out.side; x++) {
            const int8_t *weight = self->weights;
            for (int channel = 0; channel < self->out.channels; channel++) {
                int32_t sum = 0;
                for (int dy = 0; dy < self->kernel; dy++) {
                    const int8_t *in = input + ((y + dy) * self->in.side + x) * self->in.channels;
                    for (int at = 0; at < row; at++) sum += in[at] * *weight++;
                }
                *output++ = scaled_relu(sum, self->shift);
            }
        }
    }
}

/* Element `at` of the window whose corner is at `y`, `x`. */
static int8_t in_window(const layer *self, const int8_t *channel, int y, int x, int at) {
    y += at / self->kernel;
    x += at % self->kernel;
    return channel[(y * self->in.side + x) * self->in.channels];
}

static void convolve_depthwise(const layer *self, const int8_t *input, int8_t *output) {
    for (int y = 0; y < self->out.side; y++) {
        for (int x = 0; x < self->out.side; x++) {
            for (int channel = 0; channel < self->out.channels; channel++) {
                int32_t sum = 0;
                for (int at = 0; at < self->kernel * self->kernel; at++) {
                    int8_t weight = self->weights[at * self->in.channels + channel];
                    sum += in_window(self, input + channel, y, x, at) * weight;
                }
                *output++ = scaled_relu(sum, self->shift);
            }
        }
    }
}

static void pool_largest(const layer *self, const int8_t *input, int8_t *output) {
    for (int y = 0; y < self->in.side; y += self->kernel) {
        for (int x = 0; x < self->in.side; x += self->kernel) {
            for (int channel = 0; channel < self->out.channels; channel++) {
                int8_t largest = -128;
                for (int at = 0; at < self->kernel * self->kernel; at++) {
                    int8_t value = in_window(self, input + channel, y, x, at);
                    if (value > largest) largest = value;
                }
                *output++ = largest;
            }
        }
    }
}

static void pool_mean(const layer *self, const int8_t *input, int8_t *output) {
    const int count = self->kernel * self->kernel;
    for (int channel = 0; channel < self->out.channels; channel++) {
        int32_t sum = 0;
        for (int at = 0; at < count; at++) sum += in_window(self, input + channel, 0, 0, at);
        *output++ = (int8_t)(sum / count);
    }
}

static const layer layers[] = {
    {"conv 3x3", convolve, {NETWORK_SIDE, 1}, {30, CHANNELS}, 3, 7, edges},
    {"max pool", pool_largest, {30, CHANNELS}, {15, CHANNELS}, 2, 0, 0},
    {"depthwise 3x3", convolve_depthwise, {15, CHANNELS}, {13, CHANNELS}, 3, 7, blur},
    {"conv 1x1", convolve, {13, CHANNELS}, {13, NETWORK_CLASSES}, 1, 7, mix},
    {"mean pool", pool_mean, {13, NETWORK_CLASSES}, {1, NETWORK_CLASSES}, 13, 0, 0},
    {"dense", convolve, {1, NETWORK_CLASSES}, {1, NETWORK_CLASSES}, 1, 6, contest},
};
enum { LAYERS = sizeof layers / sizeof *layers };

static uint32_t elements(shape of) { return (uint32_t)(of.side * of.side * of.channels); }

static uint32_t macs(const layer *of) {
    if (!of->weights) return 0;
    int depth = of->run == convolve ? of->in.channels : 1;
    return elements(of->out) * (uint32_t)(of->kernel * of->kernel * depth);
}

void network_prepare(void) {
    static const int8_t sobel[NETWORK_CLASSES][9] = {
        {1, 2, 1, 0, 0, 0, -1, -2, -1},
        {1, 0, -1, 2, 0, -2, 1, 0, -1},
        {2, 1, 0, 1, 0, -1, 0, -1, -2},
        {0, 1, 2, -1, 0, 1, -2, -1, 0},
    };
    static const int8_t bell[9] = {8, 16, 8, 16, 32, 16, 8, 16, 8};
    /* Each direction has two channels, one for each sign of its edge. */
    for (int channel = 0; channel < CHANNELS; channel++) {
        for (int at = 0; at < 9; at++) {
            edges[channel * 9 + at] = (int8_t)(sobel[channel / 2][at] * (channel % 2 ? -16 : 16));
            blur[at * CHANNELS + channel] = bell[at];
        }
        mix[channel / 2 * CHANNELS + channel] = 64;
    }
    for (int at = 0; at < NETWORK_CLASSES * NETWORK_CLASSES; at++) {
        contest[at] = at % (NETWORK_CLASSES + 1) ? -21 : 64;
    }

    uint32_t total = 0;
    for (int index = 0; index < LAYERS; index++) total += macs(&layers[index]);
    tracecap_fact_number("model.macs", total);
    tracecap_fact_number("model.parameters",
                         sizeof edges + sizeof blur + sizeof mix + sizeof contest);
    tracecap_fact_number("memory.arena_size_bytes", sizeof arena);
}

int8_t *network_input(void) { return arena[0]; }

const int8_t *network_run(void) {
    for (uint32_t index = 0; index < LAYERS; index++) {
        const layer *self = &layers[index];
        const tracecap_value work = {"macs", macs(self)};
        tracecap_counter("arena used", (int32_t)(elements(self->in) + elements(self->out)));

        tracecap_slice slice = tracecap_layer_begin(self->name, index);
        self->run(self, arena[index % 2], arena[(index + 1) % 2]);
        tracecap_end_with(slice, &work, 1);
    }
    return arena[LAYERS % 2];
}
