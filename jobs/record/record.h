/* record: the job of sampling a target into a perf.data, from the first event to the last byte. */
#pragma once

#include "capture/child.h"
#include "capture/sampling/session.h"
#include "jobs/record/courier.h"
#include "jobs/record/rotation.h"

struct record_options {
	struct session_options session; /* but for command_pid and batch_side_band */
	const struct child_origin *origin;
	const char *output; /* "-" for standard output */
	int zstd_level;	    /* 0 for no compression */
	bool leaves_out_names;
	struct rotation rotation;
	const char *control;	   /* as control_open() takes it */
	char *const *command_line; /* the recorder's own, NULL-terminated; or NULL */
	int stop_fd;		   /* ends the recording once it is readable; or -1 */
	int request_fd; /* with stretches: a byte on it asks for a file. It must not block; or -1 */

	/* While the start or the end of a stream waits for its reader. Sampling is off then. */
	struct wait_watch watch;
	struct naming_watch naming_watch;
};

enum record_end {
	RECORD_TARGET_ENDED,
	RECORD_TOLD_TO_STOP, /* by the duration or the size, or through the control descriptor */
	RECORD_INTERRUPTED,  /* through `stop_fd` */
};

struct record_result {
	bool has_stopped; /* sampling, so that `end` is known */
	enum record_end end;
	uint64_t samples; /* that were taken; a flight recorder writes fewer */
	struct delivered written;
	struct session_loss loss;
	bool has_seen_crash; /* a signal ended the command, and so the recording */
	bool could_not_run;  /* the error is the command's, whose status says which */

	/* They still use memory that was not freed, so the caller should end with _exit(). */
	bool has_abandoned_threads;

	/* It may still run, also after a failure. The caller closes it. */
	struct child command;
};

/* CALL_GRAPH_AUTO where this build can unwind this machine's code, else CALL_GRAPH_FP. */
enum call_graph_mode record_default_call_graph(void);

/* Whatever fails once sampling has begun, the file holds what was written until then. */
MUST_CHECK bool record_run(const struct record_options *options, struct record_result *result,
			   struct error *err);
