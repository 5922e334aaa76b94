#include "capture/events/event_spec.h"

#include "capture/events/refusal.h"

#include <stdlib.h>

enum {
	PORTABLE_ATTR_SIZE = 128,
};

void event_specs_truncate(struct event_specs *specs, size_t count)
{
	while (specs->count > count) {
		struct event_spec *spec = &specs->items[--specs->count];
		free(spec->name);
		free(spec->family_name);
		free(spec->pmu);
		free(spec->unit);
		free(spec->filter);
		free(spec->call_graph);
		cpu_set_free(&spec->cpus);
	}
}

void event_specs_free(struct event_specs *specs)
{
	event_specs_truncate(specs, 0);
	free(specs->items);
	*specs = (struct event_specs){ 0 };
}

struct event_spec *event_specs_add(struct event_specs *specs, uint32_t type, uint64_t config)
{
	size_t index = specs->count;
	struct event_spec spec = {
		.attr = { .type = type,
			  .size = MIN(sizeof spec.attr, PORTABLE_ATTR_SIZE),
			  .config = config,
			  .exclude_guest = 1 },
		.leader = index,
		.family = index,
		.scale = 1,
	};
	return ARRAY_PUSH(specs, spec) ? &specs->items[index] : NULL;
}

struct event_spec *event_specs_add_copy(struct event_specs *specs, const struct event_spec *from)
{
	if (!ARRAY_PUSH(specs, *from))
		return NULL;
	struct event_spec *spec = &specs->items[specs->count - 1];
	spec->cpus = (struct cpu_set){ 0 };
	bool ok = cpu_set_copy(&spec->cpus, &from->cpus);
	char **texts[] = { &spec->name, &spec->family_name, &spec->pmu,
			   &spec->unit, &spec->filter,	    &spec->call_graph };
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		if (*texts[i]) {
			*texts[i] = strdup(*texts[i]);
			ok &= *texts[i] != NULL;
		}
	}
	if (!ok)
		event_specs_truncate(specs, specs->count - 1);
	return ok ? spec : NULL;
}

size_t event_specs_group_size(const struct event_specs *specs, size_t leader)
{
	size_t end = leader + 1;
	while (end < specs->count && specs->items[end].leader == leader)
		end++;
	return end - leader;
}

static bool place_group(struct event_spec *group, size_t size, const struct pmu_list *pmus,
			const struct cpu_set *wanted)
{
	struct cpu_set *cpus = &group[0].cpus;
	if (!cpu_set_copy(cpus, wanted))
		return false;
	for (size_t i = 0; i < size; i++) {
		if (group[i].kind == PMU_ORDINARY)
			continue;
		const struct pmu *pmu = pmu_list_find(pmus, group[i].pmu);
		if (!pmu)
			cpu_set_free(cpus);
		else if (!cpu_set_intersect(cpus, cpus, &pmu->cpus))
			return false;
	}
	for (size_t i = 1; i < size; i++)
		if (!cpu_set_copy(&group[i].cpus, cpus))
			return false;
	return true;
}

static bool family_has_cpu(const struct event_specs *specs, size_t family)
{
	for (size_t i = 0; i < specs->count; i++)
		if (specs->items[i].family == family && specs->items[i].cpus.count)
			return true;
	return false;
}

static bool refuse_placing(const struct event_spec *spec, const struct pmu_list *pmus,
			   const struct cpu_set *wanted, struct error *err)
{
	SCOPED(buffer) struct buffer text = { 0 };
	cpu_set_format(wanted, &text);
	error_set(err, STATUS_USAGE, NO_OFFSET, "%s can't be measured on CPUs %s",
		  spec->family_name, buffer_text(&text));
	err->name = REFUSED_NO_CPU;
	const struct pmu *pmu = spec->pmu ? pmu_list_find(pmus, spec->pmu) : NULL;
	if (pmu && pmu->cpus.count) {
		text.size = 0;
		cpu_set_format(&pmu->cpus, &text);
		error_hint(err, "%s serves CPUs %s: choose one of them with -C", pmu->name,
			   buffer_text(&text));
	}
	return false;
}

bool event_specs_place(struct event_specs *specs, const struct capture_system *system,
		       const struct cpu_set *wanted, struct error *err)
{
	SCOPED(pmu_list) struct pmu_list pmus = { 0 };
	bool any_bound = false;
	for (size_t i = 0; i < specs->count; i++)
		any_bound |= specs->items[i].kind != PMU_ORDINARY;
	if (any_bound && !pmu_list_read(&pmus, system, err))
		return false;

	for (size_t leader = 0, size; leader < specs->count; leader += size) {
		size = event_specs_group_size(specs, leader);
		if (!place_group(&specs->items[leader], size, &pmus, wanted))
			return FAIL_MEMORY(err);
	}
	for (size_t i = 0; i < specs->count; i++) {
		const struct event_spec *spec = &specs->items[i];
		if (!spec->cpus.count && !family_has_cpu(specs, spec->family))
			return refuse_placing(spec, &pmus, wanted, err);
	}
	return true;
}
