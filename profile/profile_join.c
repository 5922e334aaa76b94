#include "profile/profile_join.h"

#include "profile/quality.h"
#include "profile/summary_lane.h"

void profile_join_free(struct profile_join *join)
{
	summary_builder_free(&join->builder);
	renumbering_free(&join->latest);
}

/* An unfinished file has lost the names of its events. */
static bool rename_events(const struct profile *whole, struct profile *part)
{
	for (size_t slot = 0; slot < MIN(whole->tallies.count, part->tallies.count); slot++) {
		const struct event_tally *known = &whole->tallies.items[slot];
		const struct event_tally *own = &part->tallies.items[slot];
		if (known->samples && own->samples &&
		    !(part->summary.events.items[own->in_summary].name =
			      intern_keep(&part->summary.text,
					  whole->summary.events.items[known->in_summary].name)))
			return false;
	}
	return true;
}

static bool add_tallies(struct profile *whole, const struct profile *part, struct error *err)
{
	for (uint32_t slot = 0; slot < part->tallies.count; slot++) {
		const struct event_tally *own = &part->tallies.items[slot];
		struct event_tally *total = event_tallies_at(&whole->tallies, slot);
		if (!total)
			return FAIL_MEMORY(err);
		event_tally_add_counts(total, own);
		if (own->samples)
			total->in_summary = summary_find_event(
				&whole->summary, part->summary.events.items[own->in_summary].name);
		else if (!total->samples)
			total->in_summary = NO_INDEX;
		if (!cut_tally_keep(&total->cuts, &own->cuts, &whole->summary.text, err))
			return false;
	}
	return true;
}

static bool keep_text(struct intern *texts, const char **text)
{
	return !*text || (*text = intern_keep(texts, *text));
}

static uint32_t keep_trouble(struct profile *whole, struct module *module)
{
	struct module_trouble trouble = module_trouble_of(module);
	struct intern *texts = &whole->summary.text;
	if (!keep_text(texts, &trouble.path) || !keep_text(texts, &trouble.problem.text) ||
	    !keep_text(texts, &trouble.problem.remedy))
		return NO_INDEX;
	trouble.problem.file = NULL;
	return ARRAY_PUSH(&whole->troubles, trouble) ? (uint32_t)whole->troubles.count - 1
						     : NO_INDEX;
}

/* A location has the trouble of the first file in which it had any. */
static bool add_troubles(struct profile_join *join, const struct profile *part)
{
	struct profile *whole = join->profile;
	while (whole->trouble_numbers.count < whole->summary.locations.count)
		if (!ARRAY_PUSH(&whole->trouble_numbers, NO_INDEX))
			return false;
	struct map kept = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < part->origins.count; i++) {
		struct module *module = part->origins.items[i];
		uint32_t *number = &whole->trouble_numbers.items[join->latest.locations.items[i]];
		if (!module || *number != NO_INDEX ||
		    (*number = map_get(&kept, (uintptr_t)module)) != NO_INDEX ||
		    !module_problem(module).text)
			continue;
		*number = keep_trouble(whole, module);
		ok = *number != NO_INDEX && map_put(&kept, (uintptr_t)module, *number);
	}
	map_free(&kept);
	return ok;
}

bool profile_join_add(struct profile_join *join, struct profile *part, struct error *err)
{
	struct profile *whole = join->profile;
	join->builder.summary = &whole->summary;
	return (rename_events(whole, part) || FAIL_MEMORY(err)) &&
	       summary_merge(&join->builder, &part->summary, &join->latest, err) &&
	       add_tallies(whole, part, err) &&
	       ((add_troubles(join, part) && census_merge(&whole->census, &part->census)) ||
		FAIL_MEMORY(err));
}

/* The first file may lack samples of the first event. */
static bool order_events(struct profile *profile, bool keeps_first)
{
	struct summary *summary = &profile->summary;
	size_t count = summary->events.count;
	uint32_t *numbers = malloc((count + 1) * sizeof *numbers), next = 0;
	struct summary_event *ordered = calloc(count + 1, sizeof *ordered);
	if (!numbers || !ordered) {
		free(numbers);
		free(ordered);
		return false;
	}
	for (size_t i = 0; i < count; i++)
		numbers[i] = keeps_first && !i ? next++ : NO_INDEX;
	for (size_t slot = 0; slot < profile->tallies.count; slot++) {
		uint32_t *event = &profile->tallies.items[slot].in_summary;
		if (*event >= count)
			continue;
		numbers[*event] = numbers[*event] == NO_INDEX ? next++ : numbers[*event];
		*event = numbers[*event];
	}
	for (size_t i = 0; i < count; i++) {
		numbers[i] = numbers[i] == NO_INDEX ? next++ : numbers[i];
		ordered[numbers[i]] = summary->events.items[i];
	}
	for (size_t i = 0; count && i < summary->rows.count; i++)
		summary->rows.items[i].event =
			numbers[summary->rows.items[i].event] % SUMMARY_MOST_EVENTS;
	free(numbers);
	free(summary->events.items);
	summary->events.items = ordered;
	summary->events.capacity = count;
	return true;
}

bool profile_join_finish(struct profile_join *join, bool keeps_first, struct error *err)
{
	return summary_builder_finish(&join->builder, err) &&
	       (order_events(join->profile, keeps_first) || FAIL_MEMORY(err));
}
