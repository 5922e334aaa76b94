/* What `info` says of waiting: that a recording can show it, or that it should have. */
#include "base/scoped.h"
#include "convert/info_facts.h"
#include "profile/waits.h"

enum {
	SHORTEST_NOTEWORTHY_NS = 200 * 1000 * 1000,
};

struct info_offers info_offers(const struct info_facts *facts)
{
	const struct event *const *by_role = facts->recording->events.first_of_role;
	bool is_derived = waits_can_be_derived(facts->recording, &facts->profile->census);
	return (struct info_offers){ is_derived, (is_derived || by_role[ROLE_WAITS]) &&
							 by_role[ROLE_CLOCK] &&
							 !by_role[ROLE_NAMED_WALL] };
}

bool info_shows_wall(const struct info_facts *facts)
{
	const struct summary *summary = &facts->profile->summary;
	return summary->events.count && summary->events.items[0].holds_waits &&
	       !strcmp(summary->events.items[0].name, WALL_EVENT_NAME);
}

static void tell_of_offers(const struct info_facts *facts, const struct notifier *sink)
{
	struct info_offers offers = info_offers(facts);
	if (info_shows_wall(facts) || !(offers.waits || offers.wall))
		return;
	struct notice notice = {
		offers.waits ? "the recording has context switches, so it can show waits"
			     : "the recording has both waits and a clock",
		!offers.wall   ? "--event " WAITS_EVENT_NAME " shows them"
		: offers.waits ? "--event " WAITS_EVENT_NAME " shows them, and --event wall adds "
				 "the running time"
			       : "--event wall adds them up",
		"waits", NOTICE_NOTE
	};
	notify_of(sink, &notice);
}

/* The CPU time of one sample of the recording's first event. 0 if its weight is that already. */
static bool measures_cpu_time(const struct event *event, uint64_t *sample_ns)
{
	const struct attr *attr = &event->attr;
	bool is_cycles = attr->type == EVENT_HARDWARE && !(uint32_t)attr->config;
	*sample_ns = is_cycles && attr->flags & ATTR_FREQ && attr->period
			     ? 1000000000 / attr->period
			     : 0;
	return *sample_ns || event->role == ROLE_CLOCK;
}

static uint64_t elapsed_ns(const struct census *census)
{
	uint64_t start = census->first_time ? census->first_time : census->first_other_time;
	return MAX(census->last_time, census->last_other_time) - start;
}

/*
 * Either all threads together ran for less than half of the time, or most of the work was in one
 * process none of whose threads did. A build has many short processes, and is not idle.
 */
static void tell_of_idleness(const struct info_facts *facts, const struct notifier *sink)
{
	const struct event_list *events = &facts->recording->events;
	const struct census *census = &facts->profile->census;
	const struct hotspots *hotspots = facts->hotspots;
	uint64_t sample_ns, elapsed = elapsed_ns(census), all = 0, busiest = 0;
	if (facts->is_filtered || !events->all.count || elapsed < SHORTEST_NOTEWORTHY_NS ||
	    !measures_cpu_time(events->all.items[0], &sample_ns) || loss_total(&census->loss) ||
	    census->loss.throttles ||
	    (census->samples && !info_event_samples(facts, events->all.items[0])))
		return;
	for (size_t i = 0; i < hotspots->threads.count; i++) {
		const struct thread_share *thread = &hotspots->threads.items[i];
		uint64_t ran = !thread->tid ? 0
			       : sample_ns  ? thread->samples * sample_ns
					    : thread->running;
		all = add_saturating(all, ran);
		busiest = MAX(busiest, ran);
	}
	bool is_one_program =
		hotspots->processes.count && hotspots->processes.items[0].pid &&
		hotspots->processes.items[0].samples > facts->quality->samples / 10 * 9;
	if (all >= elapsed / 2 && !(is_one_program && busiest < elapsed / 2))
		return;
	SCOPED(buffer) struct buffer text = { 0 };
	buffer_printf(
		&text,
		"the recording was mostly idle: no thread has samples for more than %s of its "
		"%s, and waiting is not shown",
		share_of(busiest, elapsed).text, duration_of(elapsed).text);
	notify_of(sink, &(struct notice){ buffer_text(&text),
					  "'pconv record --wall' shows where threads wait", "idle",
					  NOTICE_NOTE });
}

void info_diagnose_waits(const struct info_facts *facts, const struct notifier *sink)
{
	tell_of_offers(facts, sink);
	if (!facts->recording->events.first_of_role[ROLE_WAITS])
		tell_of_idleness(facts, sink);
}
