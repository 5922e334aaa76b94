/* libc: what musl or an older glibc lacks, or declares differently. */
#pragma once

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The result of a call that returns -1 on failure, made again whenever a signal interrupts it. */
#define RETRY_INTERRUPTED(call)                                 \
	({                                                      \
		__typeof__(call) retried_result;                \
		do                                              \
			retried_result = (call);                \
		while (retried_result == -1 && errno == EINTR); \
		retried_result;                                 \
	})

static inline pid_t own_thread_id(void)
{
	return (pid_t)syscall(SYS_gettid);
}

/* strerror for any thread. The text may or may not be in `room`. */
static inline const char *os_error_text(int os_error, char *room, size_t size)
{
#ifdef __GLIBC__
	return strerror_r(os_error, room, size);
#else
	return strerror_r(os_error, room, size) ? "Unknown error" : room;
#endif
}
