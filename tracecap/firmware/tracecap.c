/* Recording: stamps events and appends them to the ring.
 * SPDX-License-Identifier: Apache-2.0
 */
#include "tracecap.h"

#if TRACECAP_ENABLED
#include "tracecap_state.h"

#define STATE tracecap_state
#define BLOCK tracecap_state.block
#define SLOT(number) BLOCK.records[(number) % TRACECAP_CAPACITY]

enum { NAME_SHIFT = 4, INDEX_SHIFT = 12, CONTEXT_SHIFT = 22, LAST_INDEX = 1023 };
enum { TAG_CONTEXT = 252, TAG_NUMBER = 253, TAG_TEXT = 254, TAG_NO_ROOM = 255 };
enum { FLAG_NO_ROOM = 1, FLAG_FLIGHT_RECORDER = 2 };

tracecap_shared tracecap_state;

static uint32_t copy_text(uint32_t at, const char *text) {
    do {
        if (at >= TRACECAP_TEXT_BYTES) return at + 1;
        BLOCK.text[at++] = (uint8_t)*text;
    } while (*text++);
    return at;
}

static TRACECAP_OUT_OF_LINE void add_entry(const char *key, const char *value, uint32_t tag) {
    uint32_t saved = TRACECAP_LOCK();
    uint32_t end = copy_text(copy_text(BLOCK.text_used + 1, key), value);
    if (end <= TRACECAP_TEXT_BYTES) {
        BLOCK.text[BLOCK.text_used] = (uint8_t)tag;
        BLOCK.text_used = end;
    } else {
        BLOCK.flags |= FLAG_NO_ROOM;
    }
    TRACECAP_UNLOCK(saved);
}

static TRACECAP_OUT_OF_LINE void add_number(const char *key, uint32_t number, uint32_t tag) {
    char digits[9];
    uint32_t at = 8;
    digits[at] = 0;
    for (; at--; number >>= 4) {
        uint32_t digit = number & 15u;
        digits[at] = (char)(digit + (digit < 10 ? '0' : 'a' - 10));
    }
    add_entry(key, digits, tag);
}

/* A name's tag is its slot in a hash table of addresses. Literals lie side by side, so the low
 * bits of their addresses seldom collide. */
#define FIRST_SLOT(name) ((uint32_t)(uintptr_t)(name) % TRACECAP_NAME_SLOTS)

/* Call with the lock held. */
static TRACECAP_OUT_OF_LINE uint32_t tag_of(const char *name) {
    uint32_t slot = FIRST_SLOT(name);
    for (; STATE.names[slot]; slot = (slot + 1) % TRACECAP_NAME_SLOTS) {
        if (STATE.names[slot] == name) return slot;
    }
    if (STATE.name_count == TRACECAP_NAME_SLOTS - 1) {
        BLOCK.flags |= FLAG_NO_ROOM;
        return TAG_NO_ROOM;
    }
    STATE.name_count++;
    STATE.names[slot] = name;
    add_entry(name, "", slot);
    return slot;
}

TRACECAP_INLINE uint32_t context(void) {
    uint32_t exception = TRACECAP_EXCEPTION();
#ifdef TRACECAP_THREAD
    if (!exception) return 512u | ((uint32_t)TRACECAP_THREAD() & 511u);
#endif
    return exception;
}

TRACECAP_INLINE int is_full(void) {
    return !TRACECAP_FLIGHT_RECORDER && BLOCK.written == BLOCK.limit;
}

TRACECAP_INLINE void append(uint32_t head, uint32_t value) {
    uint32_t written = BLOCK.written;
    tracecap_record *record = &SLOT(written);
    record->head = head;
    record->value = value;
    TRACECAP_KEEP_ORDER(); /* a dump taken at any instruction counts only whole records */
    BLOCK.written = written + 1;
}

/* The hot path is a chain of tail calls: an entry takes the lock, and this gives it back. */
static TRACECAP_OUT_OF_LINE uint32_t stamp_and_unlock(uint32_t head, uint32_t saved) {
    uint32_t ticks = TRACECAP_CLOCK_READ();
    if (is_full()) {
        BLOCK.dropped++;
    } else {
        append(head, ticks);
    }
    TRACECAP_UNLOCK(saved);
    return head;
}

static TRACECAP_OUT_OF_LINE uint32_t search_and_stamp(uint32_t head, uint32_t saved,
                                                      const char *name) {
    return stamp_and_unlock(head | tag_of(name) << NAME_SHIFT, saved);
}

TRACECAP_INLINE uint32_t name_and_stamp(const char *name, uint32_t head, uint32_t saved) {
    uint32_t slot = FIRST_SLOT(name);
    head |= context() << CONTEXT_SHIFT;
    if (STATE.names[slot] != name) return search_and_stamp(head, saved, name);
    return stamp_and_unlock(head | slot << NAME_SHIFT, saved);
}

static TRACECAP_OUT_OF_LINE tracecap_slice begin(const char *name, uint32_t head) {
    return name_and_stamp(name, head, TRACECAP_LOCK());
}

/* Serials are odd, because 0 stands for none. */
static TRACECAP_OUT_OF_LINE tracecap_slice begin_numbered(const char *name, uint32_t head) {
    uint32_t saved = TRACECAP_LOCK();
    return name_and_stamp(name, head | (uint32_t)STATE.inferences++ << (INDEX_SHIFT + 1), saved);
}

tracecap_slice tracecap_inference_begin(const char *name) {
    return begin_numbered(name, TRACECAP_INFERENCE | 1u << INDEX_SHIFT);
}

tracecap_slice tracecap_warmup_begin(const char *name) {
    return begin_numbered(name, TRACECAP_WARMUP | 1u << INDEX_SHIFT);
}

tracecap_slice tracecap_stage_begin(const char *name) { return begin(name, TRACECAP_STAGE); }

tracecap_slice tracecap_stage_begin_for(tracecap_slice inference, const char *name) {
    return begin(name, TRACECAP_STAGE | (inference & (uint32_t)LAST_INDEX << INDEX_SHIFT));
}

tracecap_slice tracecap_layer_begin(const char *name, uint32_t index) {
    if (index > LAST_INDEX) index = LAST_INDEX;
    return begin(name, TRACECAP_LAYER + (index << INDEX_SHIFT));
}

tracecap_slice tracecap_span_begin(const char *name) { return begin(name, TRACECAP_SPAN); }

void tracecap_instant(const char *name) { begin(name, TRACECAP_INSTANT); }

void tracecap_end(tracecap_slice slice) { stamp_and_unlock(slice + 1, TRACECAP_LOCK()); }

static TRACECAP_OUT_OF_LINE void append_untimed(uint32_t head, uint32_t value) {
    append(head, value);
}

/* An event and its data are kept or dropped together: without room for all, the ring is full. */
TRACECAP_INLINE int has_room_for_data(uint32_t count) {
    if (TRACECAP_FLIGHT_RECORDER || BLOCK.limit - BLOCK.written > count) return 1;
    BLOCK.limit = BLOCK.written;
    return 0;
}

void tracecap_end_with(tracecap_slice slice, const tracecap_value *values, uint32_t count) {
    uint32_t saved = TRACECAP_LOCK();
    if (count > TRACECAP_MAX_VALUES) count = TRACECAP_MAX_VALUES;
    if (!has_room_for_data(count)) count = 0;
    tracecap_end(slice);
    for (; count--; values++) {
        append_untimed(TRACECAP_DATUM | tag_of(values->name) << NAME_SHIFT, values->value);
    }
    TRACECAP_UNLOCK(saved);
}

void tracecap_counter(const char *name, int32_t value) {
    uint32_t saved = TRACECAP_LOCK();
    int fits = has_room_for_data(1);
    begin(name, TRACECAP_COUNTER);
    if (fits) append_untimed(TRACECAP_DATUM, (uint32_t)value << 1 ^ (value < 0 ? 0xFFFFFFFFu : 0));
    TRACECAP_UNLOCK(saved);
}

void tracecap_fact(const char *key, const char *text) { add_entry(key, text, TAG_TEXT); }

void tracecap_fact_number(const char *key, uint32_t number) { add_number(key, number, TAG_NUMBER); }

void tracecap_name_context(const char *name) { add_number(name, context(), TAG_CONTEXT); }

/* Marks the full time every quarter of a wrap, so that the readings between are unambiguous. */
void tracecap_tick(void) {
    uint32_t saved = TRACECAP_LOCK();
    uint32_t ticks = TRACECAP_CLOCK_READ();
    uint64_t now = STATE.now + ((ticks - (uint32_t)STATE.now) & TRACECAP_CLOCK_MASK);
    STATE.now = now;
    if ((uint32_t)now - STATE.marked > TRACECAP_CLOCK_MASK / 4 && !is_full()) {
        uint32_t written = BLOCK.written;
        /* However long the idle time, it takes two marks: later ones replace the second. */
        if (!STATE.draining && written - BLOCK.read >= 2 &&
            TRACECAP_TYPE_OF(SLOT(written - 1).head) == TRACECAP_MARK &&
            TRACECAP_TYPE_OF(SLOT(written - 2).head) == TRACECAP_MARK) {
            BLOCK.written = written - 1;
        }
        append_untimed(TRACECAP_MARK | (uint32_t)(now >> 32) << 4, (uint32_t)now);
        STATE.marked = (uint32_t)now;
    }
    TRACECAP_UNLOCK(saved);
}

void tracecap_start(uint32_t clock_hz, tracecap_sink sink) {
    uint32_t saved = TRACECAP_LOCK();
    tracecap_clear(&STATE, sizeof STATE);
    TRACECAP_CLOCK_START();
    BLOCK.capacity = TRACECAP_CAPACITY;
    BLOCK.text_capacity = TRACECAP_TEXT_BYTES;
    BLOCK.hz = clock_hz;
    BLOCK.bits = TRACECAP_CLOCK_BITS;
    BLOCK.flags = TRACECAP_FLIGHT_RECORDER ? FLAG_FLIGHT_RECORDER : 0;
    BLOCK.limit = TRACECAP_CAPACITY;
    tracecap_tick();
    tracecap_fact("clock.source", TRACECAP_CLOCK_NAME);
    tracecap_start_draining(sink);
    TRACECAP_KEEP_ORDER();
    BLOCK.magic[0] = 0x50414354u; /* "TCAP" */
    BLOCK.magic[1] = 0x31474E52u; /* "RNG1" */
    TRACECAP_UNLOCK(saved);
}

const void *tracecap_memory(uint32_t *size) {
    *size = sizeof BLOCK;
    return &BLOCK;
}

#endif
