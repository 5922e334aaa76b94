#include "profile/summary_sink.h"

#include "base/pointer_cache.h"
#include "base/scoped.h"
#include "profile/event_match.h"
#include "profile/lane_join.h"
#include "profile/naming.h"
#include "profile/waits.h"

void drop_summary_sink(struct summary_sink *sink)
{
	for (size_t i = 0; i < COUNT_OF(sink->lanes); i++) {
		if (sink->lanes[i])
			summary_lane_free(sink->lanes[i]);
		free(sink->lanes[i]);
	}
}

static bool take(void *context, const struct sample_group *group, struct error *err)
{
	struct summary_sink *sink = context;
	struct summary_lane **lane = &sink->lanes[group->worker];
	return (*lane || (*lane = calloc(1, sizeof **lane)) || FAIL_MEMORY(err)) &&
	       summary_lane_add(*lane, sink->detail, group, err);
}

/* Events. */

static bool add_tallies(struct event_tallies *totals, const struct event_tallies *tallies)
{
	for (uint32_t i = 0; i < tallies->count; i++) {
		const struct event_tally *tally = &tallies->items[i];
		struct event_tally *total = event_tallies_at(totals, i);
		if (!total || !cut_tally_merge(&total->cuts, &tally->cuts))
			return false;
		event_tally_add_counts(total, tally);
	}
	return true;
}

static bool add_events(const struct summary_sink *sink, struct summary_builder *builder,
		       struct error *err)
{
	struct event_tallies *totals = &sink->profile->tallies;
	for (size_t i = 0; i < COUNT_OF(sink->lanes); i++)
		if (sink->lanes[i] && !add_tallies(totals, &sink->lanes[i]->tallies))
			return FAIL_MEMORY(err);

	SCOPED(buffer) struct buffer scratch = { 0 };
	const struct event_list *events = &sink->recording->events;
	const struct event *first = waits_asked_for(events, sink->detail.first);
	if (first &&
	    summary_add_event(builder,
			      (struct summary_event){ first->name, true, .holds_waits = true },
			      err) == NO_INDEX)
		return false;
	for (size_t i = 0; i < totals->count; i++) {
		struct event_tally *total = &totals->items[i];
		total->in_summary = NO_INDEX;
		if (!total->samples)
			continue;
		const struct event *own = event_in_slot(events, (uint32_t)i);
		struct summary_event event = { event_common_name(events, own, &scratch),
					       event_counts_nanoseconds(own),
					       total->samples,
					       total->weight,
					       own->role == ROLE_WAITS,
					       total->has_unmarked_waits };
		if (scratch.failed)
			return FAIL_MEMORY(err);
		if (total->has_overflowed)
			error_set_weight_overflow(err, event.name);
		else
			total->in_summary = summary_add_event(builder, event, err);
		if (total->in_summary == NO_INDEX)
			return false;
	}
	return true;
}

/* Locations, with copies of their names. */

/* A module gives the same pointer for a name many times, and most of those get one copy. */
static const char *keep_text(struct summary *summary, struct pointer_cache *kept, const char *text)
{
	struct pointer_slot *slot = pointer_cache_slot(kept, text);
	if (slot->key != text)
		*slot = (struct pointer_slot){ text, .pointer = arena_text(&summary->memory, text,
									   strlen(text)) };
	return slot->pointer;
}

static bool keep_frames(struct summary *summary, struct source_frames *frames)
{
	summary->frames.items = frames->items;
	summary->frames.count = summary->frames.capacity = frames->count;
	*frames = (struct source_frames){ 0 };
	struct pointer_cache kept = pointer_cache_for(summary->frames.count);
	bool ok = kept.slots;
	for (size_t i = 0; ok && i < summary->frames.count; i++) {
		struct source_frame *frame = &summary->frames.items[i];
		if (i + PREFETCH_DISTANCE < summary->frames.count)
			__builtin_prefetch(frame[PREFETCH_DISTANCE].function);
		ok = (frame->function = keep_text(summary, &kept, frame->function)) &&
		     (!frame->file || (frame->file = keep_text(summary, &kept, frame->file)));
	}
	free(kept.slots);
	return ok;
}

static uint32_t keep_module(struct summary_builder *builder, struct map *kept,
			    struct module *module, struct error *err)
{
	uint32_t number = map_get(kept, (uintptr_t)module);
	if (number != NO_INDEX)
		return number;
	const struct module_info *info = module_info(module);
	number = summary_add_module(
		builder, (struct summary_module){ info->path, info->name, module_build_id(module) },
		err);
	if (number == NO_INDEX || map_put(kept, (uintptr_t)module, number))
		return number;
	error_set_no_memory(err);
	return NO_INDEX;
}

static bool keep_locations(struct profile *profile, struct summary_builder *builder,
			   struct stack_table *table, struct error *err)
{
	struct summary *summary = &profile->summary;
	size_t count = table->locations.count;
	bool ok =
		(ARRAY_RESERVE(&summary->locations, count) &&
		 ARRAY_RESERVE(&profile->origins, count) && keep_frames(summary, &table->frames)) ||
		FAIL_MEMORY(err);
	struct map modules = { 0 };
	for (size_t i = 0; ok && i < count; i++) {
		const struct location *from = &table->locations.items[i];
		uint32_t module =
			from->module ? keep_module(builder, &modules, from->module, err) : NO_INDEX;
		ok = !from->module || module != NO_INDEX;
		profile->origins.items[profile->origins.count++] = from->module;
		summary->locations.items[summary->locations.count++] = (struct summary_location){
			from->kind,	   from->is_caller,	  module,
			from->offset,	   from->address,	  from->first_frame,
			from->frame_count, from->function_address
		};
	}
	map_free(&modules);
	return ok;
}

static bool place_files(const struct summary_sink *sink, struct stack_table *table,
			struct error *err)
{
	struct first_loads loads = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < COUNT_OF(sink->lanes); i++)
		ok = !sink->lanes[i] || first_loads_merge(&loads, &sink->lanes[i]->first_loads);
	if (ok)
		first_loads_apply(&loads, table);
	first_loads_free(&loads);
	return ok || FAIL_MEMORY(err);
}

static void describe_times(struct profile *profile, const struct clock_data *clock)
{
	const struct census *census = &profile->census;
	struct summary *summary = &profile->summary;
	summary->duration_ns = census->last_time - census->first_time;
	summary->first_time = census->first_time;
	summary->lost_samples = loss_total(&census->loss);
	if (clock->present && census->first_time)
		summary->start_wall_ns = clock_wall_time(*clock, census->first_time);
}

/* One that lies off a shared axis stays in the total, without a time. */
static bool place_losses(struct profile *profile, const struct time_axis *axis)
{
	const struct census *census = &profile->census;
	for (size_t i = 0; i < census->loss_times.count; i++) {
		struct timed_loss loss = census->loss_times.items[i];
		uint64_t time = census->first_time
					? MIN(MAX(loss.time, census->first_time), census->last_time)
					: loss.time;
		loss.time = axis->is_set	 ? time_axis_elapsed(axis, time)
			    : census->first_time ? time - census->first_time
						 : 0;
		if (axis->is_set && ((int64_t)time < axis->origin || loss.time > axis->duration_ns))
			continue;
		if (!ARRAY_PUSH(&profile->summary.losses, loss))
			return false;
	}
	return true;
}

static bool finish(void *context, struct stack_table *tables, unsigned jobs, struct error *err)
{
	struct summary_sink *sink = context;
	struct summary_builder builder = { .summary = &sink->profile->summary };
	struct worker_results results = { sink->lanes, tables, jobs, &sink->profile->tallies,
					  sink->detail.renumberings ? sink->profile->renumberings
								    : NULL };
	struct stack_table *table = add_events(sink, &builder, err)
					    ? lanes_join(&results, sink->detail, &builder, err)
					    : NULL;
	bool ok = table && (!sink->detail.addresses || place_files(sink, table, err)) &&
		  name_locations(table, jobs, err) &&
		  keep_locations(sink->profile, &builder, table, err) &&
		  (!sink->detail.time || place_losses(sink->profile, &sink->detail.axis) ||
		   FAIL_MEMORY(err));
	struct clock_data clock = recording_clock(sink->recording);
	describe_times(sink->profile, &clock);
	summary_builder_free(&builder);
	return ok;
}

struct sink summary_sink_of(struct summary_sink *sink)
{
	sink->detail.in_order |= sink->detail.addresses;
	return (struct sink){ .resolution = RESOLVE_STACK,
			      .needs_addresses = sink->detail.addresses,
			      .shows_only_names = !sink->detail.in_order,
			      .take = take,
			      .finish = finish,
			      .context = sink };
}
