#include "capture/sampling/event_plan.h"

#include "base/text.h"
#include "capture/events/event_open.h"
#include "format/attr.h"

#include <inttypes.h>
#include <stdio.h>

/* Alone, and with nothing asked of it that a clock lacks, such as a PMU or a certain precision. */
static bool is_plain_cycles(const struct event_specs *specs, size_t index)
{
	const struct event_spec *spec = &specs->items[index];
	const char *name = spec->family_name;
	name += text_starts_with(name, "cpu-") ? strlen("cpu-") : 0;
	if (spec->attr.type != PERF_TYPE_HARDWARE ||
	    (uint32_t)spec->attr.config != PERF_COUNT_HW_CPU_CYCLES ||
	    !text_starts_with(name, "cycles"))
		return false;
	const char *rest = name + strlen("cycles");
	return (!*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "ukhP")])) &&
	       spec->leader == index && event_specs_group_size(specs, index) == 1;
}

static bool may_be_clock(const struct event_specs *specs, size_t index)
{
	const struct perf_event_attr *attr = &specs->items[index].attr;
	return is_plain_cycles(specs, index) ||
	       (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK);
}

/* Two clocks could get one name, and converters add up the events of one name. */
static bool has_rival_clock(const struct event_specs *specs, size_t index)
{
	const struct perf_event_attr *own = &specs->items[index].attr;
	for (size_t i = 0; i < specs->count; i++) {
		const struct perf_event_attr *other = &specs->items[i].attr;
		bool share_a_mode = !(own->exclude_user || other->exclude_user) ||
				    !(own->exclude_kernel || other->exclude_kernel);
		if (i != index && share_a_mode && may_be_clock(specs, i))
			return true;
	}
	return false;
}

static void allow_substitutes(struct event_specs *specs, const struct session_options *options)
{
	uint64_t highest =
		(uint64_t)system_setting(options->system, "perf_event_max_sample_rate", INT64_MAX);
	uint64_t asked = 0;
	for (size_t i = 0; i < specs->count; i++) {
		struct perf_event_attr *attr = &specs->items[i].attr;
		specs->items[i].may_use_clock |=
			is_plain_cycles(specs, i) && !has_rival_clock(specs, i);
		if (attr->freq && attr->sample_freq > highest) {
			asked = MAX(asked, attr->sample_freq);
			attr->sample_freq = highest;
		}
	}
	if (asked)
		notify(options->notifier, NOTICE_NOTE,
		       "sampling at %" PRIu64 " Hz, not %" PRIu64
		       ", as that is kernel.perf_event_max_sample_rate",
		       highest, asked);
}

static bool may_sample_switches(const struct capture_system *system)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = PERF_ATTR_SIZE_VER0,
					.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					.disabled = true };
	SCOPED(fd)
	int fd = system->open_event(system->context, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd >= 0;
}

static bool has_clock(const struct event_specs *specs)
{
	for (size_t i = 0; i < specs->count; i++)
		if (specs->items[i].attr.type == PERF_TYPE_SOFTWARE &&
		    specs->items[i].attr.config <= PERF_COUNT_SW_TASK_CLOCK)
			return true;
	return false;
}

/* It shares the first event's cgroup. */
static bool add_own_sampler(struct event_specs *specs, const struct capture_system *system,
			    const char *name, struct error *err)
{
	if (!event_specs_parse(specs, system, name, err))
		return false;
	specs->items[specs->count - 1].position = 0;
	return true;
}

static bool add_wall_samplers(struct event_plan *plan, const struct session_options *options,
			      struct error *err)
{
	const struct sampling *sampling = &options->sampling;
	struct event_specs *specs = &plan->specs;
	if (options->target.cpus)
		return FAIL(err, STATUS_USAGE,
			    "--wall can't be combined with -C: a thread on another CPU would seem "
			    "to wait");
	if (!has_clock(specs)) {
		/* A period that was given for other events is not in nanoseconds. */
		char clock[48] = "cpu-clock";
		if (specs->count && sampling->period)
			snprintf(clock, sizeof clock, "cpu-clock/freq=%d,name=cpu-clock/",
				 DEFAULT_FREQUENCY);
		if (!add_own_sampler(specs, options->system, clock, err))
			return false;
	}
	enum call_graph_mode mode = sampling->call_graph.mode;
	if (sampling->user_only || mode == CALL_GRAPH_NONE || !may_sample_switches(options->system))
		return true;
	plan->switch_sampler = specs->count;
	/* These samples are not stored, so they can't be unwound later. */
	char name[64];
	snprintf(name, sizeof name, "context-switches/period=1,call-graph=auto,stack-size=%u/",
		 sampling->call_graph.stack_size ? sampling->call_graph.stack_size
						 : DEFAULT_AUTO_STACK_SIZE);
	return add_own_sampler(specs, options->system,
			       mode == CALL_GRAPH_AUTO || mode == CALL_GRAPH_FP
				       ? "context-switches/period=1/"
				       : name,
			       err);
}

static bool add_samplers(struct event_plan *plan, const struct session_options *options,
			 const struct target *target, struct error *err)
{
	const struct capture_system *system = options->system;
	for (size_t i = 0; i < options->event_count; i++)
		if (!event_specs_parse_filtered(
			    &plan->specs, system, options->events[i],
			    i ? (struct event_filters){ 0 } : options->target.filters, err))
			return false;
	if (options->sampling.wall && !add_wall_samplers(plan, options, err))
		return false;
	if (!plan->specs.count && !event_specs_add_default(&plan->specs, system, err))
		return false;
	plan->sampler_count = plan->specs.count;

	struct sampling sampling = options->sampling;
	/* A switch is to or from a CPU, and samply stops at one that does not say which. */
	if (target->kind == TARGET_CPUS || options->target.cpus || sampling.switch_events)
		sampling.fields |= SAMPLE_CPU;
	bool identified = plan->sampler_count > 1 || target->processes.count || sampling.wall;
	if (!target_place_events(target, &plan->specs, system, err) ||
	    !sampling_configure(&sampling, &plan->specs, identified, system, err))
		return false;
	if (options->may_substitute)
		allow_substitutes(&plan->specs, options);
	return true;
}

/* They name sampled data addresses, and perf's unwinder needs them to find the stack. */
bool event_plan_needs_data_maps(const struct event_plan *plan)
{
	for (size_t i = 0; i < plan->sampler_count; i++) {
		const struct perf_event_attr *attr = &plan->specs.items[i].attr;
		if ((attr->sample_type & SAMPLE_ADDR) ||
		    ((attr->sample_type & SAMPLE_STACK_USER) && attr->exclude_callchain_user))
			return true;
	}
	return false;
}

static struct perf_event_attr *add_dummy(struct event_specs *specs, struct error *err)
{
	if (!event_specs_add_dummy(specs, err))
		return NULL;
	struct perf_event_attr *attr = &specs->items[specs->count - 1].attr;
	sampling_configure_dummy(attr, &specs->items[0].attr);
	return attr;
}

static bool add_side_band(struct event_plan *plan, struct error *err)
{
	struct perf_event_attr *attr = add_dummy(&plan->specs, err);
	if (!attr)
		return false;
	attr->mmap = attr->mmap2 = attr->build_id = true;
	attr->comm = attr->comm_exec = attr->task = attr->ksymbol = true;
	attr->mmap_data = event_plan_needs_data_maps(plan);
	return true;
}

static bool add_context_switches(struct event_plan *plan, struct error *err)
{
	struct perf_event_attr *attr = add_dummy(&plan->specs, err);
	if (attr)
		attr->context_switch = true;
	return attr;
}

/* Side-band is recorded also while sampling is paused or delayed. */
static void set_start_and_inheritance(struct event_plan *plan, const struct target_request *request,
				      enum target_kind kind)
{
	for (size_t i = 0; i < plan->specs.count; i++) {
		struct event_spec *spec = &plan->specs.items[i];
		bool follows_task = kind != TARGET_CPUS && spec->kind != PMU_UNCORE;
		bool is_side_band = i == event_plan_side_band(plan);
		bool on_exec = follows_task && kind == TARGET_COMMAND &&
			       (is_side_band || !(request->start_paused || request->delay_ns));
		spec->attr.inherit = follows_task && !request->no_inherit;
		if (spec->leader == i) {
			spec->attr.enable_on_exec = on_exec;
			spec->attr.disabled = on_exec || !is_side_band;
		}
	}
}

bool event_plan_make(struct event_plan *plan, const struct session_options *options,
		     const struct target *target, struct error *err)
{
	*plan = (struct event_plan){ 0 };
	if (!add_samplers(plan, options, target, err) || !add_side_band(plan, err) ||
	    (options->sampling.switch_events && !add_context_switches(plan, err)))
		return false;
	set_start_and_inheritance(plan, &options->target, target->kind);
	return true;
}

bool event_plan_starts_by_itself(const struct event_plan *plan, size_t spec)
{
	const struct event_spec *leader = &plan->specs.items[plan->specs.items[spec].leader];
	return leader->attr.enable_on_exec || !leader->attr.disabled;
}

bool event_plan_samples_kernel(const struct event_plan *plan)
{
	for (size_t i = 0; i < plan->sampler_count; i++)
		if (!plan->specs.items[i].attr.exclude_kernel)
			return true;
	return false;
}

/* Events open in order, so the refused one is the first that has never opened. */
static const struct event_spec *refused_event(const struct event_plan *plan)
{
	for (size_t i = 0; i < plan->sampler_count; i++)
		if (!plan->specs.items[i].opened && plan->specs.items[i].cpus.count)
			return &plan->specs.items[i];
	return NULL;
}

bool event_plan_loosen_group(struct event_plan *plan, const struct notifier *notifier)
{
	const struct event_spec *refused = refused_event(plan);
	if (!refused)
		return false;
	size_t first = refused->leader;
	struct event_spec *group = &plan->specs.items[first];
	size_t size = event_specs_group_size(&plan->specs, first);
	if (refused == group && group->reads_group && group->attr.inherit) {
		for (size_t i = 0; i < size; i++)
			group[i].attr.inherit = false;
		return true;
	}
	if (refused == group || !refused->weak_group || group->reads_group)
		return false;
	for (size_t i = 1; i < size; i++) {
		group[i].leader = first + i;
		group[i].attr.disabled = group->attr.disabled;
		group[i].attr.enable_on_exec = group->attr.enable_on_exec;
	}
	notify(notifier, NOTICE_NOTE,
	       "the group of %s does not fit, so its events are sampled apart", group->name);
	return true;
}

void event_plan_warn_of_lost_inheritance(const struct event_plan *plan,
					 const struct notifier *notifier)
{
	bool follows_children = plan->specs.items[event_plan_side_band(plan)].attr.inherit;
	for (size_t i = 0; follows_children && i < plan->sampler_count; i++) {
		const struct event_spec *spec = &plan->specs.items[i];
		if (spec->leader == i && spec->reads_group && !spec->attr.inherit)
			notify(notifier, NOTICE_WARNING,
			       "%s is not sampled in new threads and children: with :S that takes "
			       "Linux 6.12",
			       spec->name);
	}
}
