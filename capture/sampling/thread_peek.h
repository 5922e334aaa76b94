/*
 * thread_peek: reads where a blocked thread stands, and its stack, without stopping it.
 *
 * ptrace would make some system calls fail or return early. /proc/TID/syscall does not, but gives
 * only two registers. The caller must learn from elsewhere whether the thread ran meanwhile.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "capture/system.h"

/* Made by thread_peeker_make(). It keeps descriptors open, as opening costs more than reading. */
struct thread_peeker {
	struct procfs proc;
	struct map fds; /* by tid */
	size_t open_count, most_open;
};

struct thread_peeker thread_peeker_make(const struct capture_system *system,
					bool may_raise_descriptor_limit);
void thread_peeker_free(struct thread_peeker *peeker);

enum peek_state {
	PEEK_GONE,
	PEEK_RUNNABLE,
	PEEK_BLOCKED,
};

struct thread_peek {
	enum peek_state state;
	bool is_denied;
	uint64_t sp, pc; /* 0 if unknown */
	size_t stack_size;
};

/* Copies up to `room` bytes from the stack pointer up. Fails only when the system does. */
MUST_CHECK bool thread_peek(struct thread_peeker *peeker, int32_t tid, uint8_t *stack, size_t room,
			    struct thread_peek *peek, struct error *err);

/* For a thread that has ended. */
void thread_peeker_forget(struct thread_peeker *peeker, int32_t tid);

/* The likely reason for a denial, as "because ...", and on a second line what to do. */
const char *thread_peek_explain_denial(const struct capture_system *system);
