#include "capture/cpu_set.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

void cpu_set_free(struct cpu_set *set)
{
	free(set->items);
	*set = (struct cpu_set){ 0 };
}

static bool replace(struct cpu_set *set, struct cpu_set *with)
{
	cpu_set_free(set);
	*set = *with;
	*with = (struct cpu_set){ 0 };
	return true;
}

/* The position of the first id that is not below `cpu`. */
static size_t position_of(const struct cpu_set *set, int cpu)
{
	size_t low = 0, high = set->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (set->items[middle] < cpu)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool cpu_set_has(const struct cpu_set *set, int cpu)
{
	size_t at = position_of(set, cpu);
	return at < set->count && set->items[at] == cpu;
}

bool cpu_set_add(struct cpu_set *set, int cpu)
{
	if (cpu_set_has(set, cpu))
		return true;
	size_t at = position_of(set, cpu);
	if (!ARRAY_RESERVE(set, set->count + 1))
		return false;
	memmove(set->items + at + 1, set->items + at, (set->count++ - at) * sizeof *set->items);
	set->items[at] = cpu;
	return true;
}

void cpu_set_remove(struct cpu_set *set, int cpu)
{
	if (!cpu_set_has(set, cpu))
		return;
	size_t at = position_of(set, cpu);
	memmove(set->items + at, set->items + at + 1, (--set->count - at) * sizeof *set->items);
}

static bool parse_id(const char **text, int *id)
{
	if (!isdigit((unsigned char)**text))
		return false;
	char *end;
	unsigned long value = strtoul(*text, &end, 10);
	*text = end;
	*id = (int)value;
	return value <= MAX_CPU_ID;
}

static bool parse_range(const char **text, int *first, int *last)
{
	if (!parse_id(text, first))
		return false;
	*last = *first;
	if (**text == '-' && (++*text, !parse_id(text, last) || *last < *first))
		return false;
	return !**text || (*(*text)++ == ',' && **text);
}

bool cpu_set_parse(struct cpu_set *set, const char *list, struct error *err)
{
	SCOPED(cpu_set) struct cpu_set parsed = { 0 };
	for (const char *rest = list; *rest;) {
		int first, last;
		if (!parse_range(&rest, &first, &last)) {
			error_set(err, STATUS_USAGE, NO_OFFSET, "'%s' is not a list of CPUs", list);
			error_hint(err, "write ids up to %d and rising ranges, such as 0,2-3",
				   MAX_CPU_ID);
			return false;
		}
		for (int cpu = first; cpu <= last; cpu++)
			if (!cpu_set_add(&parsed, cpu))
				return FAIL_MEMORY(err);
	}
	return replace(set, &parsed);
}

bool cpu_set_read(struct cpu_set *set, const struct capture_system *system, const char *state,
		  struct error *err)
{
	SCOPED(buffer) struct buffer text = { 0 };
	if (system_read_text(&text, "%s/devices/system/cpu/%s", system->sys_root, state))
		return cpu_set_parse(set, buffer_text(&text), err);
	error_set_os(err, errno, "can't read %s/devices/system/cpu/%s", system->sys_root, state);
	if (err->os_error == ENOENT)
		error_hint(err, "mount sysfs on %s", system->sys_root);
	return false;
}

bool cpu_set_equal(const struct cpu_set *a, const struct cpu_set *b)
{
	return a->count == b->count &&
	       (!a->count || !memcmp(a->items, b->items, a->count * sizeof *a->items));
}

bool cpu_set_intersect(struct cpu_set *set, const struct cpu_set *a, const struct cpu_set *b)
{
	SCOPED(cpu_set) struct cpu_set both = { 0 };
	for (size_t i = 0; i < a->count; i++)
		if (cpu_set_has(b, a->items[i]) && !ARRAY_PUSH(&both, a->items[i]))
			return false;
	return replace(set, &both);
}

bool cpu_set_copy(struct cpu_set *set, const struct cpu_set *from)
{
	return cpu_set_intersect(set, from, from);
}

void cpu_set_format(const struct cpu_set *set, struct buffer *out)
{
	for (size_t first = 0, last = 0; first < set->count; first = ++last) {
		while (last + 1 < set->count && set->items[last + 1] == set->items[last] + 1)
			last++;
		buffer_printf(out, "%s%d", first ? "," : "", set->items[first]);
		if (last > first)
			buffer_printf(out, "-%d", set->items[last]);
	}
}
