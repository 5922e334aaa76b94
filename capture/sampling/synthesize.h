/*
 * synthesize: records for what ran before the events opened, which the kernel never reports.
 * Everything comes from /proc, where a task may vanish at any moment; that is no failure.
 */
#pragma once

#include "base/notice.h"
#include "capture/target.h"
#include "format/record.h"

struct synthesis {
	const struct capture_system *system;
	const struct notifier *notifier;
	const struct event *event; /* gives the records their trailer */
	uint64_t time;		   /* 0 to come before all else */
	bool data_maps;		   /* mappings that are not executable, too */
	struct buffer *out;
};

/* The threads of a process with their names, and its mappings. */
MUST_CHECK bool synthesize_process(const struct synthesis *synthesis, pid_t pid, struct error *err);
MUST_CHECK bool synthesize_all_processes(const struct synthesis *synthesis, struct error *err);

/* Whichever of those two the target calls for. `command_pid` is that of a TARGET_COMMAND. */
MUST_CHECK bool synthesize_target(const struct synthesis *synthesis, const struct target *target,
				  pid_t command_pid, struct error *err);

MUST_CHECK bool synthesize_name(const struct synthesis *synthesis, pid_t pid, const char *name,
				struct error *err);

/* The mappings of the kernel and its modules, with their build ids. */
MUST_CHECK bool synthesize_kernel(const struct synthesis *synthesis, struct error *err);

/* Completes a record's event and trailer, and appends it. */
MUST_CHECK bool synthesize_record(const struct synthesis *synthesis, struct record *record,
				  pid_t pid, pid_t tid, struct error *err);

/* After `path` could not be read: fails only if errno says out of memory or descriptors. */
MUST_CHECK bool synthesize_may_skip(const char *path, struct error *err);

/* Cuts the next line out of text that ends with a NUL. NULL after the last. */
char *synthesize_next_line(char **text);
