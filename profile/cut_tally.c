#include "profile/cut_tally.h"

#include "base/scoped.h"

#include <stdlib.h>

enum {
	LEAST_REPORTED_FRACTION = 5,
};

/* It has no padding, as its bytes are the key. */
struct stop {
	uint64_t offset;
	struct module *module;
	uintptr_t cut;
};

static struct stop stop_at(const struct cut_tally *tally, size_t index)
{
	return *(const struct stop *)(const void *)tally->stops.entries.items[index].data;
}

void drop_cut_tally(struct cut_tally *tally)
{
	intern_free(&tally->stops);
	free(tally->counts.items);
}

static bool add_to_key(struct cut_tally *tally, const void *key, size_t size, uint64_t count)
{
	if (!ARRAY_RESERVE(&tally->counts, tally->counts.count + 1))
		return false;
	uint32_t index = intern_add(&tally->stops, key, size);
	if (index == NO_INDEX)
		return false;
	if (index == tally->counts.count)
		tally->counts.items[tally->counts.count++] = 0;
	tally->counts.items[index] += count;
	tally->total += count;
	return true;
}

bool cut_tally_add(struct cut_tally *tally, enum cut cut, struct cut_place place, bool is_from_copy)
{
	struct stop stop = { place.offset, place.module, cut };
	tally->from_copies += is_from_copy;
	return add_to_key(tally, &stop, sizeof stop, 1);
}

bool cut_tally_merge(struct cut_tally *tally, const struct cut_tally *other)
{
	tally->from_copies += other->from_copies;
	for (size_t i = 0; i < other->counts.count; i++) {
		struct stop stop = stop_at(other, i);
		if (!add_to_key(tally, &stop, sizeof stop, other->counts.items[i]))
			return false;
	}
	return true;
}

/* Finding the commonest name. Ties go by the alphabet, so that threads have no say. */

struct vote {
	const char *name;
	uint64_t samples;
};

struct votes {
	ARRAY(struct vote);
};

static void drop_votes(struct votes *votes)
{
	free(votes->items);
}

static int by_name(const void *left, const void *right)
{
	const struct vote *a = left, *b = right;
	return strcmp(a->name, b->name);
}

static struct vote count_votes(struct votes *votes)
{
	struct vote winner = { 0 }, run = { "" };
	if (votes->count)
		qsort(votes->items, votes->count, sizeof *votes->items, by_name);
	for (size_t i = 0; i < votes->count; i++) {
		if (by_name(&run, &votes->items[i]))
			run = (struct vote){ votes->items[i].name };
		run.samples += votes->items[i].samples;
		if (run.samples > winner.samples)
			winner = run;
	}
	return winner;
}

static bool find_module(const struct cut_tally *tally, struct cut_cause *cause, struct error *err)
{
	SCOPED(votes) struct votes votes = { 0 };
	for (size_t i = 0; i < tally->counts.count; i++) {
		struct stop stop = stop_at(tally, i);
		if (stop.cut == cause->cut && stop.module &&
		    !ARRAY_PUSH(&votes, (struct vote){ module_info(stop.module)->name,
						       tally->counts.items[i] }))
			return FAIL_MEMORY(err);
	}
	struct vote winner = count_votes(&votes);
	cause->module = winner.name;
	cause->samples_there = winner.samples;
	return true;
}

static bool vote_for_function(struct stop stop, uint64_t samples, struct votes *votes,
			      struct error *err)
{
	struct source_frames frames = { 0 };
	bool ok = module_symbolize(stop.module, stop.offset, &frames, err) &&
		  (!frames.count ||
		   ARRAY_PUSH(votes,
			      (struct vote){ frames.items[frames.count - 1].function, samples }) ||
		   FAIL_MEMORY(err));
	free(frames.items);
	return ok;
}

static bool find_function(const struct cut_tally *tally, struct cut_cause *cause, struct error *err)
{
	SCOPED(votes) struct votes votes = { 0 };
	for (size_t i = 0; cause->module && i < tally->counts.count; i++) {
		struct stop stop = stop_at(tally, i);
		if (stop.cut != cause->cut || !stop.module)
			continue;
		const struct module_info *info = module_info(stop.module);
		if (info->kind == MODULE_ELF && !strcmp(info->name, cause->module) &&
		    !vote_for_function(stop, tally->counts.items[i], &votes, err))
			return false;
	}
	struct vote winner = count_votes(&votes);
	if (winner.samples > cause->samples_there / 2) {
		cause->function = winner.name;
		cause->samples_there = winner.samples;
	}
	return true;
}

bool cut_tally_report(const struct cut_tally *tally, bool names_functions,
		      struct cut_report *report, struct error *err)
{
	uint64_t counts[CUT_KINDS] = { 0 };
	for (size_t i = 0; i < tally->counts.count; i++)
		counts[stop_at(tally, i).cut] += tally->counts.items[i];
	*report = (struct cut_report){ .has_copies = tally->from_copies > tally->total / 2 };
	while (report->count < MOST_CUT_CAUSES) {
		enum cut commonest = CUT_NONE;
		for (enum cut cut = 0; cut < CUT_KINDS; cut++)
			commonest = counts[cut] > counts[commonest] ? cut : commonest;
		if (!commonest ||
		    (report->count && counts[commonest] < tally->total / LEAST_REPORTED_FRACTION))
			break;
		struct cut_cause *cause = &report->causes[report->count++];
		*cause = (struct cut_cause){ commonest, counts[commonest] };
		counts[commonest] = 0;
		if (!find_module(tally, cause, err) ||
		    (names_functions && !find_function(tally, cause, err)))
			return false;
	}
	return true;
}
