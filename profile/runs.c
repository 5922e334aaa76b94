#include "profile/runs.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	MOST_LOST_PERCENT = 5,
	/* Each stops sampling until the next tick, which is at most 10 ms away. */
	MOST_THROTTLES_A_SECOND = 10,
};

void drop_runs(struct runs *runs)
{
	for (size_t i = 0; i < runs->count; i++)
		summary_free(&runs->items[i].summary);
	free(runs->items);
}

/* Files that a script has made up may well be alike, but no two real runs are. */
bool run_is_copy(const struct run *run, const struct run *other)
{
	return run->has_command_line && run->first_time && run->first_time == other->first_time &&
	       run->last_time == other->last_time && run->samples == other->samples;
}

double run_lost_percent(const struct run *run)
{
	return run->lost ? 100 * (double)run->lost / ((double)run->lost + (double)run->samples) : 0;
}

static bool check_event(const struct run *run, const struct run *model, struct error *err)
{
	if (!run->summary.events.count)
		return FAIL(err, STATUS_UNSUPPORTED, "can't compare: %s has no samples%s",
			    run->name, run->samples ? " that pass the filters" : "");
	const char *own = run->summary.events.items[0].name;
	const char *wanted = model->summary.events.items[0].name;
	if (!strcmp(own, wanted))
		return true;
	error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
		  "can't compare: %s has samples of %s, but %s has them of %s", model->name, wanted,
		  run->name, own);
	error_hint(err, "record all runs with the same flags and privileges; if they have an event "
			"in common, --event chooses it");
	return false;
}

static bool check_gaps(const struct run *run, struct error *err)
{
	double seconds = (double)(run->last_time - run->first_time) / 1e9;
	if (run_lost_percent(run) > MOST_LOST_PERCENT) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
			  "can't compare: %s lost %.1f%% of its samples, and the limit is %d%%",
			  run->name, run_lost_percent(run), MOST_LOST_PERCENT);
		error_hint(err,
			   "record it again with a larger ring (-m), or fewer samples (-F, -c)");
		return false;
	}
	if ((double)run->throttles > MOST_THROTTLES_A_SECOND * MAX(seconds, 1)) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
			  "can't compare: the kernel throttled sampling %" PRIu64
			  " times in the %.1f s of %s, and the limit is %d a second",
			  run->throttles, seconds, run->name, MOST_THROTTLES_A_SECOND);
		error_hint(err,
			   "record it again at a lower rate (-F) or with a longer period (-c)");
		return false;
	}
	return true;
}

bool run_check(const struct run *run, const struct run *model, struct error *err)
{
	return check_event(run, model, err) && check_gaps(run, err);
}
