/* interrupt_pipe: turns signals into descriptors for poll(). */
#pragma once

#include "base/error.h"

struct interrupt {
	int number;	       /* 0 for none */
	bool is_from_terminal; /* so the whole process group got it */
};

/* From now on SIGINT, SIGTERM and SIGHUP make `fd` readable. Call it once. */
MUST_CHECK bool cli_pipe_interrupts(int *fd, struct error *err);

/* Likewise for SIGUSR2, which writes one byte. */
MUST_CHECK bool cli_pipe_requests(int *fd, struct error *err);

/* The oldest that has not been taken. Never blocks. */
struct interrupt cli_take_interrupt(int fd);
