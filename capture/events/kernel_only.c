#include "capture/events/kernel_only.h"

#include "base/text.h"

#include <errno.h>

enum {
	SOFTWARE_CGROUP_SWITCHES = 11, /* not in kernel headers before 5.13 */
};

/* Each line of uprobe_events starts "p:GROUP/EVENT " or "r:GROUP/EVENT ". */
static bool may_be_uprobe(const char *root, uint64_t id)
{
	SCOPED(buffer) struct buffer list = { 0 };
	SCOPED(buffer) struct buffer number = { 0 };
	if (!system_read_text(&list, "%s/uprobe_events", root))
		return errno != ENOENT;
	for (char *rest = (char *)list.data, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strchr(line, ':');
		uint64_t listed;
		if (name && (!system_read_text(&number, "%s/events/%.*s/id", root,
					       (int)strcspn(name + 1, " "), name + 1) ||
			     !text_to_u64(buffer_text(&number), 10, &listed) || listed == id))
			return true;
	}
	return false;
}

bool event_is_kernel_only(const struct capture_system *system, const struct event_spec *spec)
{
	uint64_t config = spec->attr.config;
	if (spec->attr.type == PERF_TYPE_SOFTWARE)
		return config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		       config == PERF_COUNT_SW_CPU_MIGRATIONS || config == SOFTWARE_CGROUP_SWITCHES;
	SCOPED(buffer) struct buffer root = { 0 };
	struct error ignored;
	return spec->may_trace_kernel && tracefs_find(system, &root, &ignored) &&
	       !may_be_uprobe(buffer_text(&root), config);
}

static const char *remedy(const struct capture_system *system, const struct event_spec *spec)
{
	if (spec->lost_kernel_mode)
		return "run as root, or: sudo sysctl kernel.perf_event_paranoid=1";
	if (system_is_privileged(system) || system_setting(system, "perf_event_paranoid", 2) < 2)
		return "don't limit it to user mode";
	return "don't limit it to user mode, and run as root or: "
	       "sudo sysctl kernel.perf_event_paranoid=1";
}

void event_tell_it_cannot_fire(const struct capture_system *system, const struct event_spec *spec,
			       const struct notifier *notifier)
{
	bool samples = spec->attr.sample_type;
	/* A count that lost kernel mode against the user's wish has a caveat of its own. */
	if (samples || !spec->lost_kernel_mode)
		notify(notifier, samples ? NOTICE_WARNING : NOTICE_NOTE,
		       "%s can't fire: it happens only in kernel mode, which is left out\n%s",
		       spec->name, remedy(system, spec));
}
