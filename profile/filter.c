#include "profile/filter.h"

#include "format/record.h"

bool filter_is_set(const struct sample_filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->cpus.count ||
	       filter->comms.count || filter->from.given || filter->to.given || filter->event ||
	       day_range_is_set(&filter->days);
}

static bool ranges_keep(const id_ranges *ranges, int32_t id)
{
	for (size_t i = 0; i < ranges->count; i++)
		if (id >= ranges->items[i].first && id <= ranges->items[i].last)
			return true;
	return !ranges->count;
}

/* A name can be given as a folded line shows it, with underscores for spaces. */
static bool comm_matches(const char *comm, const char *wanted)
{
	for (; *comm; comm++, wanted++)
		if (*comm != *wanted && !(*comm == ' ' && *wanted == '_'))
			return false;
	return !*wanted;
}

static bool comms_keep(const struct sample_filter *filter, const char *comm)
{
	for (size_t i = 0; i < filter->comms.count; i++)
		if (comm_matches(comm, filter->comms.items[i]))
			return true;
	return !filter->comms.count;
}

bool filter_keeps(const struct sample_filter *filter, const char *comm, const struct sample *sample,
		  uint64_t first_time)
{
	if (!is_possible_time(sample->time) && (filter->from.given || filter->to.given))
		return false;
	return ranges_keep(&filter->pids, sample->pid) && ranges_keep(&filter->tids, sample->tid) &&
	       ranges_keep(&filter->cpus, sample->cpu) && comms_keep(filter, comm) &&
	       (!filter->from.given || sample->time >= time_bound_ns(filter->from, first_time)) &&
	       (!filter->to.given || sample->time <= time_bound_ns(filter->to, first_time));
}

bool filter_applies_to(const struct sample_filter *filter, const struct event *event,
		       struct error *err)
{
	const struct {
		bool asked;
		enum sample_field field;
		const char *name, *remedy;
	} needs[] = {
		{ filter->cpus.count, SAMPLE_CPU, "CPU", "record with --sample-cpu" },
		{ filter->from.given || filter->to.given, SAMPLE_TIME, "time", "record with -T" },
		{ filter->pids.count || filter->tids.count || filter->comms.count, SAMPLE_TID,
		  "thread", "leave the filter out" },
	};
	for (size_t i = 0; i < COUNT_OF(needs); i++) {
		if (needs[i].asked && !(event->attr.sample_type & needs[i].field)) {
			error_set(err, STATUS_USAGE, NO_OFFSET,
				  "can't filter by %s: the samples of %s don't hold it",
				  needs[i].name, event->name);
			error_hint(err, "%s", needs[i].remedy);
			return false;
		}
	}
	return true;
}
