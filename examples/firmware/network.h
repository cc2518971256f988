/* A small int8 convolutional network that tells which way the stripes in a picture run. */
#ifndef NETWORK_H
#define NETWORK_H

#include <stdint.h>

enum { NETWORK_SIDE = 32, NETWORK_CLASSES = 4 };

/* Sets the weights, and records the model's facts. */
void network_prepare(void);
/* Where the NETWORK_SIDE x NETWORK_SIDE input goes. */
int8_t *network_input(void);
/* Returns a score for each class: horizontal, vertical, rising and falling stripes. */
const int8_t *network_run(void);

#endif
