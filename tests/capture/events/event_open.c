#include "capture/events/refusal.h"
#include "tests/support/fake_kernel.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/resource.h>
#include <time.h>

#define SELF ((struct event_place){ 0, -1, -1 })

static struct event_specs parse(const struct fake_kernel *kernel, const char *list)
{
	struct event_specs specs = { 0 };
	struct error err;
	cr_assert(list ? event_specs_parse(&specs, &kernel->system, list, &err)
		       : event_specs_add_default(&specs, &kernel->system, &err));
	return specs;
}

static bool opens(struct fake_kernel *kernel, struct event_spec *spec, struct event_place place,
		  struct error *err)
{
	struct event_opener opener = { &kernel->system, &kernel->notifier };
	SCOPED(fd) int fd = event_open(&opener, spec, place, err);
	if (fd < 0)
		return false;
	const struct fake_event *event = kernel->events.items[kernel->events.count - 1];
	cr_expect_arr_eq(&event->attr, &spec->attr, sizeof spec->attr,
			 "the attr is not what opened");
	return true;
}

static void want_everything(struct perf_event_attr *attr)
{
	attr->read_format = PERF_FORMAT_ID | 16;
	attr->build_id = attr->cgroup = attr->ksymbol = attr->bpf_event = 1;
	attr->use_clockid = attr->mmap2 = attr->comm_exec = 1;
	attr->clockid = CLOCK_MONOTONIC;
	attr->sample_max_stack = 100;
}

Test(event_open, an_old_kernel_loses_only_what_it_lacks)
{
	static const int versions[] = { 600, 515, 510, 504, 419, 404, 318, 314 };
	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
		SCOPED(event_specs) struct event_specs specs = parse(kernel, "cpu-clock");
		const struct perf_event_attr *attr = &specs.items->attr;
		kernel->version = versions[i];
		want_everything(&specs.items->attr);
		cr_assert(opens(kernel, specs.items, SELF, &(struct error){ 0 }));
		bool kept[] = {
			attr->read_format & 16, attr->build_id,	   attr->cgroup, attr->ksymbol,
			attr->sample_max_stack, attr->use_clockid, attr->mmap2
		};
		for (size_t j = 0; j < COUNT_OF(kept); j++)
			cr_expect_eq(kept[j], j >= i, "Linux %d, feature %zu", versions[i], j);
		cr_expect(attr->exclude_guest && (attr->mmap2 || attr->mmap));
		cr_expect_eq(kernel->notices.size > 0, !attr->use_clockid);
	}
}

Test(event_open, a_feature_that_was_asked_for_is_not_dropped)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	SCOPED(event_specs) struct event_specs specs = parse(kernel, "cpu-clock");
	kernel->version = 401;
	specs.items->attr.context_switch = 1;
	struct error err;
	cr_assert(!opens(kernel, specs.items, SELF, &err));
	cr_expect(refusal_is(&err, REFUSED_OLD_KERNEL) && strstr(err.hint, "4.3"));
}

Test(event_open, an_objection_of_the_pmu_costs_no_feature)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	SCOPED(event_specs) struct event_specs specs = parse(kernel, "tsc,cpu_core/cycles/P");
	struct error err;
	want_everything(&specs.items[0].attr);
	cr_assert(opens(kernel, &specs.items[0], SELF, &err));
	cr_expect(!specs.items[0].attr.exclude_guest && specs.items[0].attr.build_id);
	cr_assert(opens(kernel, &specs.items[1], SELF, &err));
	cr_expect(specs.items[1].attr.precise_ip == 2 && specs.items[1].attr.exclude_guest);
}

Test(event_open, on_amd_precision_is_worth_more_than_excluding_guests)
{
	static const struct {
		const char *event;
		unsigned precision;
		bool excludes_guests;
	} rows[] = {
		{ "cycles:P", 2, false }, { "cycles:p", 1, false }, { "cycles:PH", 0, true },
		{ "cycles:Pu", 0, true }, { "cycles", 0, true },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	fake_add_pmu(kernel, "cpu", FAKE_CORE, NULL, NULL);
	kernel->has_ibs = true;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(event_specs) struct event_specs specs = parse(kernel, rows[i].event);
		const struct perf_event_attr *attr = &specs.items->attr;
		cr_assert(opens(kernel, specs.items, SELF, &(struct error){ 0 }));
		cr_expect(attr->precise_ip == rows[i].precision &&
				  attr->exclude_guest == rows[i].excludes_guests,
			  "%s", rows[i].event);
	}
}

Test(event_open, an_event_that_cannot_fire_says_so)
{
	static const struct {
		const char *event;
		int paranoid;
		const char *remedy; /* NULL if it can fire */
	} rows[] = {
		{ "cs:u", 1, "\ndon't limit it to user mode\n" },
		{ "cs:u", 2, "user mode, and run as root" },
		{ "cs", 2, "\nrun as root, or: sudo sysctl kernel.perf_event_paranoid=1" },
		{ "migrations:u", 1, "user mode" },
		{ "cgroup-switches:u", 1, "user mode" },
		{ "sched:sched_switch:u", 1, "user mode" },
		{ "sched:sched_switch", 2, "run as root" },
		{ "cs", 1 },
		{ "page-faults", 2 },
		{ "syscalls:sys_enter_read:u", 1 },
		{ "mine:malloc:u", 1 },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	fake_write(kernel, "sys/kernel/tracing/events/sched/sched_switch/id", "16");
	fake_write(kernel, "sys/kernel/tracing/events/syscalls/sys_enter_read/id", "17");
	fake_write(kernel, "sys/kernel/tracing/events/mine/malloc/id", "18");
	fake_write(kernel, "sys/kernel/tracing/uprobe_events", "p:mine/malloc /lib/libc.so.6:0x10");
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(event_specs) struct event_specs specs = parse(kernel, rows[i].event);
		specs.items->attr.sample_type = PERF_SAMPLE_IP;
		fake_set_paranoid(kernel, rows[i].paranoid);
		kernel->notices.size = 0;
		cr_assert(opens(kernel, specs.items, SELF, &(struct error){ 0 }));
		const char *said = strstr(buffer_text(&kernel->notices), "can't fire");
		cr_expect(rows[i].remedy ? said && strstr(said, rows[i].remedy) : !said,
			  "row %zu: %s", i, buffer_text(&kernel->notices));
	}
}

Test(event_open, above_level_2_cap_perfmon_is_no_remedy)
{
	static const char *const rows[][2] = {
		{ "CapEff:\t0", "paranoid=1" },
		{ "CapEff:\t4000000000",
		  "paranoid=2" }, /* CAP_PERFMON, which serves from there on */
		{ "Seccomp:\t2", "--cap-add SYS_ADMIN" },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	fake_set_paranoid(kernel, 4);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(event_specs) struct event_specs specs = parse(kernel, "cs:k");
		fake_write(kernel, "proc/self/status", rows[i][0]);
		kernel->filter_answer = strstr(rows[i][0], "Seccomp") ? EPERM : 0;
		struct error err;
		cr_assert(!opens(kernel, specs.items, SELF, &err));
		cr_expect(kernel->filter_answer || (refusal_is(&err, REFUSED_PARANOID) &&
						    strstr(err.message, "CAP_SYS_ADMIN")));
		cr_expect(strstr(err.hint, rows[i][1]), "%s", err.hint);
		cr_expect(!strstr(err.message, "PERFMON") && !strstr(err.hint, "PERFMON"));
	}
}

Test(event_open, falls_back_to_user_mode_and_says_so)
{
	static const char *const rows[][2] = {
		{ "cpu-clock", "cpu-clock:u" },
		{ "cpu-clock:I", "cpu-clock:Iu" },
		{ "cpu_core/cycles/", "cpu_core/cycles/u" },
		{ "cs/name=mine/", "mine:u" },
		{ "faults:u", "faults:u" },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	fake_set_paranoid(kernel, 2);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(event_specs) struct event_specs specs = parse(kernel, rows[i][0]);
		specs.items->attr.sample_type = PERF_SAMPLE_CALLCHAIN;
		kernel->notices.size = 0;
		for (int twice = 0; twice < 2; twice++)
			cr_assert(opens(kernel, specs.items, SELF, &(struct error){ 0 }));
		cr_expect_str_eq(specs.items->name, rows[i][1]);
		cr_expect_eq(kernel->notices.size > 0, strcmp(rows[i][0], rows[i][1]) != 0);
	}
}

Test(event_open, the_default_becomes_the_clock_without_a_pmu)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	SCOPED(event_specs) struct event_specs specs = parse(kernel, NULL);
	SCOPED(event_specs) struct event_specs named = parse(kernel, "cycles");
	struct error err;
	fake_set_paranoid(kernel, 2);
	cr_assert(opens(kernel, specs.items, SELF, &err));
	cr_expect_str_eq(specs.items->name, "cpu-clock:u");
	cr_expect_eq(specs.items->attr.type, PERF_TYPE_SOFTWARE);
	cr_assert(!opens(kernel, named.items, SELF, &err));
	cr_expect(refusal_is(&err, REFUSED_NO_PMU));
}

Test(event_open, big_little_works_on_a_kernel_that_ignores_the_pmu_bits)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0-5");
	fake_add_pmu(kernel, "armv8_cortex_a53", 8, "cpus", "0-3");
	fake_add_pmu(kernel, "armv8_cortex_a72", 9, "cpus", "4-5");
	kernel->ignores_pmu_in_config = true;
	SCOPED(event_specs) struct event_specs specs = parse(kernel, NULL);
	struct error err;
	cr_assert(event_specs_place(&specs, &kernel->system, &kernel->online, &err));
	for (struct event_spec *spec = specs.items; spec < specs.items + specs.count; spec++)
		for (size_t i = 0; i < spec->cpus.count; i++)
			cr_assert(opens(kernel, spec,
					(struct event_place){ -1, spec->cpus.items[i], -1 }, &err));
	fake_expect_cpus(kernel, 8, PERF_COUNT_HW_CPU_CYCLES, "0-3");
	fake_expect_cpus(kernel, 9, PERF_COUNT_HW_CPU_CYCLES, "4-5");
}

Test(event_open, refusals_have_a_name_and_a_remedy)
{
	static const struct {
		const char *event;
		int paranoid, pid, cpu, failure;
		const char *status, *name, *remedy;
	} rows[] = {
		{ "cs", 3, 0, -1, 0, "", REFUSED_PARANOID, "perf_event_paranoid=2" },
		{ "cs:k", 2, 0, -1, 0, "", REFUSED_PARANOID, "perf_event_paranoid=1" },
		{ "tsc", 2, 0, -1, 0, "", REFUSED_PARANOID, "perf_event_paranoid=1" },
		{ "cs", 1, -1, 0, 0, "", REFUSED_PARANOID, "perf_event_paranoid=0" },
		{ "cs:u", 2, 1, -1, EACCES, "", REFUSED_CAPABILITY, "cap_perfmon" },
		{ "cs:u", 2, 0, -1, EACCES, "CapEff:\t4000000000", REFUSED_CAPABILITY, "SELinux" },
		{ "cs:u", 2, 1, -1, EPERM, "Seccomp:\t2", REFUSED_CAPABILITY, "cap_perfmon" },
		{ "cs:k", 2, 0, -1, 0, "Seccomp:\t2", REFUSED_PARANOID, "perf_event_paranoid=1" },
		{ "cs", 2, 0, -1, ENOSYS, "", REFUSED_NO_KERNEL_SUPPORT, "CONFIG_PERF_EVENTS" },
		{ "cs/freq=50001/", 2, 0, -1, 0, "", REFUSED_SAMPLE_RATE, "-F 50000" },
		{ "cs/max-stack=128/", 2, 0, -1, 0, "", REFUSED_STACK_DEPTH, "max_stack=128" },
		{ "cs", 2, 0, -1, EMFILE, "", REFUSED_DESCRIPTOR_LIMIT, "ulimit -n" },
		{ "cs", 0, -1, 8, 0, "", REFUSED_CPU_OFFLINE, "bring it online" },
		{ "cpu_core/cycles/ppp", 2, 0, -1, 0, "", REFUSED_UNSUPPORTED, "less precision" },
		{ "msr/tsc,period=9/", 0, 0, -1, 0, "", REFUSED_UNSUPPORTED, "not to sample" },
		{ "bus-cycles", 0, 0, -1, 0, "", REFUSED_UNSUPPORTED, "pconv list" },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(event_specs) struct event_specs specs = parse(kernel, rows[i].event);
		fake_set_paranoid(kernel, rows[i].paranoid);
		fake_write(kernel, "proc/self/status", rows[i].status);
		kernel->failure = rows[i].failure;
		kernel->failing_call = rows[i].failure ? kernel->calls + 1 : 0;
		struct error err;
		struct event_place place = { rows[i].pid, rows[i].cpu, -1 };
		cr_assert(!opens(kernel, specs.items, place, &err), "row %zu", i);
		cr_expect(refusal_is(&err, rows[i].name), "row %zu: %s", i, err.message);
		cr_expect(strstr(err.hint, rows[i].remedy), "row %zu: %s", i, err.hint);
		if (i < 9)
			cr_expect(strstr(err.message, "perf_event"), "row %zu: %s", i, err.message);
	}
	struct error err;
	refuse_map(&kernel->system, 1 << 20, EPERM, &err);
	cr_expect(refusal_is(&err, REFUSED_MLOCK) && strstr(err.message, "1024 KiB"));
}

Test(event_open, a_seccomp_filter_is_named_whatever_it_answers)
{
	static const int answers[] = { EPERM, EACCES, ENOSYS, ENOENT };
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	fake_write(kernel, "proc/self/status", "Seccomp:\t2");
	for (size_t i = 0; i < COUNT_OF(answers); i++) {
		SCOPED(event_specs) struct event_specs specs = parse(kernel, "cs");
		struct error err;
		kernel->filter_answer = answers[i];
		cr_assert(!opens(kernel, specs.items, SELF, &err));
		cr_expect(refusal_is(&err, REFUSED_SECCOMP), "%s", err.message);
		cr_expect(strstr(err.message, "perf_event") && strstr(err.hint, "seccomp profile"));
	}
}

Test(event_open, raises_the_descriptor_limit_only_when_allowed)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	SCOPED(event_specs) struct event_specs specs = parse(kernel, "cs");
	struct rlimit limit;
	cr_assert(!getrlimit(RLIMIT_NOFILE, &limit));
	cr_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, limit.rlim_max }));
	struct event_opener opener = { &kernel->system };
	struct error err;
	int refused = event_open(&opener, specs.items, SELF, &err);
	opener.may_raise_descriptor_limit = true;
	SCOPED(fd) int fd = event_open(&opener, specs.items, SELF, &(struct error){ 0 });
	cr_assert(!setrlimit(RLIMIT_NOFILE, &limit));
	cr_expect(refused < 0 && refusal_is(&err, REFUSED_DESCRIPTOR_LIMIT));
	cr_expect_geq(fd, 0);
}
