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

/* Recursion can make a chain that is longer than a record. */
static bool fit_chain(struct unwinder *unwinder, const struct record *record, struct words *chain,
		      struct error *err)
{
	const struct sample *sample = &record->sample;
	size_t others = record->raw.size - 8 * sample->callchain.count - sample->user_stack_size;
	size_t room = (LARGEST_RECORD - others) / 8;
	if (chain->count <= room)
		return true;
	struct buffer *shortened = &unwinder->shortened;
	shortened->size = 0;
	buffer_append(shortened, chain->data, 8 * (room - 1));
	buffer_append_uint(shortened, CHAIN_TRUNCATED, 8);
	*chain = (struct words){ shortened->data, room, HOST_BIG_ENDIAN };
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
	unwinder->cuts[chain.count < sample->chain.count ? CUT_DEPTH_LIMIT : sample->cut]++;

	struct buffer *encoded = &unwinder->encoded;
	record.sample.callchain = chain;
	record.raw.event = unwinder->recording->events.all.items[record.raw.event->index];
	encoded->size = 0;
	return record_encode(&record, encoded, err) &&
	       write_behind_add(unwinder->output, (struct bytes){ encoded->data, encoded->size },
				err);
}

static bool write_samples(void *context, const struct sample_group *group, struct error *err)
{
	for (size_t i = 0; i < group->count; i++)
		if (unwinder_takes(&group->samples[i].event->attr) &&
		    !write_sample(context, &group->samples[i], err))
			return false;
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
}

void unwinder_tell_of_cuts(const struct unwinder *unwinder, const struct notifier *notifier)
{
	uint64_t samples = unwinder->samples, cut = samples - unwinder->cuts[CUT_NONE];
	diagnose_live_cuts(cut, samples, cut_commonest(unwinder->cuts), notifier);
}
