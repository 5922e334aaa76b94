#include "capture/counting/counter.h"

#include "capture/events/refusal.h"
#include "tests/support/fake_kernel.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
	CYCLES = PERF_COUNT_HW_CPU_CYCLES,
	FAULTS = PERF_COUNT_SW_PAGE_FAULTS,
	SWITCHES = PERF_COUNT_SW_CONTEXT_SWITCHES,
	IMC_READS = 0x304,
	SOFTWARE = PERF_TYPE_SOFTWARE,
};

#define ALL_CPUS ((struct target_request){ .all_cpus = true })
#define THIS_THREAD ((struct target_request){ 0 })

static struct counters *try_open(struct fake_kernel *kernel, const char *events,
				 struct target_request request, bool per_cpu, struct error *err)
{
	SCOPED(target) struct target target = { 0 };
	cr_assert(target_resolve(&target, &request, &kernel->system, NULL, err), "%s",
		  err->message);
	struct counter_options options = {
		.system = &kernel->system,
		.target = &target,
		.per_cpu = per_cpu,
		.keep_unsupported = true,
		.may_raise_descriptor_limit = true,
	};
	return counters_open(events, &options, err);
}

static struct counters *started(struct fake_kernel *kernel, const char *events,
				struct target_request request, bool per_cpu)
{
	struct error err;
	struct counters *counters = try_open(kernel, events, request, per_cpu, &err);
	cr_assert(counters && counters_start(counters, &err), "%s", err.message);
	return counters;
}

/* Each value as "NAME[@CPU] COUNT STATE". */
static void expect_values(struct counters *counters, const char *expected)
{
	struct counter_value values[8];
	struct error err;
	cr_assert_leq(counters_size(counters), COUNT_OF(values));
	cr_assert(counters_read(counters, values, &err), "%s", err.message);
	SCOPED(buffer) struct buffer text = { 0 };
	for (size_t i = 0; i < counters_size(counters); i++) {
		buffer_printf(&text, "%s%s", i ? ", " : "", values[i].name);
		if (values[i].cpu >= 0)
			buffer_printf(&text, "@%d", values[i].cpu);
		buffer_printf(&text, " %" PRIu64 " %s", values[i].total.count,
			      counter_state_name(values[i].total.state));
	}
	cr_expect_str_eq(buffer_text(&text), expected, "got %s", buffer_text(&text));
}

static void set_all(struct fake_kernel *kernel, struct counter_reading reading)
{
	for (size_t i = 0; i < kernel->events.count; i++)
		kernel->events.items[i]->reading = reading;
}

Test(counter, each_event_opens_on_exactly_its_cpus)
{
	static const char *const rows[][5] = {
		/* online, chosen, then where core, atom and uncore events go */
		{ "0-7", NULL, "0-3", "4-7", "0,4" },
		{ "0,2-4,7", NULL, "0,2-3", "4,7", "0,4" },
		{ "0-7", "3-5", "3", "4-5", "4" },
		{ "0-7", "0", "0", "", "0" },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
		fake_set_online(kernel, rows[i][0]);
		struct target_request request = { .all_cpus = true, .cpus = rows[i][1] };
		SCOPED(counters)
		struct counters *counters =
			started(kernel, "{cycles,instructions},imc/reads/", request, false);
		cr_expect_eq(counters_size(counters), 3);
		for (uint32_t config = 0; config < 2; config++) {
			fake_expect_cpus(kernel, FAKE_CORE, config, rows[i][2]);
			fake_expect_cpus(kernel, FAKE_ATOM, config, rows[i][3]);
		}
		fake_expect_cpus(kernel, FAKE_IMC_0, IMC_READS, rows[i][4]);
		fake_expect_cpus(kernel, FAKE_IMC_1, IMC_READS, rows[i][4]);
	}
}

Test(counter, uncore_counts_whole_packages_beside_a_thread)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	SCOPED(counters)
	struct counters *counters = started(kernel, "reads,faults", THIS_THREAD, false);
	fake_expect_cpus(kernel, FAKE_IMC_1, IMC_READS, "0,4");
	set_all(kernel, (struct counter_reading){ 5, 10, 10 });
	expect_values(counters, "reads 20 complete, faults 5 complete");
}

Test(counter, more_than_1024_cpus)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_max < 2500)
		cr_skip_test("the hard limit on descriptors is below 2500");
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0,2-1099,8191");
	SCOPED(counters) struct counters *counters = started(kernel, "faults", ALL_CPUS, false);
	fake_expect_cpus(kernel, SOFTWARE, FAULTS, "0,2-1099,8191");
	set_all(kernel, (struct counter_reading){ 1, 10, 10 });
	expect_values(counters, "faults 1100 complete");
}

Test(counter, a_thread_on_a_hybrid_machine_is_not_overcounted)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	SCOPED(counters) struct counters *counters = started(kernel, "cycles", THIS_THREAD, false);
	set_all(kernel, (struct counter_reading){ 0, 100, 0 });
	expect_values(counters, "cycles 0 not counted");
	fake_find(kernel, FAKE_CORE, CYCLES, 1)->reading = (struct counter_reading){ 300, 100, 30 };
	fake_find(kernel, FAKE_ATOM, CYCLES, 6)->reading = (struct counter_reading){ 100, 100, 20 };
	expect_values(counters, "cycles 800 multiplexed");
	fake_find(kernel, FAKE_ATOM, CYCLES, 6)->reading = (struct counter_reading){ 350, 100, 70 };
	expect_values(counters, "cycles 650 complete");
}

Test(counter, part_of_a_machine_is_never_scaled_to_the_whole)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	SCOPED(counters)
	struct counters *counters =
		started(kernel, "cpu_atom/cycles/,ref-cycles,bus-cycles", THIS_THREAD, false);
	set_all(kernel, (struct counter_reading){ 10, 100, 10 });
	expect_values(counters, "cpu_atom/cycles/ 40 unknown, ref-cycles 40 unknown, "
				"bus-cycles 0 not supported");
}

Test(counter, whole_cpus_are_scaled_one_by_one)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0,3");
	fake_add_pmu(kernel, "cpu", FAKE_CORE, NULL, NULL);
	for (int per_cpu = 0; per_cpu < 2; per_cpu++) {
		SCOPED(counters)
		struct counters *counters = started(kernel, "cycles", ALL_CPUS, per_cpu);
		fake_find(kernel, FAKE_CORE, CYCLES, 0)->reading =
			(struct counter_reading){ 10, 8, 2 };
		fake_find(kernel, FAKE_CORE, CYCLES, 3)->reading =
			(struct counter_reading){ 1, 8, 8 };
		expect_values(counters, per_cpu ? "cycles@0 40 multiplexed, cycles@3 1 complete"
						: "cycles 41 multiplexed");
	}
}

Test(counter, groups_are_matched_by_id_and_reset_together)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	SCOPED(counters)
	struct counters *counters = started(kernel, "{faults,cs}", THIS_THREAD, false);
	struct fake_event *faults = fake_find(kernel, SOFTWARE, FAULTS, -1);
	struct fake_event *switches = fake_find(kernel, SOFTWARE, SWITCHES, -1);
	cr_expect(switches->leader == faults && faults->attr.disabled && !switches->attr.disabled);
	faults->reading = (struct counter_reading){ 7, 10, 5 };
	switches->reading.value = 2;
	expect_values(counters, "faults 14 multiplexed, cs 4 multiplexed");

	struct error err;
	cr_assert(counters_reset(counters, &err));
	expect_values(counters, "faults 0 not counted, cs 0 not counted");
	faults->reading = (struct counter_reading){ 8, 20, 15 };
	switches->reading.value = 1;
	expect_values(counters, "faults 1 complete, cs 0 invalid");

	switches->id = 5;
	cr_assert(!counters_read(counters, (struct counter_value[2]){ 0 }, &err));
	cr_expect(strstr(err.message, "unknown id 5"));
}

Test(counter, a_group_that_is_too_big_fails_unless_it_is_weak)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	fake_add_pmu(kernel, "cpu", FAKE_CORE, NULL, NULL);
	kernel->counters = 2;
	struct error err;
	cr_assert(!try_open(kernel, "{r1,r2,r3}", THIS_THREAD, false, &err));
	cr_expect(strstr(err.message, "r3 in its group"));
	SCOPED(counters)
	struct counters *counters = started(kernel, "{bus-cycles,r1,r2,r3}:W", THIS_THREAD, false);
	set_all(kernel, (struct counter_reading){ 1, 2, 2 });
	expect_values(counters,
		      "bus-cycles 0 not supported, r1 1 complete, r2 1 complete, r3 1 complete");
	fake_find(kernel, FAKE_CORE, 3, -1)->evicted = true;
	expect_values(counters,
		      "bus-cycles 0 not supported, r1 1 complete, r2 1 complete, r3 1 unknown");
}

Test(counter, cpus_that_come_and_go_are_not_missed_silently)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0-1");
	SCOPED(counters) struct counters *each = started(kernel, "{faults,cs}", ALL_CPUS, true);
	set_all(kernel, (struct counter_reading){ 3, 10, 10 });
	fake_set_online(kernel, "0");
	fake_set_online(kernel, "0-1");
	expect_values(each,
		      "faults@0 3 complete, faults@1 3 unknown, cs@0 3 complete, cs@1 3 unknown");

	SCOPED(counters) struct counters *sum = started(kernel, "faults", ALL_CPUS, false);
	set_all(kernel, (struct counter_reading){ 3, 10, 10 });
	expect_values(sum, "faults 6 complete");
	fake_set_online(kernel, "0-2");
	cr_assert(counters_watch_cpus(sum, &(struct error){ 0 }));
	fake_set_online(kernel, "0-1");
	expect_values(sum, "faults 6 unknown");
}

Test(counter, start_and_stop_must_alternate)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	struct error err;
	struct counters *counters = try_open(kernel, "faults", THIS_THREAD, false, &err);
	const struct fake_event *event = fake_find(kernel, SOFTWARE, FAULTS, -1);
	cr_expect(!counters_stop(counters, &err) && err.status == STATUS_USAGE && !event->enabled);
	cr_expect(counters_start(counters, &err) && event->enabled);
	cr_expect(!counters_start(counters, &err));
	cr_expect(counters_stop(counters, &err) && !event->enabled);
	cr_expect(!counters_stop(counters, &err));
	counters_close(&counters);
	counters_close(&counters);
	cr_expect_null(counters);
}

Test(counter, threads_are_listed_once_and_may_end)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	fake_write(kernel, "proc/70/status", "Tgid:\t70");
	fake_write(kernel, "proc/71/status", "Tgid:\t70");
	fake_write(kernel, "proc/70/task/70/status", "");
	fake_write(kernel, "proc/70/task/71/status", "");
	fake_write(kernel, "proc/70/task/72/status", "");
	kernel->ended_thread = 71;
	struct target_request request = { .pids = "70,71", .tids = "70" };
	SCOPED(counters) struct counters *counters = started(kernel, "faults", request, false);
	set_all(kernel, (struct counter_reading){ 1, 2, 2 });
	expect_values(counters, "faults 2 complete");

	struct error err;
	cr_assert(
		!try_open(kernel, "faults", (struct target_request){ .tids = "71" }, false, &err));
	cr_expect(refusal_is(&err, REFUSED_NO_TASK));
}

static bool use_counters(struct fake_kernel *kernel, struct error *err)
{
	SCOPED(counters)
	struct counters *counters =
		try_open(kernel, "{cycles,faults},imc/reads/,tsc", ALL_CPUS, false, err);
	return counters && counters_start(counters, err) && counters_reset(counters, err) &&
	       counters_stop(counters, err) &&
	       counters_read(counters, (struct counter_value[4]){ 0 }, err);
}

Test(counter, each_failing_call_is_reported_and_leaks_nothing)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_hybrid();
	fake_set_online(kernel, "3-4");
	struct error err;
	cr_assert(use_counters(kernel, &err), "%s", err.message);
	kernel->failure = EIO;
	for (unsigned calls = kernel->calls, call = 1; call <= calls; call++) {
		kernel->calls = 0;
		kernel->failing_call = call;
		cr_expect(!use_counters(kernel, &err) && err.os_error == EIO, "call %u", call);
		cr_assert_eq(count_open_descriptors(), kernel->descriptors_before, "call %u", call);
	}
}

/* Not counted, since a sanitizer's mmap() may have page faults of its own. */
static volatile char *map_pages(size_t count)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	volatile char *pages = mmap(NULL, count * page, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(pages, MAP_FAILED);
	madvise((void *)pages, count * page, MADV_NOHUGEPAGE);
	return pages;
}

__attribute__((no_sanitize("address", "thread"))) static void touch_pages(volatile char *pages,
									  size_t count)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	for (size_t i = 0; i < count; i++)
		pages[i * page] = 1;
}

Test(counter, counts_a_region_of_this_thread)
{
	struct error err;
	SCOPED(counters)
	struct counters *counters =
		counters_open("{page-faults,task-clock}", &(struct counter_options){ 0 }, &err);
	if (!counters && strstr(err.message, "perf_event"))
		cr_skip_test("%s", err.message);
	cr_assert(counters, "%s", err.message);
	for (int region = 0; region < 2; region++) {
		touch_pages(map_pages(2000), 2000);
		volatile char *counted = map_pages(500);
		cr_assert(counters_start(counters, &err));
		touch_pages(counted, 500);
		cr_assert(counters_stop(counters, &err));
	}
	struct counter_value values[2];
	cr_assert(counters_read(counters, values, &err));
	cr_expect(values[0].total.count >= 1000 && values[0].total.count < 1500, "%" PRIu64,
		  values[0].total.count);
	cr_expect(values[1].total.state == COUNTER_COMPLETE && values[1].total.count > 0);
}
