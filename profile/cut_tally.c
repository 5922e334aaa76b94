#include "profile/cut_tally.h"

#include "base/scoped.h"
#include "symbols/module_set.h"

#include <stdlib.h>

enum {
	LEAST_REPORTED_FRACTION = 5,
};

/* It has no padding, as its bytes are the key. */
struct stop {
	uint64_t offset;
	struct module *module;
	uintptr_t cut;
	const char *module_name, *function; /* in place of the first two, once it is kept */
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

void cut_tally_hold_modules(const struct cut_tally *tally)
{
	for (size_t i = 0; i < tally->counts.count; i++)
		module_hold(stop_at(tally, i).module);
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

static const char *module_name_of(struct stop stop)
{
	return stop.module ? module_info(stop.module)->name : stop.module_name;
}

/* Leaves `function` NULL if the stop is in none. */
static bool find_function_of(struct stop stop, const char **function, struct error *err)
{
	*function = stop.function;
	if (!stop.module || module_info(stop.module)->kind != MODULE_ELF)
		return true;
	struct source_frames frames = { 0 };
	bool ok = module_symbolize(stop.module, stop.offset, &frames, err);
	*function = ok && frames.count ? frames.items[frames.count - 1].function : NULL;
	free(frames.items);
	return ok;
}

bool cut_tally_keep(struct cut_tally *tally, const struct cut_tally *other, struct intern *texts,
		    struct error *err)
{
	tally->from_copies += other->from_copies;
	for (size_t i = 0; i < other->counts.count; i++) {
		struct stop stop = stop_at(other, i);
		struct stop kept = { .cut = stop.cut, .module_name = module_name_of(stop) };
		if (!find_function_of(stop, &kept.function, err))
			return false;
		if ((kept.module_name &&
		     !(kept.module_name = intern_keep(texts, kept.module_name))) ||
		    (kept.function && !(kept.function = intern_keep(texts, kept.function))) ||
		    !add_to_key(tally, &kept, sizeof kept, other->counts.items[i]))
			return FAIL_MEMORY(err);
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
		if (stop.cut == cause->cut && module_name_of(stop) &&
		    !ARRAY_PUSH(&votes,
				(struct vote){ module_name_of(stop), tally->counts.items[i] }))
			return FAIL_MEMORY(err);
	}
	struct vote winner = count_votes(&votes);
	cause->module = winner.name;
	cause->samples_there = winner.samples;
	return true;
}

static bool find_function(const struct cut_tally *tally, struct cut_cause *cause, struct error *err)
{
	SCOPED(votes) struct votes votes = { 0 };
	for (size_t i = 0; cause->module && i < tally->counts.count; i++) {
		struct stop stop = stop_at(tally, i);
		const char *module = module_name_of(stop), *function;
		if (stop.cut != cause->cut || !module || strcmp(module, cause->module) != 0)
			continue;
		if (!find_function_of(stop, &function, err))
			return false;
		if (function &&
		    !ARRAY_PUSH(&votes, (struct vote){ function, tally->counts.items[i] }))
			return FAIL_MEMORY(err);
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
