/*
 * attr: what a recording says about an event, the kernel's perf_event_attr.
 * The constants are the file format's, so reading does not depend on the host's kernel headers.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Bits of sample_type, in the order that a sample holds their fields. */
#define SAMPLE_FIELDS(X)      \
	X(16, IDENTIFIER)     \
	X(0, IP)              \
	X(1, TID)             \
	X(2, TIME)            \
	X(3, ADDR)            \
	X(6, ID)              \
	X(9, STREAM_ID)       \
	X(7, CPU)             \
	X(8, PERIOD)          \
	X(4, READ)            \
	X(5, CALLCHAIN)       \
	X(10, RAW)            \
	X(11, BRANCH_STACK)   \
	X(12, REGS_USER)      \
	X(13, STACK_USER)     \
	X(14, WEIGHT)         \
	X(24, WEIGHT_STRUCT)  \
	X(15, DATA_SRC)       \
	X(17, TRANSACTION)    \
	X(18, REGS_INTR)      \
	X(19, PHYS_ADDR)      \
	X(21, CGROUP)         \
	X(22, DATA_PAGE_SIZE) \
	X(23, CODE_PAGE_SIZE) \
	X(20, AUX)

enum sample_field {
#define X(bit, NAME) SAMPLE_##NAME = 1 << (bit),
	SAMPLE_FIELDS(X)
#undef X
};

/* OpenHarmony's kernel adds this field before STACK_USER. */
#define SAMPLE_SERVER_PIDS BIT(31)

enum read_format {
	READ_ENABLED = 1,
	READ_RUNNING = 2,
	READ_ID = 4,
	READ_GROUP = 8,
	READ_LOST = 16,
};

enum event_type {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_TRACEPOINT,
	EVENT_HW_CACHE,
	EVENT_RAW,
	EVENT_BREAKPOINT,
};

/* Values of `config` for EVENT_SOFTWARE. */
enum {
	SOFTWARE_CPU_CLOCK,
	SOFTWARE_TASK_CLOCK,
	SOFTWARE_CONTEXT_SWITCHES = 3,
	SOFTWARE_DUMMY = 9,
	SOFTWARE_BPF_OUTPUT,
};

/* Bits of `flags`, numbered as a little-endian writer has them. */
#define ATTR_INHERIT BIT(1)
#define ATTR_EXCLUDE_USER BIT(4)
#define ATTR_EXCLUDE_KERNEL BIT(5)
#define ATTR_EXCLUDE_HV BIT(6)
#define ATTR_MMAP BIT(8)
#define ATTR_FREQ BIT(10)
#define ATTR_ENABLE_ON_EXEC BIT(12)
#define ATTR_PRECISE_SHIFT 15 /* two bits */
#define ATTR_SAMPLE_ID_ALL BIT(18)
#define ATTR_EXCLUDE_HOST BIT(19)
#define ATTR_EXCLUDE_GUEST BIT(20)
#define ATTR_EXCLUDE_CALLCHAIN_KERNEL BIT(21)
#define ATTR_EXCLUDE_CALLCHAIN_USER BIT(22)
#define ATTR_USE_CLOCKID BIT(25)
#define ATTR_CONTEXT_SWITCH BIT(26)
#define ATTR_BUILD_ID BIT(34)
#define ATTR_DEFER_CALLCHAIN BIT(38)

/* Bits of branch_sample_type. */
#define BRANCH_CALL_STACK BIT(11)
#define BRANCH_HW_INDEX BIT(17)
#define BRANCH_COUNTERS BIT(19)

enum {
	ATTR_SIZE_FIRST = 64,
	ATTR_SIZE_KNOWN = 144,
};

/* Fields that the writer's attr was too short to hold are 0. */
struct attr {
	uint32_t type, size;
	uint64_t config;
	uint64_t period; /* a frequency with ATTR_FREQ */
	uint64_t sample_type, read_format, flags;
	uint32_t wakeup, bp_type;
	uint64_t config1, config2, branch_sample_type, regs_user;
	uint32_t stack_user;
	int32_t clockid;
	uint64_t regs_intr;
	uint32_t aux_watermark;
	uint16_t max_stack;
	uint32_t aux_sample_size, aux_action;
	uint64_t sig_data, config3, config4;
};

/* Takes an attr of any length; also a host's own struct perf_event_attr. */
void attr_decode(struct bytes bytes, bool big_endian, struct attr *attr);

/* Appends `size` bytes in the buffer's byte order, with `size` in the size field. */
void attr_encode(const struct attr *attr, uint32_t size, struct buffer *out);

/* Appends the name that perf gives an event which has none, such as "cycles:u". */
void attr_derive_name(const struct attr *attr, struct buffer *name);

/* Whether this is the software event that counts nothing and only carries side-band records. */
static inline bool attr_is_dummy(const struct attr *attr)
{
	return attr->type == EVENT_SOFTWARE && attr->config == SOFTWARE_DUMMY;
}
