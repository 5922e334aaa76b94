/* loss: counts what a recording lost, once, although several records can describe one loss. */
#pragma once

#include "format/record.h"

/* Zeroed is empty. */
struct loss {
	uint64_t in_lost_records;   /* dropped on a full ring, as the kernel reported on the way */
	uint64_t in_closing_totals; /* the same drops, as the recorder read them at the end */
	uint64_t by_hardware;
	uint64_t filtered; /* by BPF, on purpose */
	uint64_t throttles;
	uint64_t side_band; /* records that are known not to be samples, so in no total */
};

static inline void loss_add(struct loss *loss, const struct record *record)
{
	if (record->raw.type == RECORD_LOST) {
		uint64_t *total = record->raw.misc & MISC_LOST_SIDE_BAND ? &loss->side_band
									 : &loss->in_lost_records;
		*total = add_saturating(*total, record->lost.count);
	} else if (record->raw.type == RECORD_LOST_SAMPLES) {
		uint64_t *total = record->raw.misc & MISC_LOST_FILTERED ? &loss->filtered
				  : record->raw.time			? &loss->by_hardware
									: &loss->in_closing_totals;
		*total = add_saturating(*total, record->lost_samples.count);
	} else if (record->raw.type == RECORD_THROTTLE) {
		loss->throttles++;
	}
}

static inline uint64_t loss_total(const struct loss *loss)
{
	return add_saturating(MAX(loss->in_lost_records, loss->in_closing_totals),
			      loss->by_hardware);
}

/* Adds the loss of another file, whose totals say nothing of this one's records. */
static inline void loss_merge(struct loss *loss, const struct loss *other)
{
	loss->in_lost_records = add_saturating(
		loss->in_lost_records, MAX(other->in_lost_records, other->in_closing_totals));
	loss->by_hardware = add_saturating(loss->by_hardware, other->by_hardware);
	loss->filtered = add_saturating(loss->filtered, other->filtered);
	loss->throttles += other->throttles;
	loss->side_band = add_saturating(loss->side_band, other->side_band);
}
