/* target_options: the flags that `record` and `stat` share: which events, of what, and when. */
#pragma once

#include "capture/target.h"
#include "cli/command.h"

/* -e --filter -p -t -u -a -C -G -i -D --duration */
extern const struct cli_option cli_target_options[];

/* Zeroed is empty. */
struct cli_target {
	struct target_request request;
	const char *events;    /* every -e, joined by commas; or NULL */
	size_t last_events_at; /* where the latest -e starts in them */
	struct buffer event_list, pid_list, tid_list, cpu_list, cgroup_list;
};

/*
 * Like cli_next_option(), but takes the shared flags itself. After the last flag it fills in the
 * command, and exits if nothing is named to observe.
 */
int cli_next_target_option(struct cli_args *args, struct cli_target *target);

/* For SCOPED(cli_target). */
void drop_cli_target(struct cli_target *target);
