#include "jobs/record/unwinder.h"

#include "convert/diagnosis.h"

enum {
	LARGEST_RECORD = 65528,
};

bool unwinder_takes(const struct attr *attr)
{
	/* CALL_GRAPH_DWARF, whose copies are stored as they are, leaves the user chain out. */
	return (attr->sample_type & SAMPLE_STACK_USER) &&
	       !(attr->flags & ATTR_EXCLUDE_CALLCHAIN_USER);
}

struct attr unwinder_output_attr(const struct attr *attr)
{
	struct attr output = *attr;
	if (unwinder_takes(attr)) {
		output.sample_type &= ~(uint64_t)(SAMPLE_REGS_USER | SAMPLE_STACK_USER);
		output.regs_user = output.stack_user = 0;
		output.max_stack = UINT16_MAX; /* a chain of 127 frames is not thereby a cut one */
	}
	return output;
}

static const struct event *stored_event(const struct unwinder *unwinder, const struct event *event)
{
	return unwinder->recording->events.all.items[event->index];
}

/* Recursion can make a chain that is longer than a record. */
static bool fit_chain(struct unwinder *unwinder, const struct record *record, struct words *chain,
		      struct error *err)
{
	const struct sample *sample = &record->sample;
	size_t others = record->raw.size - 8 * sample->callchain.count - sample->user_stack_size;
	others = MAX(others,
		     stored_event(unwinder, record->raw.event)->simple_size + RECORD_HEADER_SIZE);
	size_t room = (LARGEST_RECORD - others) / 8;
	if (chain->count <= room)
		return true;
	struct buffer *shortened = &unwinder->shortened;
	shortened->size = 0;
	uint64_t mark[CUT_MOST_WORDS];
	size_t kept = room - CUT_MOST_WORDS, mark_size = cut_encode(CUT_LONGEST_CHAIN, mark);
	/* A marker without an address would count towards the cause. */
	while (words_at(*chain, kept - 1) >= CHAIN_FIRST_MARKER)
		kept--;
	buffer_append(shortened, chain->data, 8 * kept);
	buffer_append(shortened, mark, 8 * mark_size);
	*chain = (struct words){ shortened->data, kept + mark_size, HOST_BIG_ENDIAN };
	return !shortened->failed || FAIL_MEMORY(err);
}

static bool write_sample(struct unwinder *unwinder, const struct resolved_sample *sample,
			 struct error *err)
{
	struct record record = *sample->record;
	struct words chain = sample->chain;
	if (!fit_chain(unwinder, &record, &chain, err))
		return false;
	unwinder->samples++;
	bool was_shortened = chain.count < sample->chain.count;
	if ((was_shortened || sample->cut) &&
	    !cut_tally_add(&unwinder->cuts, was_shortened ? CUT_LONGEST_CHAIN : sample->cut,
			   was_shortened ? (struct cut_place){ 0 } : sample->cut_place, false))
		return FAIL_MEMORY(err);

	struct buffer *encoded = &unwinder->encoded;
	record.sample.callchain = chain;
	record.raw.event = stored_event(unwinder, record.raw.event);
	if (record.raw.event->role == ROLE_WAITS)
		return unwinder->wait_stacks.take(unwinder->wait_stacks.context, &record, chain,
						  err);
	encoded->size = 0;
	return record_encode(&record, encoded, err) &&
	       outlet_add(unwinder->output, (struct bytes){ encoded->data, encoded->size }, err);
}

static bool write_samples(void *context, const struct sample_group *group, struct error *err)
{
	for (size_t i = 0; i < group->count; i++) {
		const struct event *event = group->samples[i].event;
		/* A wait that has the stored event itself is written already. */
		const struct event *stored = stored_event(context, event);
		if ((unwinder_takes(&event->attr) ||
		     (stored->role == ROLE_WAITS && stored != event)) &&
		    !write_sample(context, &group->samples[i], err))
			return false;
	}
	return true;
}

struct sink unwinder_sink(struct unwinder *unwinder)
{
	unwinder->encoded.big_endian = unwinder->shortened.big_endian = HOST_BIG_ENDIAN;
	return (struct sink){ .resolution = RESOLVE_CHAIN,
			      .take = write_samples,
			      .context = unwinder };
}

void unwinder_free(struct unwinder *unwinder)
{
	buffer_free(&unwinder->encoded);
	buffer_free(&unwinder->shortened);
	drop_cut_tally(&unwinder->cuts);
}

bool unwinder_has_many_cuts(const struct unwinder *unwinder)
{
	return live_cuts_are_noteworthy(unwinder->cuts.total, unwinder->samples);
}

void unwinder_forget_cuts(struct unwinder *unwinder)
{
	drop_cut_tally(&unwinder->cuts);
	unwinder->cuts = (struct cut_tally){ 0 };
	unwinder->samples = 0;
}

bool unwinder_tell_of_cuts(const struct unwinder *unwinder, bool names_functions,
			   const struct notifier *notifier, struct error *err)
{
	struct cut_report report;
	if (!unwinder_has_many_cuts(unwinder))
		return true;
	if (!cut_tally_report(&unwinder->cuts, names_functions, &report, err))
		return false;
	diagnose_live_cuts(unwinder->cuts.total, unwinder->samples, &report, notifier);
	return true;
}
