/* counter_value: what a counter says and how far to trust it. Arithmetic and decoding; no I/O. */
#pragma once

#include "base/error.h"

enum counter_state {
	COUNTER_COMPLETE,      /* counted all the time */
	COUNTER_MULTIPLEXED,   /* counted part of the time, and scaled up: an estimate */
	COUNTER_NOT_COUNTED,   /* never ran, so there is no count */
	COUNTER_INVALID,       /* the kernel's figures contradict each other */
	COUNTER_UNKNOWN,       /* a true count, but of an unknown share of what happened */
	COUNTER_NOT_SUPPORTED, /* this machine does not have the event */
};

/* "complete", "not counted" and so on. */
const char *counter_state_name(enum counter_state state);

/* What the kernel reports. */
struct counter_reading {
	uint64_t value, enabled_ns, running_ns;
};

/* Zeroed but for COUNTER_NOT_COUNTED, it is the sum of nothing. */
struct counter_total {
	enum counter_state state;
	const char *caveat; /* static text that says why it is invalid or unknown; else NULL */
	uint64_t count;	    /* scaled if multiplexed */
	struct counter_reading raw;
};

#define EMPTY_COUNTER_TOTAL ((struct counter_total){ .state = COUNTER_NOT_COUNTED })

static inline bool counter_has_count(enum counter_state state)
{
	return state == COUNTER_COMPLETE || state == COUNTER_MULTIPLEXED ||
	       state == COUNTER_UNKNOWN;
}

/* Labels and scales one reading. */
struct counter_total counter_total_of(struct counter_reading reading);

/* Adds a part, such as another CPU's. The sum is no more trustworthy than any part. */
void counter_total_add(struct counter_total *sum, const struct counter_total *part);

/* Marks a total unknown, unless it is worse already. */
void counter_total_doubt(struct counter_total *total, const char *caveat);

/* One event of a group, as counter_decode_group() matches it. */
struct counter_slot {
	uint64_t id;
	bool filled;
	struct counter_reading reading;
};

/*
 * Decodes what read() gave for PERF_FORMAT_GROUP with ids and both times. An id that no slot has,
 * or whose slot is filled, is an error. Slots that it does not mention stay as they are.
 */
MUST_CHECK bool counter_decode_group(const uint64_t *words, size_t size, struct counter_slot *slots,
				     size_t slot_count, struct error *err);
