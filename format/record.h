/*
 * record: every type of record in a perf.data, from one table.
 *
 * A new row does not compile until its layout exists, which both decodes and encodes it, and
 * convert/ expands the same table for JSON. Decoding allocates nothing: text and spans borrow the
 * record's bytes.
 */
#pragma once

#include "format/record_body.h"

/* Number, name, and the stem of the functions that handle it, which kindred types share. */
#define RECORD_TYPES(X)                                             \
	X(1, MMAP, mmap)                                            \
	X(2, LOST, lost)                                            \
	X(3, COMM, comm)                                            \
	X(4, EXIT, task)                                            \
	X(5, THROTTLE, throttle)                                    \
	X(6, UNTHROTTLE, throttle)                                  \
	X(7, FORK, task)                                            \
	X(8, READ, read)                                            \
	X(9, SAMPLE, sample)                                        \
	X(10, MMAP2, mmap)                                          \
	X(11, AUX, aux)                                             \
	X(12, ITRACE_START, itrace_start)                           \
	X(13, LOST_SAMPLES, lost_samples)                           \
	X(14, SWITCH, context_switch)                               \
	X(15, SWITCH_CPU_WIDE, context_switch)                      \
	X(16, NAMESPACES, namespaces)                               \
	X(17, KSYMBOL, ksymbol)                                     \
	X(18, BPF_EVENT, bpf_event)                                 \
	X(19, CGROUP, cgroup)                                       \
	X(20, TEXT_POKE, text_poke)                                 \
	X(21, AUX_OUTPUT_HW_ID, aux_output_hw_id)                   \
	X(22, CALLCHAIN_DEFERRED, callchain_deferred)               \
	X(64, ATTR, attr)                                           \
	X(65, EVENT_TYPE, event_type)                               \
	X(66, TRACING_DATA, tracing_data)                           \
	X(67, BUILD_ID, build_id)                                   \
	X(68, FINISHED_ROUND, finished_round)                       \
	X(69, ID_INDEX, id_index)                                   \
	X(70, AUXTRACE_INFO, auxtrace_info)                         \
	X(71, AUXTRACE, auxtrace)                                   \
	X(72, AUXTRACE_ERROR, auxtrace_error)                       \
	X(73, THREAD_MAP, thread_map)                               \
	X(74, CPU_MAP, cpu_map)                                     \
	X(75, STAT_CONFIG, stat_config)                             \
	X(76, STAT, stat)                                           \
	X(77, STAT_ROUND, stat_round)                               \
	X(78, EVENT_UPDATE, event_update)                           \
	X(79, TIME_CONV, time_conv)                                 \
	X(80, FEATURE, feature)                                     \
	X(81, COMPRESSED, compressed)                               \
	X(82, FINISHED_INIT, empty)                                 \
	X(83, COMPRESSED2, compressed)                              \
	X(84, BPF_METADATA, bpf_metadata)                           \
	X(85, SCHEDSTAT_CPU, schedstat)                             \
	X(86, SCHEDSTAT_DOMAIN, schedstat)                          \
	X(32769, SIMPLEPERF_KERNEL_SYMBOL, sized_blob)              \
	X(32770, SIMPLEPERF_DSO, simpleperf_dso)                    \
	X(32771, SIMPLEPERF_SYMBOL, simpleperf_symbol)              \
	X(32772, SIMPLEPERF_SPLIT, blob)                            \
	X(32773, SIMPLEPERF_SPLIT_END, empty)                       \
	X(32774, SIMPLEPERF_EVENT_ID, simpleperf_event_id)          \
	X(32775, SIMPLEPERF_CALLCHAIN, simpleperf_callchain)        \
	X(32776, SIMPLEPERF_UNWINDING_RESULT, simpleperf_unwinding) \
	X(32777, SIMPLEPERF_TRACING_DATA, sized_blob)               \
	X(32778, SIMPLEPERF_DEBUG, simpleperf_debug)                \
	X(0x7fffffff, HIPERF_CALLSTACK, blob)

enum record_type {
#define X(number, NAME, stem) RECORD_##NAME = (number),
	RECORD_TYPES(X)
#undef X
};

enum {
	RECORD_HEADER_SIZE = 8,
	RECORD_MAX_SIZE = 65535,
	RECORD_FIRST_TOOL_TYPE = 64,
	RECORD_FIRST_SIMPLEPERF_TYPE = 32768,
	RECORD_LAST_SIMPLEPERF_TYPE = 65535,
};

enum cpu_mode {
	MODE_UNKNOWN,
	MODE_KERNEL,
	MODE_USER,
	MODE_HYPERVISOR,
	MODE_GUEST_KERNEL,
	MODE_GUEST_USER,
};

enum record_misc {
	MISC_CPU_MODE = 7,
	MISC_PROC_MAP_TIMEOUT = 1 << 12,
	MISC_MMAP_DATA = 1 << 13,
	MISC_COMM_EXEC = 1 << 13,
	MISC_FORK_SYNTHESIZED = 1 << 13,
	MISC_SWITCH_OUT = 1 << 13,
	MISC_MMAP_BUILD_ID = 1 << 14,
	MISC_EXACT_IP = 1 << 14,
	MISC_SWITCH_PREEMPTED = 1 << 14,
	MISC_WAIT_PREEMPTED = 1 << 14, /* pconv's own: in a sample of offcpu-time */
	MISC_STATE_UNKNOWN = 1 << 14,  /* likewise, in one of unsampled-time */
	MISC_BUILD_ID_SIZE = 1 << 15,
	MISC_LOST_FILTERED = 1 << 15,
	MISC_LOST_SIDE_BAND = 1 << 14, /* pconv's own: a LOST record of a ring without samples */
};

/* What ends a kernel record under sample_id_all. Absent fields are as in a sample. */
struct record_trailer {
	int32_t pid, tid, cpu;
	uint64_t time, id, stream_id;
};

/* A record whose size is checked and whose event is known, but whose body is not decoded. */
struct raw_record {
	const uint8_t *data; /* from its header on */
	uint32_t size;	     /* header included */
	uint32_t type;
	uint16_t misc;
	const struct event *event; /* NULL for a tool's record or an unknown type */
	uint64_t time;		   /* 0 if it has none */
	uint64_t offset;	   /* in its file; that of the wrapper for a compressed record */
};

struct record {
	struct raw_record raw;
	struct record_trailer trailer; /* not for samples */
	union {
		struct sample sample;
		struct rec_mmap mmap;
		struct rec_lost lost;
		struct rec_lost_samples lost_samples;
		struct rec_comm comm;
		struct rec_task task;
		struct rec_throttle throttle;
		struct rec_read read;
		struct rec_aux aux;
		struct rec_thread thread;
		struct rec_namespaces namespaces;
		struct rec_ksymbol ksymbol;
		struct rec_bpf_event bpf_event;
		struct rec_cgroup cgroup;
		struct rec_text_poke text_poke;
		struct rec_aux_output_hw_id aux_output_hw_id;
		struct rec_callchain_deferred callchain_deferred;
		struct rec_attr attr;
		struct rec_event_type event_type;
		struct rec_tracing_data tracing_data;
		struct rec_build_id build_id;
		struct rec_finished_round finished_round;
		struct rec_id_index id_index;
		struct rec_auxtrace_info auxtrace_info;
		struct rec_auxtrace auxtrace;
		struct rec_auxtrace_error auxtrace_error;
		struct rec_thread_map thread_map;
		struct rec_cpu_map cpu_map;
		struct rec_stat_config stat_config;
		struct rec_stat stat;
		struct rec_stat_round stat_round;
		struct rec_event_update event_update;
		struct rec_time_conv time_conv;
		struct rec_feature feature;
		struct rec_compressed compressed;
		struct rec_bpf_metadata bpf_metadata;
		struct rec_schedstat schedstat;
		struct rec_blob blob;
		struct rec_simpleperf_dso simpleperf_dso;
		struct rec_simpleperf_symbol simpleperf_symbol;
		struct rec_simpleperf_event_id simpleperf_event_id;
		struct rec_simpleperf_callchain simpleperf_callchain;
		struct rec_simpleperf_unwinding simpleperf_unwinding;
		struct rec_simpleperf_debug simpleperf_debug;
	};
};

/* As "user" or "guest_kernel". */
const char *cpu_mode_name(enum cpu_mode mode);

/* Without "PERF_RECORD_". NULL for an unknown type. */
const char *record_type_name(uint32_t type);

static inline bool record_is_compressed(uint32_t type)
{
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

static inline bool record_is_switch(uint32_t type)
{
	return type == RECORD_SWITCH || type == RECORD_SWITCH_CPU_WIDE;
}

/* Of a large record that simpleperf has split. */
static inline bool record_is_piece(uint32_t type)
{
	return type == RECORD_SIMPLEPERF_SPLIT || type == RECORD_SIMPLEPERF_SPLIT_END;
}

/* simpleperf's own records keep the upper half of their size in `misc`. */
static inline bool record_has_wide_size(uint32_t type)
{
	return type >= RECORD_FIRST_SIMPLEPERF_TYPE && type <= RECORD_LAST_SIMPLEPERF_TYPE;
}

/* The size that the RECORD_HEADER_SIZE bytes at `header` state. It may be too small to be true. */
static inline uint32_t record_stated_size(const uint8_t *header, bool big_endian)
{
	uint32_t type = load_u32(header, big_endian);
	uint32_t size = load_u16(header + 6, big_endian);
	if (UNLIKELY(record_has_wide_size(type)))
		size |= (uint32_t)load_u16(header + 4, big_endian) << 16;
	return size;
}

/*
 * How many bytes follow a whole record of its stated `size` and belong to it: the payload of
 * AUXTRACE and TRACING_DATA, else 0. A raw_record's `size` may take them in or leave them out, but
 * recording_apply() needs those of TRACING_DATA.
 */
uint64_t record_payload_size(const uint8_t *data, uint32_t size, bool big_endian);

/* Given `data`, `size` and `offset`, fills in the rest of `raw`. */
MUST_CHECK bool record_locate(const struct event_list *events, struct raw_record *raw,
			      struct error *err);

/* Locates the record at `at` in whole records that this program has encoded, and steps past it. */
MUST_CHECK static inline bool record_take_own(const struct event_list *events,
					      const uint8_t *records, size_t *at,
					      struct raw_record *raw, struct error *err)
{
	*raw = (struct raw_record){ records + *at,
				    record_stated_size(records + *at, HOST_BIG_ENDIAN),
				    .offset = NO_OFFSET };
	*at += raw->size;
	return record_locate(events, raw, err);
}

/* No clock reaches 2^63, so all ones and other such values mean "no time", as 0 does. */
static inline bool is_possible_time(uint64_t time)
{
	return time <= INT64_MAX;
}

/* The time at `position` in a record, or 0. */
static inline uint64_t record_time_at(const uint8_t *data, uint32_t position, bool big_endian)
{
	uint64_t time = load_u64(data + position, big_endian);
	return is_possible_time(time) ? time : 0;
}

/* The time of a sample of `size` bytes, or 0. */
static inline uint64_t record_sample_time(const struct event *event, const uint8_t *data,
					  uint32_t size, bool big_endian)
{
	uint32_t position = event->time_position;
	return position && position + 8 <= size ? record_time_at(data, position, big_endian) : 0;
}

/* A sample's process, or -1. */
static inline int32_t record_sample_pid(const struct raw_record *sample, bool big_endian)
{
	uint32_t position = sample->event->pid_position;
	return position && position + 4 <= sample->size
		       ? (int32_t)load_u32(sample->data + position, big_endian)
		       : -1;
}

/* A sample's event, if one look at its id finds it. NULL leaves the question to record_locate(). */
static inline const struct event *record_usual_event(const struct event_list *events,
						     const uint8_t *data, uint32_t size,
						     bool big_endian)
{
	if (events->all.count == 1)
		return events->all.items[0];
	if (!events->id_positions)
		return NULL;
	uint32_t position = 8 * (uint32_t)__builtin_ctz(events->id_positions);
	if (position + 8 > size)
		return NULL;
	const struct event *event = event_list_find(events, load_u64(data + position, big_endian));
	return event && event->id_position == position ? event : NULL;
}

/*
 * Checks and decodes the body. An unknown type succeeds with only `raw` filled in.
 * Reads nothing but the record and its event's attr, so any thread may call it.
 */
MUST_CHECK bool record_decode(const struct raw_record *raw, bool big_endian, struct record *record,
			      struct error *err);

/*
 * Appends a whole record in the buffer's byte order. Of `raw` it uses `type`, `misc` and `event`.
 * Fails if the record would be too large. A payload that follows it is the caller's to append.
 */
MUST_CHECK bool record_encode(const struct record *record, struct buffer *out, struct error *err);
