#include "capture/cpu_watch.h"

#include "base/libc.h"
#include "capture/events/refusal.h"

#include <errno.h>

struct cpu_sentinel {
	int fd;
	int cpu;
	uint64_t enabled_ns;	 /* as last read */
	uint64_t still_since_ns; /* when it was first seen standing at that value; or 0 */
};

void cpu_watch_free(struct cpu_watch *watch)
{
	for (size_t i = 0; i < watch->sentinels.count; i++)
		close(watch->sentinels.items[i].fd);
	free(watch->sentinels.items);
	cpu_set_free(&watch->lost);
	*watch = (struct cpu_watch){ 0 };
}

bool cpu_watch_add(struct cpu_watch *watch, struct event_opener *opener, int cpu, struct error *err)
{
	for (size_t i = 0; i < watch->sentinels.count; i++)
		if (watch->sentinels.items[i].cpu == cpu)
			return true;
	SCOPED(event_specs) struct event_specs dummy = { 0 };
	if (!event_specs_add_dummy(&dummy, err))
		return false;
	dummy.items[0].attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	struct event_place place = { .pid = -1, .cpu = cpu, .group_fd = -1 };
	SCOPED(fd) int fd = event_open(opener, dummy.items, place, err);
	if (fd < 0)
		return refusal_is(err, REFUSED_CPU_OFFLINE) &&
		       (cpu_set_add(&watch->lost, cpu) || FAIL_MEMORY(err));
	if (!ARRAY_PUSH(&watch->sentinels, (struct cpu_sentinel){ fd, cpu }))
		return FAIL_MEMORY(err);
	take_fd(&fd);
	watch->system = opener->system;
	return true;
}

static bool read_time_enabled(const struct capture_system *system,
			      const struct cpu_sentinel *sentinel, uint64_t *enabled_ns,
			      struct error *err)
{
	struct {
		uint64_t value, enabled_ns;
	} reading;
	ssize_t size = RETRY_INTERRUPTED(
		system->read(system->context, sentinel->fd, &reading, sizeof reading));
	if (size != sizeof reading)
		return FAIL_OS(err, size < 0 ? errno : EIO, "can't check on CPU %d", sentinel->cpu);
	*enabled_ns = reading.enabled_ns;
	return true;
}

/* Growth since the last check proves nothing: the CPU may have gone offline after some of it. */
static bool read_sentinel(const struct capture_system *system, struct cpu_sentinel *sentinel,
			  uint64_t now, struct error *err)
{
	if (!sentinel->still_since_ns &&
	    !read_time_enabled(system, sentinel, &sentinel->enabled_ns, err))
		return false;
	uint64_t before = sentinel->enabled_ns;
	if (!read_time_enabled(system, sentinel, &sentinel->enabled_ns, err))
		return false;
	if (sentinel->enabled_ns != before)
		sentinel->still_since_ns = 0;
	else if (!sentinel->still_since_ns)
		sentinel->still_since_ns = now;
	return true;
}

bool cpu_watch_check(struct cpu_watch *watch, bool *in_doubt, struct error *err)
{
	*in_doubt = false;
	for (size_t i = watch->sentinels.count; i--;) {
		struct cpu_sentinel *sentinel = &watch->sentinels.items[i];
		uint64_t now = system_now_ns();
		if (!read_sentinel(watch->system, sentinel, now, err))
			return false;
		if (!sentinel->still_since_ns)
			continue;
		if (now - sentinel->still_since_ns < CPU_WATCH_DOUBT_MS * UINT64_C(1000000)) {
			*in_doubt = true;
			continue;
		}
		if (!cpu_set_add(&watch->lost, sentinel->cpu))
			return FAIL_MEMORY(err);
		close(sentinel->fd);
		*sentinel = watch->sentinels.items[--watch->sentinels.count];
	}
	return true;
}
