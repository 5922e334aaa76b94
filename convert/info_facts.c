#include "convert/info_facts.h"

#include "profile/waits.h"

#include <stdio.h>

const char *info_type_name(uint32_t type, char scratch[static 24])
{
	snprintf(scratch, 24, "UNKNOWN_%u", type);
	return record_type_name(type) ? record_type_name(type) : scratch;
}

struct event_facts *info_events(const struct info_facts *facts)
{
	const struct profile *profile = facts->profile;
	const struct event_list *list = &facts->recording->events;
	struct event_facts *events = calloc(list->all.count + 1, sizeof *events);
	for (size_t i = 0; events && i < list->all.count; i++) {
		uint32_t slot = event_slot(list->all.items[i]);
		struct event_tally total = slot < profile->tallies.count
						   ? profile->tallies.items[slot]
						   : (struct event_tally){ 0 };
		events[i] = (struct event_facts){ list->all.items[i],
						  total.samples + total.samples_in_wall,
						  total.weight + total.weight_in_wall };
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
	return diagnose(facts->recording, &facts->profile->census, facts->quality, DIAGNOSE_ALL,
			&sink, err);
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
