#include "capture/events/pmu.h"

#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define DEVICES "%s/bus/event_source/devices"

bool pmu_read_file(const struct capture_system *system, const struct pmu *pmu, const char *folder,
		   const char *name, struct buffer *text, bool *found, struct error *err)
{
	*found = system_read_text(text, DEVICES "/%s/%s/%s", system->sys_root, pmu->name, folder,
				  name);
	if (*found || errno == ENOENT || errno == ENOTDIR || errno == EINVAL ||
	    errno == ENAMETOOLONG)
		return true;
	return FAIL_OS(err, errno, "can't read " DEVICES "/%s/%s/%s", system->sys_root, pmu->name,
		       folder, name);
}

bool pmu_list_folder(const struct capture_system *system, const struct pmu *pmu, const char *name,
		     struct folder *folder, struct error *err)
{
	return system_list_folder(folder, DEVICES "/%s/%s", system->sys_root, pmu->name, name) ||
	       errno == ENOENT ||
	       FAIL_OS(err, errno, "can't list " DEVICES "/%s/%s", system->sys_root, pmu->name,
		       name);
}

/* sysfs writes a decimal point, whatever locale the calling program has set. */
static bool parse_scale(const char *text, double *scale, struct error *err)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	if (!plain)
		return FAIL_MEMORY(err);
	char *end;
	*scale = strtod_l(text, &end, plain);
	freelocale(plain);
	return (!*end && *scale > 0) ||
	       FAIL(err, STATUS_UNSUPPORTED, "sysfs gives an event the scale '%s'", text);
}

bool pmu_read_unit(const struct capture_system *system, const struct pmu *pmu, const char *event,
		   double *scale, struct buffer *unit, struct error *err)
{
	char name[NAME_MAX + 16];
	bool found;
	*scale = 1;
	snprintf(name, sizeof name, "%s.scale", event);
	if (!pmu_read_file(system, pmu, "events", name, unit, &found, err) ||
	    (found && !parse_scale(buffer_text(unit), scale, err)))
		return false;
	snprintf(name, sizeof name, "%s.unit", event);
	return pmu_read_file(system, pmu, "events", name, unit, &found, err);
}

static bool read_cpus(struct pmu *pmu, const struct capture_system *system, struct error *err)
{
	static const struct {
		const char *file;
		enum pmu_kind kind;
	} masks[] = { { "cpus", PMU_CORE }, { "cpumask", PMU_UNCORE } };

	SCOPED(buffer) struct buffer text = { 0 };
	for (size_t i = 0; i < COUNT_OF(masks); i++) {
		bool found;
		if (!pmu_read_file(system, pmu, ".", masks[i].file, &text, &found, err))
			return false;
		if (!found)
			continue;
		pmu->kind = masks[i].kind;
		/* Arm SPE has a cpumask like an uncore PMU, but it follows tasks. */
		if (text_starts_with(pmu->name, "arm_spe"))
			pmu->kind = PMU_ORDINARY;
		/* Ignore a malformed list: some drivers write -1 while they have no CPU. */
		return cpu_set_parse(&pmu->cpus, buffer_text(&text), err) ||
		       err->status == STATUS_USAGE;
	}
	return true;
}

static bool add_pmu(struct pmu_list *pmus, const struct capture_system *system, char **name,
		    struct error *err)
{
	SCOPED(buffer) struct buffer text = { 0 };
	struct pmu pmu = { .name = *name };
	bool found;
	uint64_t type;
	if (!pmu_read_file(system, &pmu, ".", "type", &text, &found, err))
		return false;
	if (!found || !text_to_u64(buffer_text(&text), 10, &type) || type > UINT32_MAX)
		return true;
	pmu.type = (uint32_t)type;
	if (!ARRAY_PUSH(pmus, pmu))
		return FAIL_MEMORY(err);
	*name = NULL;
	return read_cpus(&pmus->items[pmus->count - 1], system, err);
}

bool pmu_list_read(struct pmu_list *pmus, const struct capture_system *system, struct error *err)
{
	pmu_list_free(pmus);
	SCOPED(folder) struct folder names = { 0 };
	if (!system_list_folder(&names, DEVICES, system->sys_root))
		return errno == ENOENT ||
		       FAIL_OS(err, errno, "can't list " DEVICES, system->sys_root);
	for (size_t i = 0; i < names.count; i++)
		if (!add_pmu(pmus, system, &names.items[i], err))
			return false;
	return true;
}

void pmu_list_free(struct pmu_list *pmus)
{
	for (size_t i = 0; i < pmus->count; i++) {
		free(pmus->items[i].name);
		cpu_set_free(&pmus->items[i].cpus);
	}
	free(pmus->items);
	*pmus = (struct pmu_list){ 0 };
}

const struct pmu *pmu_list_find(const struct pmu_list *pmus, const char *name)
{
	for (size_t i = 0; i < pmus->count; i++)
		if (!strcmp(pmus->items[i].name, name))
			return &pmus->items[i];
	return NULL;
}

bool pmu_list_is_hybrid(const struct pmu_list *pmus)
{
	size_t cores = 0;
	for (size_t i = 0; i < pmus->count; i++)
		cores += pmus->items[i].kind == PMU_CORE;
	return cores > 1;
}
