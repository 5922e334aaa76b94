#include "capture/sampling/sampling.h"

#include "base/text.h"
#include "capture/sampling/ring.h"
#include "format/attr.h"

#include <time.h>

/* The general registers, as the kernel numbers them. */
#if defined(__x86_64__)
#define USER_REGISTERS UINT64_C(0xff0fff) /* it refuses ds, es, fs and gs */
#elif defined(__i386__)
#define USER_REGISTERS UINT64_C(0xfff) /* so does a 64-bit kernel under a 32-bit program */
#elif defined(__arm__)
#define USER_REGISTERS (BIT(16) - 1)
#elif defined(__aarch64__)
#define USER_REGISTERS (BIT(33) - 1)
#elif defined(__s390x__)
#define USER_REGISTERS (BIT(34) - 1)
#elif defined(__powerpc64__)
#define USER_REGISTERS (BIT(43) - 1)
#elif defined(__riscv) || defined(__loongarch__)
#define USER_REGISTERS (BIT(32) - 1)
#else
#define USER_REGISTERS 0
#endif

enum {
	TRAILER_FIELDS = SAMPLE_TID | SAMPLE_TIME | SAMPLE_CPU | SAMPLE_IDENTIFIER,
	STACK_FIELDS = SAMPLE_REGS_USER | SAMPLE_STACK_USER,

	SMALL_RING = 512 << 10,
	BURSTY_RING = 2 << 20, /* a fixed period sets no bound on the rate */
	LARGEST_RING = 16 << 20,
	ALL_RINGS = 256 << 20,
	RING_LAPS_A_SECOND = 8,
	STACKS_IN_A_RING = 16,
};

static bool copies_stack(enum call_graph_mode mode)
{
	return mode == CALL_GRAPH_DWARF || mode == CALL_GRAPH_AUTO;
}

bool call_graph_parse(struct call_graph *call_graph, const char *text, struct error *err)
{
	static const struct {
		const char *name;
		enum call_graph_mode mode;
	} modes[] = {
		{ "auto", CALL_GRAPH_AUTO },   { "fp", CALL_GRAPH_FP },
		{ "dwarf", CALL_GRAPH_DWARF }, { "lbr", CALL_GRAPH_LBR },
		{ "none", CALL_GRAPH_NONE },   { "no", CALL_GRAPH_NONE },
	};
	size_t length = strcspn(text, ",");
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		if (strlen(modes[i].name) != length || !text_starts_with(text, modes[i].name))
			continue;
		uint64_t size = 0;
		if (text[length] && !copies_stack(modes[i].mode))
			return FAIL(err, STATUS_USAGE, "the call graph '%s' takes no size",
				    modes[i].name);
		if (text[length] &&
		    (!text_to_u64(text + length + 1, 0, &size) || !size || size > MAX_STACK_SIZE))
			return FAIL(err, STATUS_USAGE,
				    "the stack size is a number of bytes from 1 to %d, not '%s'",
				    MAX_STACK_SIZE, text + length + 1);
		*call_graph = (struct call_graph){ modes[i].mode, (uint32_t)align_up(size, 8) };
		return true;
	}
	return FAIL(err, STATUS_USAGE,
		    "unknown call graph '%s'; choose auto[,SIZE], fp, dwarf[,SIZE], lbr or none",
		    text);
}

static bool call_graph_of(const struct sampling *sampling, const struct event_spec *spec,
			  struct call_graph *call_graph, struct error *err)
{
	*call_graph = sampling->call_graph;
	if (spec->call_graph && !call_graph_parse(call_graph, spec->call_graph, err))
		return false;
	/* The modes differ only in how they get user frames, so no copy of the stack is needed. */
	if (sampling->kernel_chains_only && call_graph->mode != CALL_GRAPH_NONE)
		*call_graph = (struct call_graph){ CALL_GRAPH_FP };
	return true;
}

static bool set_call_graph(const struct sampling *sampling, struct event_spec *spec,
			   const struct capture_system *system, struct error *err)
{
	struct perf_event_attr *attr = &spec->attr;
	struct call_graph call_graph;
	if (!call_graph_of(sampling, spec, &call_graph, err))
		return false;
	if (call_graph.mode == CALL_GRAPH_NONE)
		return true;
	attr->sample_type |= SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel || sampling->user_chains_only;
	attr->exclude_callchain_user = sampling->kernel_chains_only ||
				       call_graph.mode == CALL_GRAPH_DWARF ||
				       call_graph.mode == CALL_GRAPH_LBR;

	/* Store the kernel's default depth, so that a reader can tell which chains were cut. */
	int64_t depth = system_setting(system, "perf_event_max_stack", 0);
	if (!attr->sample_max_stack && depth < UINT16_MAX)
		attr->sample_max_stack = (uint16_t)depth;

	if (call_graph.mode == CALL_GRAPH_LBR) {
		attr->sample_type |= SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_NO_FLAGS;
	} else if (copies_stack(call_graph.mode)) {
		if (!USER_REGISTERS)
			return FAIL(err, STATUS_UNSUPPORTED,
				    "can't copy stacks on this architecture; use --call-graph fp");
		attr->sample_type |= STACK_FIELDS;
		attr->sample_regs_user = USER_REGISTERS;
		attr->sample_stack_user = call_graph.stack_size ? call_graph.stack_size
					  : call_graph.mode == CALL_GRAPH_AUTO
						  ? DEFAULT_AUTO_STACK_SIZE
						  : DEFAULT_DWARF_STACK_SIZE;
	}
	return true;
}

static void set_rate(struct perf_event_attr *attr, const struct sampling *sampling,
		     const struct capture_system *system)
{
	bool is_discrete = attr->type == EVENT_TRACEPOINT || attr->type == EVENT_BREAKPOINT;
	attr->freq = !sampling->period && (sampling->frequency || !is_discrete);
	if (!attr->freq) {
		attr->sample_period = MAX(sampling->period, 1);
		return;
	}
	/* The kernel lowers its limit by itself when sampling is slow. */
	uint64_t highest =
		(uint64_t)system_setting(system, "perf_event_max_sample_rate", DEFAULT_FREQUENCY);
	if (sampling->frequency == HIGHEST_FREQUENCY)
		attr->sample_freq = highest;
	else if (sampling->frequency)
		attr->sample_freq = sampling->frequency;
	else
		attr->sample_freq = MIN(DEFAULT_FREQUENCY, highest);
}

static void set_modes(struct event_spec *spec, const struct sampling *sampling)
{
	if (sampling->user_only || sampling->kernel_only) {
		spec->attr.exclude_user = sampling->kernel_only;
		spec->attr.exclude_kernel = sampling->user_only;
		spec->attr.exclude_hv = true;
		spec->modes_given = true;
	}
}

static bool configure_event(const struct sampling *sampling, struct event_spec *spec,
			    const struct capture_system *system, struct error *err)
{
	struct perf_event_attr *attr = &spec->attr;
	set_modes(spec, sampling);
	if (!spec->has_rate)
		set_rate(attr, sampling, system);

	attr->sample_type |= SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | sampling->fields;
	if (attr->freq)
		attr->sample_type |= SAMPLE_PERIOD;
	if (attr->type == EVENT_TRACEPOINT)
		attr->sample_type |= SAMPLE_RAW | SAMPLE_CPU;
	/* PERF_SAMPLE_PERIOD makes a tracepoint sample every hit, whatever its period. */
	if (attr->type == EVENT_TRACEPOINT && attr->sample_period == 1)
		attr->sample_type |= SAMPLE_PERIOD;
	attr->read_format = READ_ID | READ_LOST;
	attr->sample_id_all = true;
	attr->use_clockid = true;
	attr->clockid = sampling->has_clock ? sampling->clock : CLOCK_MONOTONIC;
	return set_call_graph(sampling, spec, system, err);
}

/* With :S only the leader samples, and each sample holds the counts of the whole group. */
static void configure_group_reads(struct event_specs *specs)
{
	for (size_t i = 0; i < specs->count; i++) {
		struct event_spec *spec = &specs->items[i];
		if (!specs->items[spec->leader].reads_group)
			continue;
		spec->attr.sample_type |= SAMPLE_READ;
		if (event_specs_group_size(specs, spec->leader) > 1)
			spec->attr.read_format |= READ_GROUP;
		if (spec->leader != i) {
			spec->attr.freq = false;
			spec->attr.sample_period = 0;
		}
	}
}

bool sampling_configure(const struct sampling *sampling, struct event_specs *specs, bool identified,
			const struct capture_system *system, struct error *err)
{
	if (sampling->user_chains_only && sampling->kernel_chains_only)
		return FAIL(err, STATUS_USAGE,
			    "--user-callchains and --kernel-callchains leave no frame; choose one, "
			    "or neither for whole stacks");
	uint64_t trailer = identified ? SAMPLE_IDENTIFIER : 0;
	for (size_t i = 0; i < specs->count; i++) {
		struct event_spec *spec = &specs->items[i];
		if (spec->tool != TOOL_NONE)
			return FAIL(err, STATUS_USAGE, "%s can be counted but not sampled",
				    spec->name);
		if (!configure_event(sampling, spec, system, err))
			return false;
		trailer |= spec->attr.sample_type & TRAILER_FIELDS;
	}
	/* perf refuses a file whose events differ in their sample_id trailers. */
	for (size_t i = 0; i < specs->count; i++)
		specs->items[i].attr.sample_type |= trailer;
	configure_group_reads(specs);
	return true;
}

void sampling_configure_dummy(struct perf_event_attr *attr, const struct perf_event_attr *sampler)
{
	attr->sample_type = sampler->sample_type & TRAILER_FIELDS;
	attr->read_format = READ_LOST;
	attr->sample_period = 1;
	attr->sample_id_all = true;
	attr->use_clockid = sampler->use_clockid;
	attr->clockid = sampler->clockid;
}

static bool is_dummy(const struct perf_event_attr *attr)
{
	return attr->type == EVENT_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

/* What the events need of one CPU's ring, if memory is no object. */
static uint64_t needed_ring_size(const struct event_specs *specs, unsigned laps_a_second)
{
	uint64_t for_bursts = 0, bytes_a_second = 0;
	for (size_t i = 0; i < specs->count; i++) {
		const struct perf_event_attr *attr = &specs->items[i].attr;
		if (is_dummy(attr))
			continue;
		if (i && specs->items[i].family == specs->items[i - 1].family)
			continue; /* the copies of an event are on different CPUs */
		if (!attr->freq)
			for_bursts = MAX(for_bursts,
					 attr->sample_stack_user ? LARGEST_RING : BURSTY_RING);
		uint64_t rate = attr->freq ? MIN(attr->sample_freq, UINT32_MAX) : DEFAULT_FREQUENCY;
		bytes_a_second += rate * MAX(attr->sample_stack_user, 256);
	}
	return MAX(for_bursts, bytes_a_second / laps_a_second);
}

bool sampling_ring_is_ample(const struct event_specs *specs, size_t ring_size)
{
	for (size_t i = 0; i < specs->count; i++)
		if (!is_dummy(&specs->items[i].attr) && !specs->items[i].attr.freq)
			return false;
	return ring_size >= needed_ring_size(specs, RING_LAPS_A_SECOND);
}

size_t sampling_wanted_ring_size(const struct event_specs *specs, size_t ring_count, bool stays_on)
{
	uint64_t wanted = needed_ring_size(specs, stays_on ? 1 : RING_LAPS_A_SECOND);
	size_t size = MAX(SMALL_RING, ring_page_size());
	while (size < MIN(wanted, LARGEST_RING) && 2 * size * ring_count <= ALL_RINGS)
		size *= 2;
	return size;
}

bool sampling_fit_stack(const struct sampling *sampling, struct event_spec *spec, size_t ring_size,
			struct error *err)
{
	struct call_graph call_graph;
	if (!call_graph_of(sampling, spec, &call_graph, err))
		return false;
	if (call_graph.mode == CALL_GRAPH_AUTO && !call_graph.stack_size) {
		size_t least = MIN(DEFAULT_DWARF_STACK_SIZE, ring_size / 4);
		spec->attr.sample_stack_user = (uint32_t)MIN(
			DEFAULT_AUTO_STACK_SIZE, MAX(ring_size / STACKS_IN_A_RING, least));
	}
	if (spec->attr.sample_stack_user < ring_size)
		return true;
	error_set(err, STATUS_USAGE, NO_OFFSET,
		  "a ring of %zu bytes can't hold a sample with %u bytes of stack", ring_size,
		  spec->attr.sample_stack_user);
	error_hint(err, "raise -m, or copy less of the stack, as in --call-graph dwarf,%zu",
		   ring_size / 4);
	return false;
}
