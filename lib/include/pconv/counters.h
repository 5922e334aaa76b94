/* Counting events around a region of the calling thread's code. */
#ifndef PCONV_COUNTERS_H
#define PCONV_COUNTERS_H

#include <pconv/common.h>

#ifdef __cplusplus
extern "C" {
#endif

struct pconv_counters;

enum pconv_count_state {
	PCONV_COUNT_COMPLETE,	 /* counted all the time */
	PCONV_COUNT_MULTIPLEXED, /* counted part of the time and scaled up: an estimate */
	PCONV_COUNT_NOT_COUNTED, /* never ran, so there is no count */
	PCONV_COUNT_INVALID,	 /* the kernel's figures contradict each other */
	PCONV_COUNT_UNKNOWN,	 /* a true count, but of an unknown share of what happened */
};

struct pconv_count {
	const char *event;
	uint64_t value; /* look at `state` first */
	uint64_t raw_value, enabled_ns, running_ns;
	double scale;	  /* the value times this is in `unit` */
	const char *unit; /* or NULL */
	enum pconv_count_state state;
};

enum {
	PCONV_COUNTERS_INHERIT = 1, /* also count the threads and children started later */
};

struct pconv_counters_options {
	uint64_t size;
	uint64_t flags; /* PCONV_COUNTERS_* */
	pconv_notice_fn *notice;
	void *notice_context;
};

/* Opens stopped. `events` is in perf's syntax, such as "task-clock,{cycles,instructions}". */
enum pconv_status pconv_counters_open(const char *events,
				      const struct pconv_counters_options *options,
				      struct pconv_counters **counters, struct pconv_error *error);

/* Counts add up until a reset. Starting what runs, or stopping what does not, is PCONV_USAGE. */
enum pconv_status pconv_counters_start(struct pconv_counters *counters, struct pconv_error *error);
enum pconv_status pconv_counters_stop(struct pconv_counters *counters, struct pconv_error *error);
enum pconv_status pconv_counters_reset(struct pconv_counters *counters, struct pconv_error *error);

/* Gives a count for each event, in the order written, valid until the next read. */
enum pconv_status pconv_counters_read(struct pconv_counters *counters,
				      const struct pconv_count *const **counts, size_t *count,
				      struct pconv_error *error);

/* Clears the pointer, so closing twice is safe. */
void pconv_counters_close(struct pconv_counters **counters);

#ifdef __cplusplus
}
#endif

#endif
