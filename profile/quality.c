#include "profile/quality.h"

#include "base/scoped.h"
#include "profile/waiters.h"

#include <stdlib.h>

enum flaw {
	FLAW_CUT = 1,
	FLAW_UNNAMED = 2,
	FLAW_UNMAPPED = 4,
	FLAW_NO_STACK = 8,
	FLAW_UNKNOWN_STATE = 16,
};

struct location_flaws {
	unsigned flaws;
	uint32_t trouble; /* an index in the quality's modules, or NO_INDEX */
	bool only_waits;
};

/* The troubled modules of a list of callers, each once. */
struct callers_flaws {
	uint32_t first_trouble; /* in `listed` */
	uint16_t trouble_count;
	uint8_t flaws;
};

struct assessment {
	struct quality *quality;
	const struct summary *summary;
	bool has_waits;
	bool counts_samples; /* in place of weights */
	struct intern troubles;
	struct module *last_module; /* asking for its problem takes a lock */
	struct module_trouble last_trouble;
	ARRAY(struct location_flaws) locations;
	ARRAY(struct callers_flaws) callers;
	ARRAY(uint32_t) listed;
	uint32_t *last_listed_in; /* for each trouble: a list of callers, plus one */
};

void drop_quality(struct quality *quality)
{
	free(quality->modules.items);
}

static uint32_t add_trouble(struct assessment *assessment, const char *path, struct notice problem)
{
	struct quality *quality = assessment->quality;
	uint64_t key[] = { hash_bytes(path, strlen(path), 0),
			   hash_bytes(problem.text, strlen(problem.text), 0) };
	uint32_t trouble = intern_add(&assessment->troubles, key, sizeof key);
	if (trouble == quality->modules.count &&
	    !ARRAY_PUSH(&quality->modules, (struct troubled_module){ path, problem, 0 }))
		return NO_INDEX;
	return trouble;
}

struct module_trouble module_trouble_of(struct module *module)
{
	return (struct module_trouble){ module_info(module)->path, module_problem(module) };
}

static struct module_trouble trouble_at(struct assessment *assessment,
					const struct profile *profile, size_t location)
{
	if (location < profile->trouble_numbers.count) {
		uint32_t number = profile->trouble_numbers.items[location];
		return number != NO_INDEX ? profile->troubles.items[number]
					  : (struct module_trouble){ 0 };
	}
	struct module *module = profile->origins.items[location];
	if (module != assessment->last_module)
		assessment->last_trouble =
			module ? module_trouble_of(module) : (struct module_trouble){ 0 };
	assessment->last_module = module;
	return assessment->last_trouble;
}

static bool assess_location(struct assessment *assessment, const struct summary_location *location,
			    struct module_trouble trouble)
{
	bool is_mapped = location->module != NO_INDEX;
	struct location_flaws found = {
		0, NO_INDEX,
		assessment->has_waits && location_only_waits(assessment->summary, location)
	};
	if (location->kind == LOCATION_TRUNCATED)
		found.flaws = FLAW_CUT;
	else if (location->kind == LOCATION_NO_STACK)
		found.flaws = FLAW_NO_STACK;
	else if (location->kind == LOCATION_UNKNOWN_STATE)
		found.flaws = FLAW_UNKNOWN_STATE;
	else if (!location->frame_count && !location_marker_name(location->kind))
		found.flaws = FLAW_UNNAMED;
	if (!is_mapped && location->kind == LOCATION_USER)
		found.flaws |= FLAW_UNMAPPED;

	struct notice problem = trouble.problem;
	const char *path = is_mapped ? trouble.path : "[kernel]";
	if (!is_mapped && location->kind == LOCATION_KERNEL)
		problem = (struct notice){
			.text = "the recording maps no kernel code at these addresses",
			.remedy = "record with the right to see kernel addresses (kptr_restrict)",
		};
	if (problem.text && (notice_is(&problem, PROBLEM_UNVERIFIED) || !location->frame_count) &&
	    (found.trouble = add_trouble(assessment, path, problem)) == NO_INDEX)
		return false;
	return ARRAY_PUSH(&assessment->locations, found);
}

static bool assess_callers(struct assessment *assessment, struct location_list callers)
{
	uint32_t mark = (uint32_t)assessment->callers.count + 1;
	struct callers_flaws found = { (uint32_t)assessment->listed.count };
	for (size_t i = 0; assessment->locations.items && i < callers.count; i++) {
		struct location_flaws own = assessment->locations.items[callers.items[i]];
		found.flaws |= (uint8_t)own.flaws;
		if (LIKELY(own.trouble == NO_INDEX) ||
		    assessment->last_listed_in[own.trouble] == mark)
			continue;
		assessment->last_listed_in[own.trouble] = mark;
		found.trouble_count++;
		if (!ARRAY_PUSH(&assessment->listed, own.trouble))
			return false;
	}
	return ARRAY_PUSH(&assessment->callers, found);
}

/* That of the code whose self weight the row is. */
static uint32_t own_trouble(const struct assessment *assessment, const struct summary_row *row)
{
	struct location_flaws own = assessment->locations.items[row->leaf];
	if (own.only_waits && row_state(assessment->summary, row) != ROW_RUNNING) {
		struct location_list callers = assessment->summary->callers.items[row->callers];
		while (own.only_waits && callers.count)
			own = assessment->locations.items[callers.items[--callers.count]];
	}
	return own.trouble;
}

static void count_row(struct assessment *assessment, const struct summary_row *row)
{
	struct quality *quality = assessment->quality;
	struct callers_flaws callers = assessment->callers.items[row->callers];
	struct location_flaws leaf = assessment->locations.items[row->leaf];
	unsigned flaws = callers.flaws | leaf.flaws;
	uint64_t weight = assessment->counts_samples ? row->samples : row->weight;
	quality->cut += flaws & FLAW_CUT ? row->samples : 0;
	quality->cut_weight += flaws & FLAW_CUT ? weight : 0;
	if (assessment->summary->events.items[row->event].holds_waits) {
		quality->time_with_waits += row->weight;
		quality->stackless_time += flaws & FLAW_NO_STACK ? row->weight : 0;
		quality->unknown_time += flaws & FLAW_UNKNOWN_STATE ? row->weight : 0;
	}
	quality->unnamed += flaws & FLAW_UNNAMED ? row->samples : 0;
	quality->unmapped += flaws & FLAW_UNMAPPED ? row->samples : 0;
	for (size_t i = 0; i < callers.trouble_count; i++) {
		uint32_t trouble = assessment->listed.items[callers.first_trouble + i];
		quality->modules.items[trouble].samples +=
			trouble == leaf.trouble ? 0 : row->samples;
	}
	if (leaf.trouble != NO_INDEX)
		quality->modules.items[leaf.trouble].samples += row->samples;
	uint32_t own = own_trouble(assessment, row);
	if (own != NO_INDEX)
		quality->modules.items[own].self_weight += weight;
}

static bool count_tallies(const struct event_tallies *tallies, uint32_t event,
			  struct quality *quality, struct error *err)
{
	SCOPED(cut_tally) struct cut_tally cuts = { 0 };
	for (size_t i = 0; i < tallies->count; i++) {
		const struct event_tally *tally = &tallies->items[i];
		if (event != ALL_EVENTS && tally->in_summary != event)
			continue;
		quality->samples += tally->samples;
		quality->weight += tally->weight;
		quality->has_unmarked_waits |= tally->has_unmarked_waits;
		quality->without_chain += tally->without_chain;
		if (!cut_tally_merge(&cuts, &tally->cuts))
			return FAIL_MEMORY(err);
	}
	return cut_tally_report(&cuts, true, &quality->cut_report, err);
}

static int largest_first(const void *left, const void *right)
{
	const struct troubled_module *a = left, *b = right;
	if (a->self_weight != b->self_weight)
		return a->self_weight > b->self_weight ? -1 : 1;
	if (a->samples != b->samples)
		return a->samples > b->samples ? -1 : 1;
	int by_path = strcmp(a->path, b->path);
	return by_path ? by_path : strcmp(a->problem.text, b->problem.text);
}

bool quality_assess(const struct profile *profile, uint32_t event, struct quality *quality,
		    struct error *err)
{
	const struct summary *summary = &profile->summary;
	struct assessment assessment = { quality, summary };
	for (size_t i = 0; i < summary->events.count; i++)
		assessment.has_waits |= summary->events.items[i].holds_waits;
	if (!count_tallies(&profile->tallies, event, quality, err))
		return false;
	assessment.counts_samples =
		!quality->weight || (event == ALL_EVENTS && summary->events.count > 1);
	if (assessment.counts_samples)
		quality->weight = quality->samples;
	bool ok = ARRAY_RESERVE(&assessment.callers, summary->callers.count);
	for (size_t i = 0; ok && i < summary->locations.count; i++)
		ok = assess_location(&assessment, &summary->locations.items[i],
				     trouble_at(&assessment, profile, i));
	ok = ok &&
	     (assessment.last_listed_in = calloc(quality->modules.count + 1, sizeof(uint32_t)));
	for (size_t i = 0; ok && i < summary->callers.count; i++)
		ok = assess_callers(&assessment, summary->callers.items[i]);
	bool has_stacks = assessment.callers.count && assessment.locations.count;
	for (size_t i = 0; ok && has_stacks && i < summary->rows.count; i++)
		if (event == ALL_EVENTS || summary->rows.items[i].event == event)
			count_row(&assessment, &summary->rows.items[i]);
	if (ok && quality->modules.count)
		qsort(quality->modules.items, quality->modules.count,
		      sizeof *quality->modules.items, largest_first);
	while (quality->modules.count &&
	       !quality->modules.items[quality->modules.count - 1].samples)
		quality->modules.count--;

	intern_free(&assessment.troubles);
	free(assessment.locations.items);
	free(assessment.callers.items);
	free(assessment.listed.items);
	free(assessment.last_listed_in);
	return ok || FAIL_MEMORY(err);
}
