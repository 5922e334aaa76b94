#include "capture/sampling/host.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/events/tracing_data.h"
#include "capture/sampling/synthesize.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>

enum {
	CPUINFO_READ = 2048, /* only the first CPU: reading another's entry interrupts it */
	FEATURE_TEXT_ALIGNMENT = 64,
};

static bool keep(struct recording *recording, const char **field, const char *text, size_t length)
{
	*field = arena_text(&recording->arena, text, length);
	return *field;
}

/* Appends the value of the first line "KEY : VALUE". */
static bool append_cpu_fact(struct buffer *out, const char *cpuinfo, const char *key)
{
	for (const char *line = cpuinfo; *line; line += strspn(line, "\n")) {
		const char *rest = text_starts_with(line, key) ? line + strlen(key) : "";
		rest += strspn(rest, " \t");
		if (*rest == ':') {
			rest += 1 + strspn(rest + 1, " \t");
			buffer_append(out, rest, strcspn(rest, "\n"));
			return true;
		}
		line += strcspn(line, "\n");
	}
	return false;
}

/* perf's converter to JSON crashes on a file that lacks either text, so neither is left out. */
static bool describe_cpu(struct recording *recording, const struct capture_system *system,
			 struct error *err)
{
	static const char *const id_keys[] = {
		"vendor_id",	   "cpu family",  "model",    "stepping",
		"CPU implementer", "CPU variant", "CPU part", "CPU revision",
	};
	char path[PATH_MAX], cpuinfo[CPUINFO_READ + 1] = { 0 };
	snprintf(path, sizeof path, "%s/cpuinfo", system->proc_root);
	SCOPED(fd) int fd = file_open_regular(path);
	if ((fd < 0 || file_read_at(fd, cpuinfo, CPUINFO_READ, 0) < 0) &&
	    !synthesize_may_skip(path, err))
		return false;

	SCOPED(buffer) struct buffer model = { 0 };
	SCOPED(buffer) struct buffer id = { 0 };
	if (!append_cpu_fact(&model, cpuinfo, "model name") &&
	    !append_cpu_fact(&model, cpuinfo, "cpu"))
		buffer_append_text(&model, recording->arch);
	for (size_t i = 0; i < COUNT_OF(id_keys); i++)
		if (append_cpu_fact(&id, cpuinfo, id_keys[i]))
			buffer_append_text(&id, ",");
	if (id.size)
		id.size--;
	else
		buffer_append_text(&id, "unknown");
	return (!model.failed && !id.failed &&
		keep(recording, &recording->cpu_description, (char *)model.data, model.size) &&
		keep(recording, &recording->cpuid, (char *)id.data, id.size)) ||
	       FAIL_MEMORY(err);
}

static bool describe_machine(struct recording *recording, const struct target *target,
			     const struct capture_system *system, struct error *err)
{
	struct utsname names;
	if (uname(&names))
		return FAIL_OS(err, errno, "can't get the name of this machine");
	if (!keep(recording, &recording->hostname, names.nodename, strlen(names.nodename)) ||
	    !keep(recording, &recording->os_release, names.release, strlen(names.release)) ||
	    !keep(recording, &recording->arch, names.machine, strlen(names.machine)))
		return FAIL_MEMORY(err);
	recording->perf_version = "pconv " PCONV_VERSION;

	/* Readers size tables by `cpus_available`, so it is the highest CPU id plus one. */
	SCOPED(cpu_set) struct cpu_set present = { 0 };
	if (!cpu_set_read(&present, system, "present", err) && err->os_error != ENOENT)
		return false;
	const struct cpu_set *all = present.count ? &present : &target->online;
	recording->cpus_available = all->count ? (uint32_t)all->items[all->count - 1] + 1 : 0;
	recording->cpus_online = (uint32_t)target->online.count;
	recording->total_memory_kb =
		(uint64_t)MAX(sysconf(_SC_PHYS_PAGES), 0) * (uint64_t)sysconf(_SC_PAGESIZE) / 1024;
	return describe_cpu(recording, system, err);
}

static uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void describe_clock(struct recording *recording, const struct attr *attr)
{
	struct timespec resolution, wall, own;
	if (!(attr->flags & ATTR_USE_CLOCKID) || clock_getres(attr->clockid, &resolution) ||
	    clock_gettime(CLOCK_REALTIME, &wall) || clock_gettime(attr->clockid, &own))
		return;
	recording->clock_resolution_ns = nanoseconds(resolution);
	recording->clock = (struct clock_data){ true, (uint32_t)attr->clockid, nanoseconds(wall),
						nanoseconds(own) };
}

static bool describe_groups(struct recording *recording, const struct event_specs *specs,
			    struct error *err)
{
	for (size_t i = 0; i < MIN(recording->events.all.count, specs->count); i++) {
		size_t size = specs->items[i].leader == i ? event_specs_group_size(specs, i) : 0;
		struct event_group group = { "{anon_group}", (uint32_t)i, (uint32_t)size };
		if (size > 1 && !ARRAY_PUSH(&recording->groups, group))
			return FAIL_MEMORY(err);
	}
	return true;
}

static bool add_feature(struct recording *recording, enum feature feature,
			const struct buffer *section, struct error *err)
{
	if (section->failed)
		return FAIL_MEMORY(err);
	return !section->size ||
	       recording_add_feature(recording, feature,
				     (struct bytes){ section->data, section->size }, 0, err);
}

/* The type of a PMU is given out at boot, so it means nothing elsewhere without its name. */
static bool describe_pmus(struct recording *recording, const struct capture_system *system,
			  struct error *err)
{
	SCOPED(pmu_list) struct pmu_list pmus = { 0 };
	SCOPED(buffer) struct buffer section = { .big_endian = HOST_BIG_ENDIAN };
	if (!pmu_list_read(&pmus, system, err))
		return false;
	if (pmus.count)
		buffer_append_uint(&section, pmus.count, 4);
	for (size_t i = 0; i < pmus.count; i++) {
		size_t length = strlen(pmus.items[i].name);
		size_t room = align_up(length + 1, FEATURE_TEXT_ALIGNMENT);
		buffer_append_uint(&section, pmus.items[i].type, 4);
		buffer_append_uint(&section, room, 4);
		buffer_append_text(&section, pmus.items[i].name);
		buffer_append_zeros(&section, room - length);
	}
	return add_feature(recording, FEATURE_PMU_MAPPINGS, &section, err);
}

bool host_describe(struct recording *recording, const struct session *session,
		   const struct capture_system *system, struct error *err)
{
	SCOPED(buffer) struct buffer tracing = { .big_endian = HOST_BIG_ENDIAN };
	describe_clock(recording, &recording->events.all.items[0]->attr);
	return tracing_data_collect(session_specs(session), system, &tracing, err) &&
	       add_feature(recording, FEATURE_TRACING_DATA, &tracing, err) &&
	       describe_machine(recording, session_target(session), system, err) &&
	       describe_pmus(recording, system, err) &&
	       describe_groups(recording, session_specs(session), err);
}
