#include "capture/events/refusal.h"
#include "tests/support/fake_kernel.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

static struct event_specs parse(const struct fake_kernel *kernel, const char *list)
{
	struct event_specs specs = { 0 };
	struct error err;
	cr_assert(event_specs_parse(&specs, &kernel->system, list, &err), "%s", err.message);
	return specs;
}

/* Each event as "NAME TYPE:CONFIG@CPUS", with a "+" before a group's member. */
static void expect_events(const struct fake_kernel *kernel, const char *list, const char *expected)
{
	SCOPED(event_specs) struct event_specs specs = parse(kernel, list);
	SCOPED(buffer) struct buffer text = { 0 };
	cr_assert(
		event_specs_place(&specs, &kernel->system, &kernel->online, &(struct error){ 0 }));
	for (size_t i = 0; i < specs.count; i++) {
		const struct event_spec *spec = &specs.items[i];
		buffer_printf(&text, "%s%s%s %u:%" PRIx64 "@", i ? " " : "",
			      spec->leader == i ? "" : "+", spec->name, spec->attr.type,
			      (uint64_t)spec->attr.config);
		cpu_set_format(&spec->cpus, &text);
	}
	cr_expect_str_eq(buffer_text(&text), expected, "%s gave %s", list, buffer_text(&text));
}

static void add_tracepoints(struct fake_kernel *kernel)
{
	fake_write(kernel, "sys/kernel/tracing/events/enable", "0");
	fake_write(kernel, "sys/kernel/tracing/events/sched/enable", "0");
	fake_write(kernel, "sys/kernel/tracing/events/sched/sched_switch/id", "16");
	fake_write(kernel, "sys/kernel/tracing/events/sched/sched_wakeup/id", "17");
	fake_write(kernel, "sys/kernel/tracing/events/irq/softirq_entry/id", "32");
}

Test(event_syntax, plain_machine)
{
	static const char *const rows[][2] = {
		{ "cycles,cpu-cycles, branches", "cycles 0:0@0 cpu-cycles 0:0@0 branches 0:4@0" },
		{ "ref-cycles:u,cs", "ref-cycles:u 0:9@0 cs 1:3@0" },
		{ "L1-dcache-load-misses", "L1-dcache-load-misses 3:10000@0" },
		{ "LLC-stores,branch-loads", "LLC-stores 3:102@0 branch-loads 3:5@0" },
		{ "dTLB-prefetch-misses:k", "dTLB-prefetch-misses:k 3:10203@0" },
		{ "r01c2:u", "r01c2:u 4:1c2@0" },
		{ "cpu/event=0x3c,umask=010/u,cs", "cpu/event=0x3c,umask=010/u 4:a3c@0 cs 1:3@0" },
		{ "cpu/event=0xabc/", "cpu/event=0xabc/ 4:a000000bc@0" },
		{ "cpu/umask/,cpu/r1a8/", "cpu/umask/ 4:100@0 cpu/r1a8/ 4:1a8@0" },
		{ "cpu/instructions/", "cpu/instructions/ 0:1@0" },
		{ "cpu/config=7,name='a,b/c'/", "a,b/c 4:7@0" },
		{ "mem:0x1000/8:w,cs", "mem:0x1000/8:w 5:0@0 cs 1:3@0" },
		{ "sched:sched_switch:k", "sched:sched_switch:k 2:10@0" },
		{ "sched:*", "sched:sched_switch 2:10@0 sched:sched_wakeup 2:11@0" },
		{ "*:soft*", "irq:softirq_entry 2:20@0" },
		{ "cs,named{cycles,faults}:u,cs", "cs 1:3@0 cycles 0:0@0 +faults 1:2@0 cs 1:3@0" },
		{ "{sched:*}", "sched:sched_switch 2:10@0 +sched:sched_wakeup 2:11@0" },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	fake_add_pmu(kernel, "cpu", FAKE_CORE, NULL, NULL);
	add_tracepoints(kernel);
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_events(kernel, rows[i][0], rows[i][1]);
}

Test(event_syntax, hybrid_machine)
{
	static const char *const rows[][2] = {
		{ "instructions:u", "cpu_atom/instructions/u 0:a00000001@4-7 "
				    "cpu_core/instructions/u 0:400000001@0-3" },
		{ "r3c", "cpu_atom/r3c/ 10:3c@4-7 cpu_core/r3c/ 4:3c@0-3" },
		{ "cpu_atom/LLC-loads/,cs", "cpu_atom/LLC-loads/ 3:a00000002@4-7 cs 1:3@0-7" },
		{ "mem-loads", "cpu_atom/mem-loads/ 10:5d0@4-7 cpu_core/mem-loads/ 4:1cd@0-3" },
		{ "imc/reads/", "uncore_imc_0/reads/ 20:304@0,4 uncore_imc_1/reads/ 21:304@0,4" },
		{ "uncore_imc_1/umask=9,reads/", "uncore_imc_1/umask=9,reads/ 21:904@0,4" },
		{ "cpu_core/needy,umask=2/", "cpu_core/needy,umask=2/ 4:201@0-3" },
		{ "tsc", "msr/tsc/ 30:0@0-7" },
		{ "{cs,cycles,cpu_core/inv/}",
		  "cs 1:3@4-7 +cpu_atom/cycles/ 0:a00000000@4-7 "
		  "cs 1:3@0-3 +cpu_core/cycles/ 0:400000000@0-3 +cpu_core/inv/ 4:800000@0-3" },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_events(kernel, rows[i][0], rows[i][1]);
}

Test(event_syntax, modifiers_and_terms)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	SCOPED(event_specs)
	struct event_specs specs =
		parse(kernel, "cs:uppIG,{cs:k,faults}:hDS,cpu_core/mem-loads,ldlat=30,period=7/P,"
			      "cs/freq=99,call-graph=dwarf,stack-size=4096/,uncore_imc_0/reads/,"
			      "mem:0x40/2:w:u");
	const struct event_spec *spec = specs.items;
	cr_assert_eq(specs.count, 7);
	cr_expect(!spec[0].attr.exclude_user && spec[0].attr.exclude_kernel &&
		  spec[0].attr.exclude_hv);
	cr_expect(spec[0].attr.precise_ip == 2 && spec[0].attr.exclude_idle);
	cr_expect(spec[0].attr.exclude_host && !spec[0].attr.exclude_guest);
	cr_expect(!spec[1].attr.exclude_kernel && !spec[1].attr.exclude_hv && spec[1].attr.pinned);
	cr_expect(spec[2].attr.exclude_kernel && !spec[2].attr.pinned && spec[2].reads_group);
	cr_expect(spec[3].attr.config1 == 30 && spec[3].attr.sample_period == 7 &&
		  !spec[3].attr.freq);
	cr_expect(spec[3].most_precise && spec[3].has_rate);
	cr_expect(spec[4].attr.freq && spec[4].attr.sample_freq == 99);
	cr_expect_str_eq(spec[4].call_graph, "dwarf,4096");
	cr_expect(spec[5].scale == 1.0 / 16384 && spec[5].kind == PMU_UNCORE);
	cr_expect_str_eq(spec[5].unit, "MiB");
	cr_expect(spec[6].attr.bp_addr == 0x40 && spec[6].attr.bp_len == 2);
	cr_expect(spec[6].attr.bp_type == HW_BREAKPOINT_W && spec[6].attr.exclude_kernel);
}

Test(event_syntax, mistakes_are_explained)
{
	static const char *const rows[][2] = {
		{ "", "expected an event" },
		{ "cs,,cs", "expected an event before ',cs'" },
		{ "{cs", "expected '}'" },
		{ "cs}", "expected ','" },
		{ "{cs,{cs}}", "expected an event" },
		{ "cs,cylces", "did you mean 'cycles'?" },
		{ "mem-load", "did you mean '" },
		{ "cpu_cor/event=1/", "did you mean 'cpu_core'?" },
		{ "cpu_core/umsk=1/", "did you mean 'umask'?" },
		{ "sched:sched_swtich", "did you mean 'sched:sched_switch'?" },
		{ "inst_retired.any", "vendors' event names" },
		{ "iTLB-stores", "no event of that name" },
		{ "cs:z", "unknown modifier 'z'" },
		{ "{cs}:z", "unknown modifier 'z'" },
		{ "cs:pppp", "highest precision" },
		{ "cpu_core/event=1", "closing '/'" },
		{ "cpu_core/umask=256/", "from 0 to 255" },
		{ "cpu_core/needy/", "needs a value for its term umask" },
		{ "cpu_core/future=1/", "config3" },
		{ "cs/period=0/", "from 1 to" },
		{ "mem:here", "mem:ADDRESS" },
		{ "{cpu_core/cycles/,cpu_atom/cycles/}", "can't mix" },
		{ "{cs,duration_time}", "can't be in a group" },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	add_tracepoints(kernel);
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(event_specs) struct event_specs specs = { 0 };
		struct error err;
		cr_assert(!event_specs_parse(&specs, &kernel->system, rows[i][0], &err), "%s",
			  rows[i][0]);
		cr_expect(strstr(err.message, rows[i][1]) || strstr(err.hint, rows[i][1]), "%s: %s",
			  err.message, err.hint);
		cr_expect_eq(specs.count, 0);
	}
}

Test(event_syntax, every_cut_of_a_list_parses_or_is_refused)
{
	static const char list[] =
		"g{cycles:u,cpu_core/needy,umask=1,name='a,b'/k}:S,mem:0x10/4:rw:u,"
		"sched:sched_*/period=2/,imc/reads/";
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	add_tracepoints(kernel);
	for (size_t cut = 0; cut < 2 * sizeof list; cut++) {
		char *text = cut % 2 ? strndup(list, cut / 2) : strdup(list + cut / 2);
		SCOPED(event_specs) struct event_specs specs = { 0 };
		struct error err;
		bool ok = event_specs_parse(&specs, &kernel->system, text, &err);
		cr_expect(ok ? specs.count > 0 : err.status == STATUS_USAGE, "%s", text);
		free(text);
	}
}

Test(event_syntax, tracefs_is_found_or_named)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	SCOPED(event_specs) struct event_specs specs = { 0 };
	struct error err;
	cr_assert(!event_specs_parse(&specs, &kernel->system, "a:b", &err));
	cr_expect(refusal_is(&err, REFUSED_TRACEFS));
	fake_write(kernel, "sys/kernel/debug/tracing/events/a/b/id", "1");
	expect_events(kernel, "a:b", "a:b 2:1@0");
}

Test(event_syntax, an_event_needs_one_of_its_cpus)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	SCOPED(event_specs) struct event_specs generic = parse(kernel, "cycles");
	SCOPED(event_specs) struct event_specs uncore = parse(kernel, "imc/reads/");
	SCOPED(cpu_set) struct cpu_set wanted = { 0 };
	struct error err;
	cr_assert(cpu_set_parse(&wanted, "1-2", &err));
	cr_assert(event_specs_place(&generic, &kernel->system, &wanted, &err));
	cr_expect(generic.items[0].cpus.count == 0 && generic.items[1].cpus.count == 2);
	cr_assert(!event_specs_place(&uncore, &kernel->system, &wanted, &err));
	cr_expect(refusal_is(&err, REFUSED_NO_CPU) && strstr(err.hint, "CPUs 0,4"));
}
