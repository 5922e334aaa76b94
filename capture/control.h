/*
 * control: perf's protocol for steering a recording from outside.
 * A command is a line on one descriptor, and is acknowledged on another once it has taken effect.
 */
#pragma once

#include "base/error.h"

enum control_verb {
	CONTROL_NONE, /* no whole command waits */
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_PING,
	CONTROL_STOP,
	CONTROL_EVLIST,
	CONTROL_SNAPSHOT,
	CONTROL_UNKNOWN,
};

struct control_command {
	enum control_verb verb;
	const char *line;  /* valid until the next call */
	const char *event; /* what follows "enable" or "disable", or NULL */
};

struct control {
	int fd;	    /* to poll; -1 if there is none, or once the other end has closed */
	int ack_fd; /* or -1 */
	bool owns_fds;
	char pending[512], line[512];
	size_t pending_size;
};

/*
 * `text` is "fd:N[,ACK]" or "fifo:PATH[,ACK]", or NULL for no control.
 * Call control_close() even on failure.
 */
MUST_CHECK bool control_open(struct control *control, const char *text, struct error *err);
void control_close(struct control *control);

/* Takes in what has arrived, once `fd` is ready. Then call control_next() until it gives none. */
MUST_CHECK bool control_receive(struct control *control, struct error *err);
struct control_command control_next(struct control *control);

/* Never blocks. False, with errno, if nobody takes the acknowledgement. */
bool control_acknowledge(const struct control *control);
