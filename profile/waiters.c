#include "profile/waiters.h"

#include "base/text.h"
#include "format/event.h"

static const char *const system_modules[] = {
	"libc.", "libc-",   "libpthread", "librt.",    "librt-",  "ld-linux",
	"ld-2.", "ld-musl", "ld64.",	  "libstdc++", "libc++.", "[vdso",
};

/* What inlining and static linking put into a program itself, and the like in Rust and Go. */
static const char *const system_prefixes[] = {
	"__",
	"_IO_",
	"pthread_",
	"futex_",
	"lll_",
	"sem_",
	"std::",
	"<std::",
	"runtime.",
	"syscall.",
	"sync.",
	"internal/",
	"runtime/internal/",
};

static const char *const system_calls[] = {
	"accept",    "accept4", "clock_nanosleep", "connect", "epoll_pwait", "epoll_wait",
	"fdatasync", "fsync",	"nanosleep",	   "pause",   "poll",	     "ppoll",
	"pread",     "pread64", "pselect",	   "pwrite",  "pwrite64",    "read",
	"readv",     "recv",	"recvfrom",	   "recvmsg", "select",	     "send",
	"sendmsg",   "sendto",	"sleep",	   "syscall", "usleep",	     "wait4",
	"waitpid",   "write",	"writev",
};

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text_starts_with(text, prefixes[i]))
			return true;
	return false;
}

enum row_state row_state(const struct summary *summary, const struct summary_row *row)
{
	const struct summary_event *event = &summary->events.items[row->event];
	if (!event->holds_waits)
		return ROW_RUNNING;
	switch (summary->locations.items[row->leaf].kind) {
	case LOCATION_BLOCKED:
		return ROW_BLOCKED;
	case LOCATION_PREEMPTED:
		return ROW_PREEMPTED;
	case LOCATION_UNKNOWN_STATE:
		return ROW_UNKNOWN;
	default:
		return !strcmp(event->name, WAITS_EVENT_NAME) ? ROW_BLOCKED
		       : event->has_unmarked_waits	      ? ROW_UNKNOWN
							      : ROW_RUNNING;
	}
}

bool frame_only_waits(const struct summary *summary, const struct summary_location *location,
		      const char *name)
{
	if (location->kind != LOCATION_USER)
		return location->kind != LOCATION_JIT && location->kind != LOCATION_NO_STACK &&
		       location->kind != LOCATION_UNKNOWN_STATE &&
		       location->kind != LOCATION_TRUNCATED && location->kind != LOCATION_THREAD;
	for (size_t i = 0; i < COUNT_OF(system_calls); i++)
		if (!strcmp(name, system_calls[i]))
			return true;
	return starts_with_any(name, system_prefixes, COUNT_OF(system_prefixes)) ||
	       (location->module != NO_INDEX &&
		starts_with_any(summary->modules.items[location->module].name, system_modules,
				COUNT_OF(system_modules)));
}

bool location_only_waits(const struct summary *summary, const struct summary_location *location)
{
	for (uint32_t i = 0; i < location->frame_count; i++)
		if (!frame_only_waits(summary, location,
				      summary->frames.items[location->first_frame + i].function))
			return false;
	return location->frame_count || frame_only_waits(summary, location, "");
}
