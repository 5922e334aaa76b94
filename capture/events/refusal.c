#include "capture/events/refusal.h"

#include "base/libc.h"
#include "base/text.h"
#include "capture/events/generic_events.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>

#define NO_SETTING INT64_MIN

enum {
	/* Higher levels are a patch of Debian and Ubuntu, which takes no notice of CAP_PERFMON. */
	HIGHEST_MAINLINE_LEVEL = 2,
};

struct refusal {
	const struct capture_system *system;
	const struct event_spec *spec;
	struct event_place place;
	int os_error;
	struct error *err;
};

static void PRINTF_LIKE(3, 4)
	say(const struct refusal *refusal, const char *name, const char *cause_format, ...)
{
	char cause[512];
	va_list args;
	va_start(args, cause_format);
	vsnprintf(cause, sizeof cause, cause_format, args);
	va_end(args);
	error_set(refusal->err, STATUS_SYSTEM, NO_OFFSET, "can't open %s: %s", refusal->spec->name,
		  cause);
	refusal->err->name = name;
	refusal->err->os_error = refusal->os_error;
}

/*
 * Whether a seccomp filter blocks perf_event_open. It can answer with any errno, so this passes
 * unknown flags, which the kernel itself rejects with EINVAL before it checks permissions.
 */
static bool is_blocked_by_seccomp(const struct capture_system *system)
{
	SCOPED(buffer) struct buffer mode = { 0 };
	struct perf_event_attr attr = { 0 };
	return system_task_status(system, "self", "Seccomp:", &mode) &&
	       !strcmp(buffer_text(&mode), "2") &&
	       system->open_event(system->context, &attr, 0, -1, -1, ~0UL) < 0 && errno != EINVAL;
}

static void blame_seccomp(const struct refusal *refusal)
{
	say(refusal, REFUSED_SECCOMP, "a seccomp filter blocks the perf_event_open system call");
	if (system_setting(refusal->system, "perf_event_paranoid", 0) > HIGHEST_MAINLINE_LEVEL)
		error_hint(refusal->err,
			   "for a container, add --cap-add SYS_ADMIN; or allow it in the seccomp "
			   "profile, and: sudo sysctl kernel.perf_event_paranoid=2");
	else
		error_hint(refusal->err,
			   "allow it in the sandbox; for a container, add --cap-add PERFMON, "
			   "or use a seccomp profile that permits perf_event_open");
}

/* The highest perf_event_paranoid level that allows this open, and a phrase for what it asks. */
static int level_needed(const struct refusal *refusal, const char **what)
{
	const struct perf_event_attr *attr = &refusal->spec->attr;
	bool whole_cpu = refusal->place.pid == -1 || refusal->place.is_cgroup;
	*what = "raw tracepoint data";
	if (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_type & PERF_SAMPLE_RAW)
		return -1;
	*what = "observing whole CPUs";
	if (whole_cpu)
		return 0;
	*what = "measuring the kernel";
	if (!attr->exclude_kernel)
		return 1;
	*what = "all events";
	return 2;
}

static void explain_denial(const struct refusal *refusal)
{
	const char *what;
	int needed = level_needed(refusal, &what);
	int64_t level = system_setting(refusal->system, "perf_event_paranoid", NO_SETTING);
	bool privileged = system_is_privileged(refusal->system);
	if (level > HIGHEST_MAINLINE_LEVEL && !system_is_administrator(refusal->system)) {
		say(refusal, REFUSED_PARANOID,
		    "kernel.perf_event_paranoid is %" PRId64
		    ", which forbids all events without CAP_SYS_ADMIN",
		    level);
		error_hint(refusal->err,
			   "run as root, or: sudo sysctl kernel.perf_event_paranoid=%d",
			   privileged ? HIGHEST_MAINLINE_LEVEL : needed);
	} else if (!privileged && level > needed) {
		say(refusal, REFUSED_PARANOID,
		    "kernel.perf_event_paranoid is %" PRId64
		    ", which forbids %s without CAP_PERFMON",
		    level, what);
		error_hint(refusal->err,
			   "run as root, or: sudo sysctl kernel.perf_event_paranoid=%d", needed);
	} else if (!privileged) {
		if (refusal->place.pid > 0 && !refusal->place.is_cgroup)
			say(refusal, REFUSED_CAPABILITY,
			    "perf_event_open on thread %d needs CAP_PERFMON, or the right to trace "
			    "it",
			    refusal->place.pid);
		else
			say(refusal, REFUSED_CAPABILITY,
			    "perf_event_open needs CAP_PERFMON for it");
		error_hint(refusal->err,
			   "run as the owner of the process or as root, or: "
			   "sudo setcap cap_perfmon,cap_sys_ptrace+ep $(which pconv)");
	} else {
		say(refusal, REFUSED_CAPABILITY,
		    "perf_event_open is denied in spite of privileges");
		error_hint(refusal->err, "the event may need CAP_SYS_ADMIN; else see the kernel's "
					 "log for SELinux, AppArmor or lockdown");
	}
}

static void explain_missing_call(const struct refusal *refusal)
{
	say(refusal, REFUSED_NO_KERNEL_SUPPORT, "this kernel has no perf_event_open system call");
	error_hint(refusal->err, "use a kernel built with CONFIG_PERF_EVENTS; "
				 "emulators and sandboxes such as gVisor lack it");
}

bool place_is_offline(const struct capture_system *system, struct event_place place)
{
	SCOPED(cpu_set) struct cpu_set online = { 0 };
	struct error ignored;
	return place.cpu >= 0 && cpu_set_read(&online, system, "online", &ignored) &&
	       !cpu_set_has(&online, place.cpu);
}

static bool lacks_core_pmu(const struct capture_system *system)
{
	SCOPED(pmu_list) struct pmu_list pmus = { 0 };
	struct error ignored;
	if (!pmu_list_read(&pmus, system, &ignored))
		return false;
	for (size_t i = 0; i < pmus.count; i++)
		if (pmus.items[i].kind == PMU_CORE || pmus.items[i].type == PERF_TYPE_RAW)
			return false;
	return true;
}

static void explain_unsupported(const struct refusal *refusal)
{
	const struct event_spec *spec = refusal->spec;
	const struct perf_event_attr *attr = &spec->attr;
	struct error *err = refusal->err;
	if (refusal->place.is_cgroup && refusal->os_error == ENOENT &&
	    attr->type == PERF_TYPE_SOFTWARE) {
		say(refusal, REFUSED_CGROUP, "the cgroup lacks the perf_event controller");
		error_hint(err, "enable any controller in its parent's cgroup.subtree_control, "
				"which brings that one along");
		return;
	}
	if (type_needs_core_pmu(attr->type) && lacks_core_pmu(refusal->system)) {
		say(refusal, REFUSED_NO_PMU, "this machine has no hardware PMU");
		error_hint(err, "use a software event such as cpu-clock; "
				"a virtual machine has a PMU only if its host passes one on");
		return;
	}
	char text[128];
	say(refusal, REFUSED_UNSUPPORTED, "perf_event_open does not support it as given (%s)",
	    os_error_text(refusal->os_error, text, sizeof text));
	if (refusal->os_error == ENOENT)
		error_hint(err, "'pconv list' shows the events of this machine");
	else if (attr->precise_ip)
		error_hint(err, "ask for less precision, or for the most that there is with :P");
	else if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		error_hint(err, "the PMU may have no branch records; choose another --call-graph");
	else if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ)
		error_hint(err, "before Linux 6.12, :S works only with --no-inherit or -a");
	else if (attr->type == PERF_TYPE_BREAKPOINT)
		error_hint(err,
			   "align the address to the length; x86 has no read-only breakpoints");
	else if (refusal->place.group_fd >= 0)
		error_hint(err, "its group may need more counters than the PMU has, or mix PMUs");
	else if (attr->sample_period && spec->pmu)
		error_hint(err, "%s may be able to count but not to sample: try 'pconv stat'",
			   spec->pmu);
	else
		error_hint(err, "try it without modifiers; not every PMU can tell modes apart");
}

static void explain_invalid(const struct refusal *refusal)
{
	const struct perf_event_attr *attr = &refusal->spec->attr;
	int64_t most = system_setting(refusal->system, "perf_event_max_sample_rate", INT64_MAX);
	if (!attr->freq || attr->sample_freq <= (uint64_t)most) {
		explain_unsupported(refusal);
		return;
	}
	say(refusal, REFUSED_SAMPLE_RATE,
	    "%" PRIu64 " Hz is above kernel.perf_event_max_sample_rate, which is %" PRId64,
	    (uint64_t)attr->sample_freq, most);
	error_hint(refusal->err,
		   "use -F %" PRId64 ", or: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
		   most, (uint64_t)attr->sample_freq);
}

static uint64_t soft_limit(int resource)
{
	struct rlimit limit = { 0 };
	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

bool refuse_open(const struct capture_system *system, const struct event_spec *spec,
		 struct event_place place, int os_error, struct error *err)
{
	const struct refusal refusal = { system, spec, place, os_error, err };
	if (is_blocked_by_seccomp(system)) {
		blame_seccomp(&refusal);
		return false;
	}
	switch (os_error) {
	case EACCES:
	case EPERM:
		explain_denial(&refusal);
		break;
	case ENOSYS:
		explain_missing_call(&refusal);
		break;
	case EINVAL:
		explain_invalid(&refusal);
		break;
	case ENODEV:
		/*
		 * If the event has opened before or needs no PMU, ENODEV means that the CPU was
		 * offline, at least briefly.
		 */
		if (place_is_offline(system, place) ||
		    (place.cpu >= 0 && (spec->opened || spec->attr.type == PERF_TYPE_SOFTWARE))) {
			say(&refusal, REFUSED_CPU_OFFLINE, "CPU %d is offline", place.cpu);
			error_hint(err, "leave it out of -C, or bring it online");
			break;
		}
		/* fall through */
	case ENOENT:
	case ENXIO:
	case EOPNOTSUPP:
	case E2BIG:
		explain_unsupported(&refusal);
		break;
	case ESRCH:
		say(&refusal, REFUSED_NO_TASK, "thread %d has ended", place.pid);
		break;
	case EMFILE:
		say(&refusal, REFUSED_DESCRIPTOR_LIMIT,
		    "all %" PRIu64 " file descriptors that this process may have are in use",
		    soft_limit(RLIMIT_NOFILE));
		error_hint(err, "each event takes one for each CPU and thread: raise 'ulimit -n', "
				"or name fewer events or threads");
		break;
	case EOVERFLOW:
		say(&refusal, REFUSED_STACK_DEPTH,
		    "%u frames are more than kernel.perf_event_max_stack, which is %" PRId64,
		    spec->attr.sample_max_stack,
		    system_setting(system, "perf_event_max_stack", 127));
		error_hint(err, "ask for fewer, or: sudo sysctl kernel.perf_event_max_stack=%u",
			   spec->attr.sample_max_stack);
		break;
	case EBUSY:
	case ENOSPC:
		say(&refusal, REFUSED_BUSY, "the hardware that it needs is taken");
		error_hint(err, "name fewer breakpoints, or end the other profiler or debugger");
		break;
	default:
		error_set_os(err, os_error, "can't open %s: perf_event_open", spec->name);
	}
	return false;
}

bool refuse_map(const struct capture_system *system, size_t size, int os_error, struct error *err)
{
	if (os_error != EPERM) {
		error_set_os(err, os_error, "can't map a ring buffer of %zu KiB", size >> 10);
		if (os_error == ENOMEM)
			error_hint(err, "ask for a smaller one with -m");
		return false;
	}
	error_set(err, STATUS_SYSTEM, NO_OFFSET,
		  "can't lock a ring buffer of %zu KiB: a user has kernel.perf_event_mlock_kb "
		  "(%" PRId64 ") for each CPU, and then 'ulimit -l' (%" PRIu64 " KiB)",
		  size >> 10, system_setting(system, "perf_event_mlock_kb", 516),
		  soft_limit(RLIMIT_MEMLOCK) >> 10);
	error_hint(err,
		   "use a smaller -m, end this user's other recordings, or raise either limit");
	err->name = REFUSED_MLOCK;
	err->os_error = os_error;
	return false;
}
