/*
 * cpu_set: CPU ids, ascending and distinct. Ids have gaps, so they are never array indexes.
 * A zeroed set is empty. Functions that fill a set replace what it held, and may be given one of
 * their inputs to fill.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "capture/system.h"

enum {
	MAX_CPU_ID = (1 << 20) - 1,
};

struct cpu_set {
	int *items;
	size_t count, capacity;
};

void cpu_set_free(struct cpu_set *set);

/* For SCOPED(cpu_set). */
static inline void drop_cpu_set(struct cpu_set *set)
{
	cpu_set_free(set);
}

/* A list such as "0-3,8". "" is the empty set. */
MUST_CHECK bool cpu_set_parse(struct cpu_set *set, const char *list, struct error *err);

/* `state` is "online", "present" or "possible". */
MUST_CHECK bool cpu_set_read(struct cpu_set *set, const struct capture_system *system,
			     const char *state, struct error *err);

bool cpu_set_has(const struct cpu_set *set, int cpu);
bool cpu_set_equal(const struct cpu_set *a, const struct cpu_set *b);

void cpu_set_remove(struct cpu_set *set, int cpu);

/* These are false when memory runs out. */
MUST_CHECK bool cpu_set_add(struct cpu_set *set, int cpu);
MUST_CHECK bool cpu_set_copy(struct cpu_set *set, const struct cpu_set *from);
MUST_CHECK bool cpu_set_intersect(struct cpu_set *set, const struct cpu_set *a,
				  const struct cpu_set *b);

/* Appends the form that cpu_set_parse() reads. */
void cpu_set_format(const struct cpu_set *set, struct buffer *out);
