/* The samples of a recording, in time order, with unwound and named stacks. */
#ifndef PCONV_SAMPLES_H
#define PCONV_SAMPLES_H

#include <pconv/records.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
	PCONV_FRAME_KERNEL = 1,
	PCONV_FRAME_JIT = 2,
	PCONV_FRAME_INLINED = 4,   /* into the next frame */
	PCONV_FRAME_TRUNCATED = 8, /* no frame: it stands for the missing callers of a cut stack */

	/* No frames either. Only the events offcpu-time and wall have them. */
	PCONV_FRAME_NO_STACK = 16,
	PCONV_FRAME_BLOCKED = 32, /* the innermost frame of a wait, as is the next */
	PCONV_FRAME_PREEMPTED = 64,
	PCONV_FRAME_UNKNOWN_STATE = 128, /* no record tells whether the thread ran or waited */
};

/* Text comes from the recording and its binaries, and may hold any bytes. It is NULL if unknown. */
struct pconv_frame {
	uint64_t address;
	const char *function;
	const char *module; /* its path */
	const char *file;
	uint32_t line;
	uint32_t flags; /* PCONV_FRAME_* */
};

struct pconv_sample {
	const char *event;
	const char *comm;
	uint64_t time;
	uint64_t weight; /* the period, or the increase of the event's counter */
	int32_t pid, tid, cpu;
	uint32_t frame_count;
	const struct pconv_frame *const *frames; /* leaf first; at least one */
};

enum {
	PCONV_NO_INLINE = 2, /* leave out inlined frames, files and lines */
};

struct pconv_sample_options {
	uint64_t size;
	uint64_t flags;	    /* PCONV_SALVAGE and PCONV_NO_INLINE */
	const char *member; /* which recording of an archive of several */
	const char *event;  /* only this one */
	const char *symfs, *kallsyms, *vmlinux;
	pconv_notice_fn *notice;
	void *notice_context;
};

/* The sample is valid during the call. Anything but 0 ends the iteration, which is no failure. */
typedef int pconv_sample_fn(void *context, const struct pconv_sample *sample);

/* Calls `visit` on the caller's thread. */
enum pconv_status pconv_for_each_sample(const char *path,
					const struct pconv_sample_options *options,
					pconv_sample_fn *visit, void *context,
					struct pconv_error *error);

#ifdef __cplusplus
}
#endif

#endif
