#include "convert/info_facts.h"

#include "profile/waits.h"

#include <stdio.h>

const char *info_type_name(uint32_t type, char scratch[static 24])
{
	snprintf(scratch, 24, "UNKNOWN_%u", type);
	return record_type_name(type) ? record_type_name(type) : scratch;
}

static struct event_facts facts_of(const struct profile *profile, const struct event *event)
{
	uint32_t slot = event_slot(event);
	struct event_tally total = slot < profile->tallies.count ? profile->tallies.items[slot]
								 : (struct event_tally){ 0 };
	return (struct event_facts){ event, total.samples + total.samples_in_wall,
				     total.weight + total.weight_in_wall };
}

uint64_t info_event_samples(const struct info_facts *facts, const struct event *event)
{
	return facts_of(facts->profile, event).samples;
}

struct event_facts *info_events(const struct info_facts *facts, size_t *count)
{
	const struct profile *profile = facts->profile;
	const struct event_list *list = &facts->recording->events;
	struct event_facts *events = calloc(list->all.count + UNLISTED_EVENTS, sizeof *events);
	for (*count = 0; events && *count < list->all.count; ++*count)
		events[*count] = facts_of(profile, list->all.items[*count]);
	for (uint32_t slot = 0; events && slot < UNLISTED_EVENTS; slot++) {
		events[*count] = facts_of(profile, event_in_slot(list, slot));
		*count += events[*count].samples > 0;
	}
	for (size_t i = 0; events && i < profile->census.counters.count; i++) {
		struct counter_total counter = profile->census.counters.items[i];
		struct event_facts *event = &events[counter.event->index];
		event->is_counted = true;
		event->count = add_saturating(event->count, counter.value);
	}
	return events;
}

bool info_diagnose(const struct info_facts *facts, struct notifier sink, struct error *err)
{
	for (size_t i = 0; i < facts->log->notices.count; i++) {
		struct notice notice = facts->log->notices.items[i];
		if (notice.level == NOTICE_WARNING)
			notify_of(&sink,
				  &(struct notice){ notice.text, NULL, "reading", notice.level });
	}
	if (!diagnose(facts->recording, &facts->profile->census, facts->quality, DIAGNOSE_ALL,
		      &sink, err))
		return false;
	info_diagnose_waits(facts, &sink);
	return true;
}

int64_t info_instant(struct clock_data clock, uint64_t time)
{
	uint64_t instant = clock_wall_time(clock, time);
	return clock.present && time && is_possible_time(instant) ? (int64_t)instant : 0;
}

const char *info_layout(const struct info_facts *facts)
{
	static const char *const layouts[] = {
		[LAYOUT_FILE] = "file",
		[LAYOUT_PIPE] = "pipe",
		[LAYOUT_DIRECTORY] = "directory",
	};
	return layouts[facts->recording->layout];
}

bool info_is_compressed(const struct info_facts *facts)
{
	const struct census *census = &facts->profile->census;
	return census_count(census, RECORD_COMPRESSED) || census_count(census, RECORD_COMPRESSED2);
}
