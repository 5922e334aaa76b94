/* pmu: the event sources that sysfs describes: their types, CPUs, terms and named events. */
#pragma once

#include "capture/cpu_set.h"

enum pmu_kind {
	PMU_ORDINARY, /* works on any CPU */
	PMU_CORE,     /* has `cpus`: serves one kind of core */
	PMU_UNCORE,   /* has `cpumask`: counts for a whole package, and never for a task */
};

struct pmu {
	char *name;
	uint32_t type;
	enum pmu_kind kind;
	struct cpu_set cpus; /* unless ordinary */
};

/* Sorted by name. Zeroed is empty. */
struct pmu_list {
	struct pmu *items;
	size_t count, capacity;
};

/* A machine without the sysfs folder has no PMUs, which is no error. */
MUST_CHECK bool pmu_list_read(struct pmu_list *pmus, const struct capture_system *system,
			      struct error *err);
void pmu_list_free(struct pmu_list *pmus);

static inline void drop_pmu_list(struct pmu_list *pmus)
{
	pmu_list_free(pmus);
}

const struct pmu *pmu_list_find(const struct pmu_list *pmus, const char *name);

/* Whether there are several core PMUs. */
bool pmu_list_is_hybrid(const struct pmu_list *pmus);

/* Reads FOLDER/NAME of a PMU, such as format/umask. Its absence is no error. */
MUST_CHECK bool pmu_read_file(const struct capture_system *system, const struct pmu *pmu,
			      const char *folder, const char *name, struct buffer *text,
			      bool *found, struct error *err);

/* Lists its "format" or "events" folder, which may be absent. */
MUST_CHECK bool pmu_list_folder(const struct capture_system *system, const struct pmu *pmu,
				const char *name, struct folder *folder, struct error *err);

/* What a named event's count is multiplied by, and the unit of that; 1 and "" by default. */
MUST_CHECK bool pmu_read_unit(const struct capture_system *system, const struct pmu *pmu,
			      const char *event, double *scale, struct buffer *unit,
			      struct error *err);
