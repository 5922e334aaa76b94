/* record_body: the fields of each type of record but SAMPLE. Text and spans borrow its bytes. */
#pragma once

#include "format/sample.h"

struct build_id {
	uint8_t size; /* 0 when there is none */
	uint8_t bytes[20];
};

static inline bool build_ids_are_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

/* MMAP and MMAP2 alike. */
struct rec_mmap {
	int32_t pid, tid;
	uint64_t start, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id build_id;
	uint32_t protection, flags;
	bool executable;       /* from the protection, or from misc where there is none */
	bool lacks_protection; /* an MMAP2 from before Linux 3.16 */
	bool has_stray_flag;   /* MISC_MMAP_BUILD_ID is set, yet it holds a device and an inode */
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

struct rec_read {
	int32_t pid, tid;
	struct read_values values;
};

struct rec_aux {
	uint64_t offset, size, flags;
};

/* ITRACE_START, and the other task of SWITCH_CPU_WIDE. */
struct rec_thread {
	int32_t pid, tid;
};

struct rec_namespaces {
	int32_t pid, tid;
	struct words links; /* the device and the inode of each */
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

struct rec_bpf_event {
	uint16_t kind, flags;
	uint32_t id;
	struct bytes tag; /* 8 bytes */
};

struct rec_cgroup {
	uint64_t id;
	const char *path;
};

struct rec_text_poke {
	uint64_t address;
	struct bytes old_code, new_code;
};

struct rec_aux_output_hw_id {
	uint64_t id;
};

struct rec_callchain_deferred {
	uint64_t cookie;
	struct words callchain;
};

struct rec_attr {
	struct attr attr;
	struct words ids;
};

struct rec_event_type {
	uint64_t config;
	struct bytes name; /* without a NUL */
};

struct rec_tracing_data {
	uint32_t size;
	struct bytes data; /* empty if `raw` leaves the payload out */
};

struct rec_build_id {
	int32_t pid; /* -1 for the host */
	struct build_id id;
	const char *path;
};

struct rec_finished_round {
	struct bytes payload; /* empty from every known writer */
};

enum {
	ID_INDEX_WORDS = 4,
	ID_INDEX_GUEST_WORDS = 2,
};

struct rec_id_index {
	struct words entries; /* id, ring, cpu and tid of each */
	struct words guests;  /* machine pid and vcpu of each, or none */
};

struct rec_auxtrace_info {
	uint32_t kind;
	struct words words;
};

struct rec_auxtrace {
	uint64_t size, offset, reference;
	uint32_t ring;
	int32_t tid, cpu;
	struct bytes data; /* empty if `raw` leaves the payload out */
};

struct rec_auxtrace_error {
	uint32_t kind, code;
	int32_t cpu, pid, tid;
	uint32_t format; /* from 1 with the time, from 2 with the guest */
	uint64_t ip, time;
	struct bytes message; /* without a NUL */
	int32_t machine_pid, vcpu;
};

enum {
	THREAD_MAP_NAME_SIZE = 16,
	THREAD_MAP_ENTRY_SIZE = 8 + THREAD_MAP_NAME_SIZE,
};

struct rec_thread_map {
	struct bytes entries; /* a 64-bit pid and a name each */
};

enum cpu_map_kind {
	CPU_MAP_LIST,
	CPU_MAP_MASK,
	CPU_MAP_RANGE,
};

struct rec_cpu_map {
	uint16_t kind;
	uint16_t item_size; /* 2 in a list; 4 or 8 in a mask */
	struct bytes items; /* in the record's byte order */
	uint8_t any;	    /* a range that includes "any CPU" */
	uint16_t first, last;
};

struct rec_stat_config {
	struct words terms; /* the tag and the value of each */
};

struct rec_stat {
	uint64_t id;
	uint32_t cpu, thread; /* indexes into the maps */
	uint64_t value, enabled, running;
};

struct rec_stat_round {
	uint64_t kind, time;
};

enum event_update_kind {
	UPDATE_UNIT,
	UPDATE_SCALE,
	UPDATE_NAME,
	UPDATE_CPUS,
};

struct rec_event_update {
	uint64_t kind, id;
	const char *text; /* the unit or the name */
	double scale;
	struct rec_cpu_map cpus;
};

struct rec_time_conv {
	uint64_t shift, multiplier, zero;
	bool extended; /* the rest is present */
	uint64_t cycles, mask;
	uint8_t has_zero, is_short;
};

struct rec_feature {
	uint64_t id;
	struct bytes section;
};

/* COMPRESSED and COMPRESSED2. */
struct rec_compressed {
	struct bytes data;
};

enum {
	BPF_METADATA_NAME_SIZE = 512,
	BPF_METADATA_KEY_SIZE = 64,
	BPF_METADATA_ENTRY_SIZE = BPF_METADATA_KEY_SIZE + 256,
};

struct rec_bpf_metadata {
	struct bytes name;    /* without a NUL */
	struct bytes entries; /* a key and a value each */
};

/* SCHEDSTAT_CPU and SCHEDSTAT_DOMAIN. */
struct rec_schedstat {
	uint64_t time;
	uint32_t cpu;
	uint16_t version, domain;
	struct bytes counters; /* as /proc/schedstat of that version has them */
};

/* SIMPLEPERF_KERNEL_SYMBOL, _TRACING_DATA and _SPLIT; HIPERF_CALLSTACK. */
struct rec_blob {
	struct bytes data;
};

struct rec_simpleperf_dso {
	uint64_t kind, id, lowest_address;
	const char *path;
};

struct rec_simpleperf_symbol {
	uint64_t address, length, dso;
	const char *name;
};

struct rec_simpleperf_event_id {
	struct words pairs; /* an event's index and an id each */
};

/* A step of simpleperf's stack joining. Samples hold the result, so profiles need none of it. */
struct rec_simpleperf_callchain {
	int32_t pid, tid;
	uint64_t kind, time;
	struct words ips, stack_pointers;
};

struct rec_simpleperf_unwinding {
	uint64_t time;
	struct bytes result; /* its layout differs between releases */
};

struct rec_simpleperf_debug {
	uint64_t time;
	const char *text;
};

/* What a fixed-size text field holds before its first NUL. */
static inline struct bytes fixed_text(const uint8_t *field, size_t size)
{
	const uint8_t *end = size ? memchr(field, 0, size) : NULL;
	return (struct bytes){ field, end ? (size_t)(end - field) : size };
}
