#include "capture/sampling/event_plan.h"

#include "capture/events/refusal.h"
#include "tests/support/fake_kernel.h"

#include <criterion/criterion.h>

static struct error err;

/* Plans the events and opens the first. Its name, or that of the refusal, goes to `outcome`. */
static struct perf_event_attr open_first(struct fake_kernel *kernel, const char *events,
					 struct session_options options, struct buffer *outcome)
{
	options.system = &kernel->system;
	options.notifier = &kernel->notifier;
	options.events = &events;
	options.event_count = events != NULL;
	kernel->notices.size = outcome->size = 0;
	SCOPED(target) struct target target;
	struct event_plan plan;
	cr_assert(target_resolve(&target, &options.target, &kernel->system, NULL, &err));
	cr_assert(event_plan_make(&plan, &options, &target, &err), "%s", err.message);
	SCOPED(event_specs) struct event_specs specs = plan.specs;
	struct event_opener opener = { &kernel->system, &kernel->notifier };
	SCOPED(fd)
	int fd = event_open(&opener, specs.items, (struct event_place){ 0, 0, -1 }, &err);
	buffer_append_text(outcome, fd >= 0 ? specs.items->name : err.name);
	return specs.items->attr;
}

Test(event_plan, only_a_plain_cycles_becomes_the_clock)
{
	static const char *const rows[][2] = {
		{ "cycles", "cpu-clock" },	    { "cpu-cycles", "cpu-clock" },
		{ "cycles:u", "cpu-clock:u" },	    { "cycles:Pk", "cpu-clock:k" },
		{ "cycles:P", "cpu-clock" },	    { "cycles:pp", REFUSED_NO_PMU },
		{ "{cycles,cs}", REFUSED_NO_PMU },  { "cycles/name=mine/", REFUSED_NO_PMU },
		{ "instructions", REFUSED_NO_PMU },
	};
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	SCOPED(buffer) struct buffer outcome = { 0 };
	struct session_options options = { .may_substitute = true };
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		open_first(kernel, rows[i][0], options, &outcome);
		cr_expect_str_eq(buffer_text(&outcome), rows[i][1], "%s", rows[i][0]);
		cr_expect_eq(!strstr(buffer_text(&kernel->notices), "the event is cpu-clock"),
			     !strcmp(rows[i][1], REFUSED_NO_PMU), "%s", rows[i][0]);
	}
	open_first(kernel, NULL, options, &outcome);
	cr_expect(!strcmp(buffer_text(&outcome), "cpu-clock") && !kernel->notices.size);
	open_first(kernel, "cycles", (struct session_options){ 0 }, &outcome);
	cr_expect_str_eq(buffer_text(&outcome), REFUSED_NO_PMU);

	fake_add_pmu(kernel, "cpu", FAKE_CORE, NULL, NULL);
	open_first(kernel, "cycles", options, &outcome);
	cr_expect(!strcmp(buffer_text(&outcome), "cycles") && !kernel->notices.size);
}

Test(event_plan, a_rate_above_the_limit_is_lowered_only_where_that_is_allowed)
{
	SCOPED(fake_kernel) struct fake_kernel *kernel = fake_kernel_new("0");
	SCOPED(buffer) struct buffer outcome = { 0 };
	struct session_options options = { .may_substitute = true, .sampling.frequency = 50000 };
	cr_expect_eq(open_first(kernel, "cpu-clock", options, &outcome).sample_freq, 50000);
	cr_expect_eq(kernel->notices.size, 0);
	cr_expect_eq(open_first(kernel, "cs/period=70000/", options, &outcome).sample_period,
		     70000);
	cr_expect_eq(open_first(kernel, "cs/freq=70000/", options, &outcome).sample_freq, 50000);
	cr_expect(strstr(buffer_text(&kernel->notices), "50000 Hz, not 70000"));

	options.sampling.frequency = 50001;
	cr_expect_eq(open_first(kernel, "cpu-clock", options, &outcome).sample_freq, 50000);
	cr_expect_str_eq(buffer_text(&outcome), "cpu-clock");
	options.may_substitute = false;
	open_first(kernel, "cpu-clock", options, &outcome);
	cr_expect_str_eq(buffer_text(&outcome), REFUSED_SAMPLE_RATE);
}
