/* Sampling the calling thread, other processes or whole CPUs, from your own event loop. */
#ifndef PCONV_CAPTURE_H
#define PCONV_CAPTURE_H

#include <pconv/records.h>

#ifdef __cplusplus
extern "C" {
#endif

struct pconv_capture;

enum {
	PCONV_CAPTURE_CALLCHAIN = 1, /* by frame pointers */
	PCONV_CAPTURE_ALL_CPUS = 2,
};

/* Lists are comma-separated. With no pids, tids or cpus, the calling thread is sampled. */
struct pconv_capture_options {
	uint64_t size;
	uint64_t flags;	    /* PCONV_CAPTURE_* */
	uint64_t frequency; /* in Hz; 999 by default */
	uint64_t period;    /* instead of a frequency */
	uint64_t ring_size; /* bytes for each CPU */
	uint64_t wakeup_bytes;
	const char *events; /* in perf's syntax; by default cycles, or else cpu-clock */
	const char *pids, *tids;
	const char *cpus; /* narrows pids and tids; alone, all that runs there is sampled */
	pconv_notice_fn *notice;
	void *notice_context;
};

/* Opens paused. */
enum pconv_status pconv_capture_open(const struct pconv_capture_options *options,
				     struct pconv_capture **capture, struct pconv_error *error);

enum pconv_status pconv_capture_enable(struct pconv_capture *capture, struct pconv_error *error);
enum pconv_status pconv_capture_disable(struct pconv_capture *capture, struct pconv_error *error);

/*
 * What to poll for reading: a descriptor for each sampled CPU, then one that wakes for the mmap,
 * comm, fork and exit records of all CPUs. Stores up to `room` of them and returns how many there
 * are. Ask again after reading, because CPUs and threads come and go.
 */
size_t pconv_capture_descriptors(const struct pconv_capture *capture, int *fds, size_t room);

/*
 * Gives a record, valid until the next one; or NULL once all rings have been read. Never blocks.
 * Read after each wakeup, and a few times a second without one. Records are not in time order.
 */
enum pconv_status pconv_capture_next(struct pconv_capture *capture,
				     const struct pconv_record **record, struct pconv_error *error);

/* The samples lost so far, each counted once. */
enum pconv_status pconv_capture_lost(struct pconv_capture *capture, uint64_t *samples,
				     struct pconv_error *error);

/* Clears the pointer, so closing twice is safe. */
void pconv_capture_close(struct pconv_capture **capture);

#ifdef __cplusplus
}
#endif

#endif
