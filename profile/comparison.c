#include "profile/comparison.h"

#include "base/scoped.h"
#include "profile/ranking.h"
#include "profile/waiters.h"

#include <math.h>

enum {
	MOST_UNNAMED_PERCENT = 25,
};

void drop_comparison(struct comparison *comparison)
{
	free(comparison->rows.items);
	free(comparison->changes.items);
	intern_free(&comparison->names);
}

/* Code that has kept its address is compared function by function, as named code is. */
static bool is_unmatched(const struct ranked *row)
{
	return row->is_unnamed && !strstr(row->name, "+0x");
}

static bool check_names(const struct run *run, const struct ranking *ranking, struct error *err)
{
	const char *largest = NULL;
	double unnamed = 0, whole = (double)run->summary.events.items[0].weight;
	for (size_t i = 0; i < ranking->count; i++) {
		if (!is_unmatched(&ranking->items[i]))
			continue;
		largest = largest ? largest : ranking->items[i].name;
		unnamed += (double)ranking->items[i].self;
	}
	if (!largest || 100 * unnamed <= MOST_UNNAMED_PERCENT * whole)
		return true;
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
		  "can't compare: %.1f%% of %s is in unnamed code that can't be matched, such as "
		  "%s, and the limit is %d%%",
		  100 * unnamed / whole, run->name, largest, MOST_UNNAMED_PERCENT);
	error_hint(err, "'pconv info' on that file says why names are missing; or "
			"--hide '^\\[' counts unnamed code as its callers");
	return false;
}

/* The mean period of the samples that are no waits. */
static double running_period(const struct summary *summary)
{
	double weight = 0, samples = 0;
	for (size_t i = 0; i < summary->rows.count; i++) {
		const struct summary_row *row = &summary->rows.items[i];
		enum row_state state = row_state(summary, row);
		if (state == ROW_RUNNING || state == ROW_UNKNOWN) {
			weight += (double)row->weight;
			samples += (double)row->samples;
		}
	}
	return samples ? weight / samples : 1;
}

/* Waits are measured, so only the rest of a weight has a sampling error. */
static double period_of(const struct ranked *row, double running)
{
	if (!row->waiting)
		return (double)row->self / (double)MAX(row->self_samples, 1);
	return 1 + (running - 1) * (double)(row->self - row->waiting) / (double)row->self;
}

/* Until the rows are sorted, a name has one number in `names`, `rows` and `changes`. */
static uint32_t add_function(struct comparison *comparison, const char *name)
{
	uint32_t index = intern_add_text(&comparison->names, name);
	if (index == comparison->rows.count &&
	    (!ARRAY_PUSH(&comparison->changes, (struct change){ 0 }) ||
	     !ARRAY_PUSH(&comparison->rows,
			 (struct compared){ intern_text(&comparison->names, index) })))
		return NO_INDEX;
	return index;
}

static bool add_run(struct comparison *comparison, const struct run *run, struct error *err)
{
	SCOPED(ranking) struct ranking ranking = { 0 };
	if (!ranking_make(&ranking, &run->summary, RANK_BY_FUNCTION, err) ||
	    !check_names(run, &ranking, err))
		return false;
	double running = running_period(&run->summary), weighted_periods = 0;
	uint64_t whole = 0;
	for (size_t i = 0; i < ranking.count; i++) {
		const struct ranked *row = &ranking.items[i];
		uint32_t index = add_function(comparison, row->name);
		if (index >= comparison->rows.count)
			return FAIL_MEMORY(err);
		double period = period_of(row, running);
		series_add(&comparison->changes.items[index].sides[run->side], (double)row->self,
			   period);
		comparison->rows.items[index].totals[run->side] += (double)row->total;
		weighted_periods += (double)row->self * period;
		whole += row->self;
	}
	series_add(&comparison->total.sides[run->side], (double)whole,
		   weighted_periods / (double)MAX(whole, 1));
	return true;
}

static bool check_sides(const struct comparison *comparison, struct error *err)
{
	for (int side = 0; side < SIDES; side++)
		if (!comparison->total.sides[side].sum)
			return FAIL(
				err, STATUS_UNSUPPORTED,
				"can't compare: the chosen samples have no weight in any %s run",
				side == SIDE_BASE ? "base" : "new");
	return true;
}

static void find_doubts(struct comparison *comparison)
{
	bool has_gone[2] = { false, false }; /* down, and up */
	for (size_t i = 0; i < comparison->changes.count; i++) {
		const struct change *change = &comparison->changes.items[i];
		has_gone[change_size(change) > 0] |= change->is_significant;
	}
	for (size_t i = 0; i < comparison->rows.count; i++) {
		struct compared *row = &comparison->rows.items[i];
		double size = change_size(row->change);
		if (!row->change->is_significant)
			continue;
		if (compared_is_on_one_side(row))
			row->doubt = has_gone[size < 0] ? DOUBT_ONE_SIDE : DOUBT_NONE;
		else if (fabs(row->totals[SIDE_NEW] - row->totals[SIDE_BASE]) < fabs(size) / 2)
			row->doubt = DOUBT_CALLEES;
	}
}

/* Only debug information names inlined code, which is a likely reason for one side to lack it. */
static void find_inlined(struct comparison *comparison, const struct summary *summary)
{
	for (size_t i = 0; i < summary->locations.count; i++) {
		const struct summary_location *location = &summary->locations.items[i];
		for (uint32_t j = 0; j + !location->is_all_inlined < location->frame_count; j++) {
			const char *name =
				summary->frames.items[location->first_frame + j].function;
			uint32_t index = intern_find(&comparison->names, name, strlen(name));
			if (index < comparison->rows.count &&
			    comparison->rows.items[index].doubt == DOUBT_ONE_SIDE)
				comparison->rows.items[index].doubt = DOUBT_INLINED;
		}
	}
}

static int largest_change_first(const void *left, const void *right)
{
	const struct compared *a = left, *b = right;
	double of_a = fabs(change_size(a->change)), of_b = fabs(change_size(b->change));
	if (of_a != of_b)
		return of_a > of_b ? -1 : 1;
	if (a->change->after != b->change->after)
		return a->change->after > b->change->after ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void sort_rows(struct comparison *comparison)
{
	size_t kept = 0;
	for (size_t i = 0; i < comparison->rows.count; i++) {
		struct compared row = comparison->rows.items[i];
		if (row.change->before || row.change->after)
			comparison->rows.items[kept++] = row;
	}
	if ((comparison->rows.count = kept))
		qsort(comparison->rows.items, kept, sizeof *comparison->rows.items,
		      largest_change_first);
}

bool comparison_make(struct comparison *comparison, const struct runs *runs, struct error *err)
{
	for (size_t i = 0; i < runs->count; i++)
		if (!add_run(comparison, &runs->items[i], err))
			return false;
	if (!check_sides(comparison, err))
		return false;
	changes_judge(&comparison->total, comparison->changes.items, comparison->changes.count);
	for (size_t i = 0; i < comparison->rows.count; i++) {
		struct compared *row = &comparison->rows.items[i];
		row->change = &comparison->changes.items[i];
		for (int side = 0; side < SIDES; side++)
			row->totals[side] /= (double)comparison->total.sides[side].runs;
	}
	find_doubts(comparison);
	for (size_t i = 0; i < runs->count; i++)
		find_inlined(comparison, &runs->items[i].summary);
	sort_rows(comparison);
	return true;
}
