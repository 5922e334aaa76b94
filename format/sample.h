/* sample: the fields of a SAMPLE record. Spans borrow the record's bytes. */
#pragma once

#include "base/cursor.h"
#include "format/event.h"

/* In a call chain, values from CHAIN_FIRST_MARKER up say whose addresses follow. */
#define CHAIN_FIRST_MARKER ((uint64_t)-4095)
#define CHAIN_KERNEL ((uint64_t)-128)
#define CHAIN_USER ((uint64_t)-512)
#define CHAIN_USER_DEFERRED ((uint64_t)-640) /* a cookie follows */
#define CHAIN_GUEST_KERNEL ((uint64_t)-2176)
#define CHAIN_GUEST_USER ((uint64_t)-2560)

/*
 * Ends a chain that is known to be cut. It can't be a marker, because perf drops a chain with an
 * unknown one. So it is an address that no machine can map: the letters of "truncate".
 */
#define CHAIN_TRUNCATED UINT64_C(0x7472756e63617465)

static inline bool chain_has_address(struct words chain)
{
	for (size_t i = 0; i < chain.count; i++)
		if (words_at(chain, i) < CHAIN_FIRST_MARKER)
			return true;
	return false;
}

/* Counter values, in a sample or a READ record. */
struct read_values {
	uint64_t format; /* enum read_format */
	uint64_t enabled, running;
	size_t count;
	struct words entries; /* see read_values_at() */
};

struct read_value {
	uint64_t value, id, lost;
};

struct read_value read_values_at(const struct read_values *values, size_t index);

void read_values_decode(struct cursor *c, uint64_t format, struct read_values *values);
void read_values_encode(const struct read_values *values, uint64_t format, struct buffer *out);

enum regs_abi {
	REGS_ABI_NONE,
	REGS_ABI_32,
	REGS_ABI_64,
};

struct sample_regs {
	uint64_t abi;
	uint64_t mask;	     /* the attr's */
	struct words values; /* one for each bit of the mask, or none */
};

struct branch_stack {
	uint64_t hw_index;
	struct words entries; /* from, to and flags of each branch, newest first */
	struct words counters;
};

/* The flags of a branch, with its bit fields where a little-endian writer has them. */
uint64_t branch_flags_at(const struct branch_stack *branches, size_t index);

/* Fields that the event's sample_type lacks are 0, but pid, tid and cpu are -1. */
struct sample {
	uint64_t id; /* from IDENTIFIER or ID */
	uint64_t ip;
	int32_t pid, tid;
	uint64_t time, addr, stream_id;
	int32_t cpu;
	uint64_t period;
	struct read_values read;
	struct words callchain; /* leaf first */
	struct bytes raw;
	struct branch_stack branches;
	struct sample_regs user_regs;
	struct words server_pids; /* see SAMPLE_SERVER_PIDS */
	struct bytes user_stack;  /* the part that the kernel filled */
	uint64_t user_stack_size; /* the room that it had */
	uint64_t weight, data_src, transaction;
	struct sample_regs intr_regs;
	uint64_t phys_addr, cgroup, data_page_size, code_page_size;
	struct bytes aux;
	struct bytes excess; /* after the last field */
};

/* `c` stands after the record's header, and tells of a failure. */
void sample_decode(struct cursor *c, const struct attr *attr, struct sample *sample);

/*
 * A quicker way to the same result for a simple sample in the host's byte order. False if the
 * sample is of another kind, or its size is not exactly that of its fields: then use
 * sample_decode().
 */
bool sample_decode_simple(struct bytes body, const struct event *event, struct sample *sample);

/* Appends the fields that `attr` selects, without a header. */
void sample_encode(const struct sample *sample, const struct attr *attr, struct buffer *out);

/* Appends words in the buffer's byte order. */
void words_encode(struct words words, struct buffer *out);
