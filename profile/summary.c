#include "profile/summary.h"

#include "profile/event_match.h"

#include <stdlib.h>

void summary_free(struct summary *summary)
{
	free(summary->events.items);
	free(summary->threads.items);
	free(summary->modules.items);
	free(summary->frames.items);
	free(summary->locations.items);
	free(summary->callers.items);
	free(summary->rows.items);
	free(summary->losses.items);
	arena_free(&summary->memory);
	intern_free(&summary->text);
	*summary = (struct summary){ 0 };
}

void summary_set_axis(struct summary *summary, struct time_axis axis)
{
	summary->has_shared_axis = true;
	summary->first_time = (uint64_t)MAX(axis.origin, 0);
	summary->duration_ns = axis.duration_ns;
	summary->start_wall_ns = (uint64_t)MAX(axis.start_wall_ns, 0);
}

uint32_t summary_find_event(const struct summary *summary, const char *name)
{
	for (uint32_t i = 0; i < summary->events.count; i++)
		if (!strcmp(summary->events.items[i].name, name))
			return i;
	return NO_INDEX;
}

bool summary_align_events(struct summary *summary, const struct summary *model, struct error *err)
{
	for (size_t i = 0; i < summary->events.count; i++) {
		const char **name = &summary->events.items[i].name;
		if (summary_find_event(model, *name) != NO_INDEX)
			continue;
		for (size_t j = 0; j < model->events.count; j++) {
			const char *wanted = model->events.items[j].name;
			if (!events_measure_the_same(*name, wanted) ||
			    summary_find_event(summary, wanted) != NO_INDEX)
				continue;
			if (!(*name = intern_keep(&summary->text, wanted)))
				return FAIL_MEMORY(err);
			break;
		}
	}
	return true;
}

void summary_keep_event(struct summary *summary, uint32_t event)
{
	summary->events.items[0] = summary->events.items[event];
	summary->events.count = 1;
	size_t kept = 0;
	for (size_t i = 0; i < summary->rows.count; i++) {
		struct summary_row row = summary->rows.items[i];
		if (row.event == event) {
			row.event = 0;
			summary->rows.items[kept++] = row;
		}
	}
	summary->rows.count = kept;
}
