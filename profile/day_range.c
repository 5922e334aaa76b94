#include "profile/day_range.h"

static bool lacks_date(const struct typed_time *time)
{
	return time->text && !time->has_date;
}

/* --until takes in all of a date alone. */
static bool find_ends(struct day_range range, struct instants *ends, struct error *err)
{
	*ends = (struct instants){ INT64_MIN, INT64_MAX };
	bool is_whole_day = range.until.has_date && !range.until.has_time;
	range.until.day += is_whole_day;
	if ((range.since.has_date && !typed_time_instant(&range.since, &ends->first, err)) ||
	    (range.until.has_date && !typed_time_instant(&range.until, &ends->last, err)))
		return false;
	ends->last -= is_whole_day;
	if (ends->first <= ends->last)
		return true;
	error_set(err, STATUS_USAGE, NO_OFFSET,
		  "the range ends before it starts: --since is %s, and --until is %s",
		  time_of_day_text(ends->first).text, time_of_day_text(ends->last).text);
	return false;
}

bool day_range_check(struct day_range range, struct error *err)
{
	return find_ends(range, &(struct instants){ 0 }, err);
}

static void set_day(struct typed_time *time, int64_t day)
{
	time->day = day;
	time->has_date = true;
}

/* As in --since 23:50 --until 00:10. Without a midnight in the recordings, the ends are swapped. */
static bool passes_midnight(const struct typed_time *zone, int64_t day, struct instants recorded)
{
	return typed_time_day_of(zone, recorded.first) <= day &&
	       typed_time_day_of(zone, recorded.last) > day;
}

/* For an --until without a date, when --since is on `day`. */
static int64_t day_of_until(const struct day_range *range, int64_t day, struct instants recorded)
{
	int64_t start = typed_time_on_day(&range->since, day);
	int64_t own = typed_time_day_of(&range->until, start);
	return own + (typed_time_on_day(&range->until, own) < start &&
		      passes_midnight(&range->until, own, recorded));
}

static int64_t day_of_since(const struct day_range *range, struct instants recorded)
{
	if (!range->until.has_time)
		return range->until.day;
	int64_t end = typed_time_on_day(&range->until, range->until.day);
	int64_t own = typed_time_day_of(&range->since, end);
	return own - (typed_time_on_day(&range->since, own) > end &&
		      passes_midnight(&range->since, own - 1, recorded));
}

/* How far from the recordings the range lies if `leader`, one of its ends, is on `day`. */
static uint64_t distance_on(const struct day_range *range, const struct typed_time *leader,
			    int64_t day, struct instants recorded)
{
	int64_t first = typed_time_on_day(leader, day), last = first;
	if (range->since.text && range->until.text)
		last = MAX(first,
			   typed_time_on_day(&range->until, day_of_until(range, day, recorded)));
	return last < recorded.first   ? (uint64_t)recorded.first - (uint64_t)last
	       : first > recorded.last ? (uint64_t)first - (uint64_t)recorded.last
				       : 0;
}

static bool fail_ambiguous(const struct typed_time *time, int64_t day, struct instants recorded,
			   struct error *err)
{
	error_set(err, STATUS_USAGE, NO_OFFSET,
		  "'%s' fits more than one day: the recordings run from %s to %s", time->text,
		  time_of_day_text(recorded.first).text, time_of_day_text(recorded.last).text);
	error_hint(err, "add the date, as in '%s %s'", day_text(day).text, time->text);
	return false;
}

static bool choose_day(const struct day_range *range, struct typed_time *leader,
		       struct instants recorded, const struct notifier *notifier, struct error *err)
{
	int64_t first = typed_time_day_of(leader, recorded.first), best = first;
	int64_t last = typed_time_day_of(leader, recorded.last);
	uint64_t least = distance_on(range, leader, first, recorded);
	/* By the third day after the first, two have fitted. */
	for (int64_t day = first + 1; day <= MIN(last, first + 3); day++) {
		uint64_t distance = distance_on(range, leader, day, recorded);
		if (!distance && !least)
			return fail_ambiguous(leader, best, recorded, err);
		best = distance < least ? day : best;
		least = MIN(least, distance);
	}
	if (first != last)
		notify(notifier, NOTICE_NOTE, "'%s' is taken to be on %s", leader->text,
		       day_text(best).text);
	set_day(leader, best);
	return true;
}

bool day_range_resolve(struct day_range range, struct instants recorded,
		       const struct notifier *notifier, struct instants *chosen, struct error *err)
{
	bool is_loose = lacks_date(&range.since) || lacks_date(&range.until);
	if (!range.since.has_date && !range.until.has_date &&
	    !choose_day(&range, range.since.text ? &range.since : &range.until, recorded, notifier,
			err))
		return false;
	if (lacks_date(&range.until))
		set_day(&range.until, day_of_until(&range, range.since.day, recorded));
	if (lacks_date(&range.since))
		set_day(&range.since, day_of_since(&range, recorded));
	if (find_ends(range, chosen, err))
		return true;
	if (is_loose && !err->hint[0])
		error_hint(err, "if it is to pass midnight, give both dates");
	return false;
}
