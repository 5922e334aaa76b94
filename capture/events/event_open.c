#include "capture/events/event_open.h"

#include "base/text.h"
#include "capture/events/event_filter.h"
#include "capture/events/event_terms.h"
#include "capture/events/generic_events.h"
#include "capture/events/kernel_only.h"
#include "capture/events/refusal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define FORMAT_LOST BIT(4) /* not in kernel headers before 6.0 */

/* Newest first. `bits` are those of an attr that use the feature. */
static const struct feature {
	const char *name, *since;
	struct perf_event_attr bits;
	const char *loss; /* what to tell the user, if anything */
	bool essential;
} features[] = {
	{ "counts of lost records", "6.0", { .read_format = FORMAT_LOST } },
	{ "build ids in mappings", "5.12", { .build_id = 1 } },
	{ "cgroups in samples", "5.7", { .sample_type = PERF_SAMPLE_CGROUP }, .essential = true },
	{ "cgroup records", "5.7", { .cgroup = 1 } },
	{ "BPF records", "5.1", { .ksymbol = 1, .bpf_event = 1 } },
	{ "a depth for each event", "4.8", { .sample_max_stack = UINT16_MAX } },
	{ "context-switch records", "4.3", { .context_switch = 1 }, .essential = true },
	{ "a choice of clock",
	  "4.1",
	  { .use_clockid = 1, .clockid = -1 },
	  "times are on the kernel's own clock, and can't be matched with other clocks" },
	{ "detailed mappings", "3.16", { .mmap2 = 1, .comm_exec = 1 } },
};

/* The state of opening one event: its attr so far, and the fall-backs already tried. */
struct attempt {
	struct event_opener *opener;
	const struct event_spec *spec;
	struct event_place place;
	struct perf_event_attr attr;
	bool probed, user_only, on_clock;
};

static bool raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur >= limit.rlim_max)
		return false;
	limit.rlim_cur = limit.rlim_max;
	return !setrlimit(RLIMIT_NOFILE, &limit);
}

/* A descriptor, or minus errno. Takes the attr by value, because a refusal may write to it. */
static int try_open(const struct event_opener *opener, struct perf_event_attr attr,
		    struct event_place place)
{
	const struct capture_system *system = opener->system;
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (place.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	for (;;) {
		int fd = system->open_event(system->context, &attr, place.pid, place.cpu,
					    place.group_fd, flags);
		int cause = errno;
		if (fd >= 0) {
			/* Raise the limit early, or an ordinary open() could hit it. */
			struct rlimit limit;
			if (opener->may_raise_descriptor_limit &&
			    !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)fd > limit.rlim_cur / 2)
				raise_descriptor_limit();
			return fd;
		}
		if (cause != EMFILE || !opener->may_raise_descriptor_limit ||
		    !raise_descriptor_limit())
			return -cause;
	}
}

/* Moves a feature's bits from one attr into another. False if none is set. */
static bool move_feature(const struct feature *feature, struct perf_event_attr *from,
			 struct perf_event_attr *to)
{
	uint64_t mask[sizeof *from / 8], source[COUNT_OF(mask)], target[COUNT_OF(mask)], any = 0;
	memcpy(mask, &feature->bits, sizeof mask);
	memcpy(source, from, sizeof source);
	memcpy(target, to, sizeof target);
	for (size_t i = 0; i < COUNT_OF(mask); i++) {
		any |= source[i] & mask[i];
		target[i] |= source[i] & mask[i];
		source[i] &= ~mask[i];
	}
	memcpy(from, source, sizeof source);
	memcpy(to, target, sizeof target);
	return any;
}

/* An event that any user may open, and that counts nothing. */
static struct perf_event_attr harmless_attr(uint32_t size)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = size,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
}

/*
 * EINVAL does not say what is wrong, so each feature is probed alone, on an event that always
 * opens. Simply dropping features would lose them also when it was the PMU that refused.
 */
static void probe_features(struct event_opener *opener, struct perf_event_attr attr)
{
	for (size_t i = 0; i < COUNT_OF(features); i++) {
		struct perf_event_attr probe = harmless_attr(attr.size);
		if (!move_feature(&features[i], &attr, &probe))
			continue;
		int fd = try_open(opener, probe, (struct event_place){ .cpu = -1, .group_fd = -1 });
		if (fd >= 0)
			close(fd);
		if (fd != -EINVAL && fd != -E2BIG)
			continue;
		opener->missing_features |= 1U << i;
		if (features[i].loss)
			notify(opener->notifier, NOTICE_WARNING, "this kernel refuses %s: %s",
			       features[i].name, features[i].loss);
	}
}

/* Returns whether the attr changed. */
static bool drop_missing_features(const struct event_opener *opener, struct perf_event_attr *attr)
{
	struct perf_event_attr dropped = { 0 };
	bool changed = false;
	for (size_t i = 0; i < COUNT_OF(features); i++)
		if (opener->missing_features >> i & 1 && !features[i].essential)
			changed |= move_feature(&features[i], attr, &dropped);
	attr->mmap |= dropped.mmap2;
	return changed;
}

static const struct feature *missing_essential(const struct attempt *attempt)
{
	struct perf_event_attr attr = attempt->attr, used = { 0 };
	for (size_t i = 0; i < COUNT_OF(features); i++)
		if (attempt->opener->missing_features >> i & 1 &&
		    move_feature(&features[i], &attr, &used))
			return &features[i];
	return NULL;
}

static bool leave_kernel_mode(struct attempt *attempt)
{
	struct perf_event_attr *attr = &attempt->attr;
	if (!attr->exclude_kernel) {
		if (attempt->spec->modes_given || attempt->place.pid == -1 ||
		    attempt->place.is_cgroup)
			return false;
		attr->exclude_kernel = attr->exclude_hv = 1;
		return attempt->user_only = true;
	}
	/* Some kernels need exclude_callchain_kernel too, even when exclude_kernel is set. */
	if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN) || attr->exclude_callchain_kernel)
		return false;
	attr->exclude_callchain_kernel = 1;
	return true;
}

/* Each precision is tried without exclude_guest too: AMD's is from IBS, which refuses that. */
static bool ask_less_of_pmu(struct attempt *attempt)
{
	struct perf_event_attr *attr = &attempt->attr;
	if (attr->exclude_guest && !attempt->spec->guest_given) {
		attr->exclude_guest = 0;
		return true;
	}
	if (!attempt->spec->most_precise || !attr->precise_ip)
		return false;
	attr->precise_ip--;
	attr->exclude_guest = attempt->spec->attr.exclude_guest;
	return true;
}

/* Arm kernels before 6.6 don't read the PMU from the config, but find it by the CPU. */
static bool leave_pmu_to_kernel(struct attempt *attempt)
{
	struct perf_event_attr *attr = &attempt->attr;
	if ((attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE) ||
	    !(attr->config >> CONFIG_PMU_SHIFT) || attempt->place.cpu < 0)
		return false;
	attr->config &= UINT32_MAX;
	return true;
}

static bool use_clock(struct attempt *attempt)
{
	if (!attempt->spec->may_use_clock || attempt->on_clock)
		return false;
	attempt->attr.type = PERF_TYPE_SOFTWARE;
	attempt->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attempt->attr.precise_ip = 0;
	return attempt->on_clock = true;
}

/* Changes the attr in answer to `os_error`. False when nothing is left to give up. */
static bool fall_back(struct attempt *attempt, int os_error)
{
	switch (os_error) {
	case EACCES:
	case EPERM:
		return leave_kernel_mode(attempt);
	case EINVAL:
	case E2BIG:
		if (!attempt->probed) {
			attempt->probed = true;
			probe_features(attempt->opener, attempt->attr);
			if (drop_missing_features(attempt->opener, &attempt->attr))
				return true;
		}
		return ask_less_of_pmu(attempt);
	case EOPNOTSUPP:
		return ask_less_of_pmu(attempt) || use_clock(attempt);
	case ENODEV:
		return !place_is_offline(attempt->opener->system, attempt->place) &&
		       use_clock(attempt);
	case ENOENT:
	case ENXIO:
		if (attempt->spec->most_precise && attempt->attr.precise_ip)
			return ask_less_of_pmu(attempt);
		return leave_pmu_to_kernel(attempt) || use_clock(attempt);
	default:
		return false;
	}
}

/* With the modes that the replaced event had in its name. */
static void name_clock(const struct event_spec *replaced, char name[static 16])
{
	const char *modifiers = replaced->family_name + strcspn(replaced->family_name, ":");
	snprintf(name, 16, "cpu-clock%s%s%s%s", strpbrk(modifiers, "ukh") ? ":" : "",
		 strchr(modifiers, 'u') ? "u" : "", strchr(modifiers, 'k') ? "k" : "",
		 strchr(modifiers, 'h') ? "h" : "");
}

static bool rename_event(char **name, const struct attempt *attempt)
{
	char clock[16];
	name_clock(attempt->spec, clock);
	const char *base = attempt->on_clock ? clock : *name, *suffix = "";
	if (attempt->user_only) {
		const char *tail = base + strlen(base);
		while (tail > base && tail[-1] != ':' && tail[-1] != '/')
			tail--;
		suffix = tail > base && are_modifiers(tail) ? "u" : ":u";
	}
	char *renamed;
	if (asprintf(&renamed, "%s%s", base, suffix) < 0)
		return false;
	free(*name);
	*name = renamed;
	return true;
}

static void note_clock(struct event_opener *opener, const struct event_spec *spec)
{
	if (opener->noted_clock || (spec->is_default && spec->attr.freq))
		return;
	opener->noted_clock = true;
	notify(opener->notifier, NOTICE_NOTE,
	       "there is no cycle counter that can sample, so the event is cpu-clock%s",
	       spec->attr.freq ? "" : ", and the period is in nanoseconds");
}

static bool adopt(struct event_spec *spec, const struct attempt *attempt, struct error *err)
{
	struct event_opener *opener = attempt->opener;
	if ((attempt->user_only || attempt->on_clock) &&
	    (!rename_event(&spec->name, attempt) || !rename_event(&spec->family_name, attempt)))
		return FAIL_MEMORY(err);
	spec->attr = attempt->attr;
	spec->lost_kernel_mode = attempt->user_only;
	spec->cannot_fire = spec->attr.exclude_kernel && event_is_kernel_only(opener->system, spec);
	spec->opened = true;

	if (attempt->on_clock)
		note_clock(opener, spec);
	if (attempt->user_only && !opener->noted_user_only) {
		opener->noted_user_only = true;
		notify(opener->notifier, NOTICE_NOTE,
		       "measuring user mode only (:u), as kernel.perf_event_paranoid is %d\n"
		       "for the kernel too: sudo sysctl kernel.perf_event_paranoid=1",
		       (int)system_setting(opener->system, "perf_event_paranoid", 2));
	}
	if (spec->cannot_fire)
		event_tell_it_cannot_fire(opener->system, spec, opener->notifier);
	return true;
}

static void explain(const struct attempt *attempt, int os_error, struct error *err)
{
	const struct capture_system *system = attempt->opener->system;
	const struct feature *feature = missing_essential(attempt);
	if (feature && (os_error == EINVAL || os_error == E2BIG)) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "can't open %s: this kernel lacks %s",
			  attempt->spec->name, feature->name);
		error_hint(err, "that needs Linux %s or later", feature->since);
		err->name = REFUSED_OLD_KERNEL;
		err->os_error = os_error;
		return;
	}
	struct event_spec tried = *attempt->spec;
	tried.attr = attempt->attr;
	refuse_open(system, &tried, attempt->place, os_error, err);
	/* A PMU without mode filters rejects the fall-back to :u. Report the original EACCES. */
	if (attempt->user_only && refusal_is(err, REFUSED_UNSUPPORTED) && os_error == EINVAL &&
	    tried.pmu && tried.kind != PMU_CORE && tried.attr.type != PERF_TYPE_RAW)
		refuse_open(system, attempt->spec, attempt->place, EACCES, err);
}

int event_open(struct event_opener *opener, struct event_spec *spec, struct event_place place,
	       struct error *err)
{
	if (spec->tool) {
		error_set(err, STATUS_USAGE, NO_OFFSET, "only 'stat' can measure %s", spec->name);
		return -1;
	}
	struct attempt attempt = { opener, spec, place, spec->attr };
	if (!spec->opened)
		drop_missing_features(opener, &attempt.attr);
	int fd;
	do
		fd = try_open(opener, attempt.attr, place);
	while (fd < 0 && !spec->opened && fall_back(&attempt, -fd));

	if (fd < 0) {
		explain(&attempt, -fd, err);
		return -1;
	}
	if (!event_filter_set(opener->system, spec, fd, err) ||
	    (!spec->opened && !adopt(spec, &attempt, err))) {
		close(fd);
		return -1;
	}
	return fd;
}

int event_prevent_swap(struct event_opener *opener, struct event_place place)
{
	if (place.pid < 0 || place.is_cgroup)
		return -1;
	struct perf_event_attr attr = harmless_attr(PERF_ATTR_SIZE_VER0);
	int fd = try_open(opener, attr, (struct event_place){ place.pid, -1, -1 });
	return MAX(fd, -1);
}

bool event_specs_add_dummy(struct event_specs *specs, struct error *err)
{
	struct event_spec *spec = event_specs_add(specs, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	if (!spec)
		return FAIL_MEMORY(err);
	spec->position = NOT_WRITTEN;
	spec->name = strdup("dummy:u");
	spec->family_name = strdup("dummy:u");
	if (spec->name && spec->family_name)
		return event_apply_modifiers(spec, "u", err);
	event_specs_truncate(specs, specs->count - 1);
	return FAIL_MEMORY(err);
}
