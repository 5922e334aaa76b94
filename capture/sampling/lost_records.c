#include "capture/sampling/lost_records.h"

bool lost_records_count(const struct ring_set *rings, const struct loss *reported,
			struct session_loss *loss, struct error *err)
{
	*loss = (struct session_loss){ .throttles = reported->throttles };
	uint64_t totals[RING_KINDS] = { 0 };
	for (size_t i = 0; i < rings->plan->specs.count; i++) {
		uint64_t lost;
		if (!ring_set_read_lost(rings, i, &lost,
					event_plan_ring_of(rings->plan, i) == RING_SWITCH_SAMPLES
						? &(bool){ 0 }
						: &loss->may_be_more,
					err))
			return false;
		totals[event_plan_ring_of(rings->plan, i)] += lost;
	}
	struct loss so_far = *reported;
	so_far.in_closing_totals = totals[RING_SAMPLES];
	loss->samples = loss_total(&so_far);
	loss->side_band = MAX(so_far.side_band, totals[RING_SIDE_BAND]);
	return true;
}

static bool append_lost_samples(const struct event *event, uint64_t count, struct buffer *out,
				struct error *err)
{
	struct record record = {
		.raw = { .type = RECORD_LOST_SAMPLES, .event = event },
		.trailer.id = event->ids.items[0],
		.lost_samples.count = count,
	};
	return record_encode(&record, out, err);
}

/* The part of `total` that is not among the `reported`. */
static bool append_rest(const struct event *event, uint16_t misc, uint64_t total, uint64_t reported,
			struct buffer *out, struct error *err)
{
	struct record record = {
		.raw = { .type = RECORD_LOST, .misc = misc, .event = event },
		.trailer.id = event->ids.items[0],
		.lost = { event->ids.items[0], total - reported },
	};
	return total <= reported || record_encode(&record, out, err);
}

bool lost_records_synthesize_totals(const struct ring_set *rings, const struct event_list *events,
				    const struct loss *reported, bool only_rest, struct buffer *out,
				    struct error *err)
{
	uint64_t totals[RING_KINDS] = { 0 };
	for (size_t i = 0; i < rings->plan->specs.count; i++) {
		uint64_t lost;
		bool may_be_more = false;
		if (!ring_set_read_lost(rings, i, &lost, &may_be_more, err))
			return false;
		enum ring_kind ring = event_plan_ring_of(rings->plan, i);
		totals[ring] += lost;
		if (ring == RING_SAMPLES && lost && !only_rest &&
		    !append_lost_samples(events->all.items[i], lost, out, err))
			return false;
	}
	const struct event *first = events->all.items[0];
	return (!only_rest ||
		append_rest(first, 0, totals[RING_SAMPLES], reported->in_lost_records, out, err)) &&
	       append_rest(first, MISC_LOST_SIDE_BAND, totals[RING_SIDE_BAND], reported->side_band,
			   out, err);
}
