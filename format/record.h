/*
 * record: every type of record in a perf.data, from one table.
 *
 * A new row does not compile until its struct, decoder and encoder exist, and convert/ expands the
 * same table for JSON. Decoding allocates nothing: text and spans borrow the record's bytes.
 */
#pragma once

#include "format/sample.h"

#define RECORD_TYPES(X)                               \
	X(1, MMAP, mmap)                              \
	X(2, LOST, lost)                              \
	X(3, COMM, comm)                              \
	X(4, EXIT, exit)                              \
	X(7, FORK, fork)                              \
	X(9, SAMPLE, sample)                          \
	X(10, MMAP2, mmap2)                           \
	X(13, LOST_SAMPLES, lost_samples)             \
	X(5, THROTTLE, throttle)                      \
	X(6, UNTHROTTLE, unthrottle)                  \
	X(17, KSYMBOL, ksymbol)                       \
	X(22, CALLCHAIN_DEFERRED, callchain_deferred) \
	X(68, FINISHED_ROUND, finished_round)         \
	X(71, AUXTRACE, auxtrace)

enum record_type {
#define X(number, NAME, stem) RECORD_##NAME = (number),
	RECORD_TYPES(X)
#undef X
};

enum {
	RECORD_HEADER_SIZE = 8,
	RECORD_FIRST_TOOL_TYPE = 64,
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
	MISC_MMAP_DATA = 1 << 13,
	MISC_COMM_EXEC = 1 << 13,
	MISC_FORK_SYNTHESIZED = 1 << 13,
	MISC_MMAP_BUILD_ID = 1 << 14,
	MISC_LOST_FILTERED = 1 << 15,
};

struct build_id {
	uint8_t size; /* 0 when there is none */
	uint8_t bytes[20];
};

/* MMAP and MMAP2 alike. */
struct rec_mmap {
	int32_t pid, tid;
	uint64_t start, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id build_id;
	uint32_t protection, flags;
	bool executable; /* from the protection, or from misc where there is none */
	const char *path;
};

struct rec_lost {
	uint64_t id, count;
};

struct rec_lost_samples {
	uint64_t count;
};

struct rec_comm {
	int32_t pid, tid;
	const char *name;
};

/* FORK and EXIT. */
struct rec_task {
	int32_t pid, ppid, tid, ptid;
	uint64_t time;
};

struct rec_throttle {
	uint64_t time, id, stream_id;
};

enum {
	KSYMBOL_REMOVED = 1,
};

struct rec_ksymbol {
	uint64_t address;
	uint32_t length;
	uint16_t kind, flags;
	const char *name;
};

struct rec_callchain_deferred {
	uint64_t cookie;
	struct words callchain;
};

/* What ends a kernel record under sample_id_all. Absent fields are as in a sample. */
struct record_trailer {
	int32_t pid, tid, cpu;
	uint64_t time, id, stream_id;
};

/* A record whose frame is checked and whose event is known, but whose body is not yet. */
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
		struct rec_mmap mmap;
		struct rec_lost lost;
		struct rec_lost_samples lost_samples;
		struct rec_comm comm;
		struct rec_task task;
		struct rec_throttle throttle;
		struct sample sample;
		struct rec_ksymbol ksymbol;
		struct rec_callchain_deferred callchain_deferred;
	};
};

/* Without "PERF_RECORD_". NULL for an unknown type. */
const char *record_type_name(uint32_t type);

/* Given `data`, `size` and `offset`, fills in the rest of `raw`. */
MUST_CHECK bool record_locate(const struct event_list *events, struct raw_record *raw,
			      struct error *err);

/*
 * Checks and decodes the body. An unknown type succeeds with only `raw` filled in.
 * Reads nothing but the record and its event's attr, so any thread may call it.
 */
MUST_CHECK bool record_decode(const struct raw_record *raw, bool big_endian, struct record *record,
			      struct error *err);

/*
 * Appends a whole record in the buffer's byte order. Of `raw` it uses `type`, `misc` and `event`.
 * Fails if the record would be too large.
 */
MUST_CHECK bool record_encode(const struct record *record, struct buffer *out, struct error *err);
