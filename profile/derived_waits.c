#include "profile/derived_waits.h"

/* What a span without a stack is a sample of. */
static const struct event bare = { .attr.sample_type = SAMPLE_TID | SAMPLE_TIME };
static const struct event bare_with_cpu = { .attr.sample_type =
						    SAMPLE_TID | SAMPLE_TIME | SAMPLE_CPU };

void derived_waits_free(struct derived_waits *waits)
{
	thread_times_free(&waits->times);
	buffer_free(&waits->scratch);
}

static bool make_bare_sample(struct derived_waits *waits, const struct time_span *span,
			     struct raw_record *raw, struct error *err)
{
	struct buffer *bytes = &waits->scratch;
	struct record record = {
		.raw = { .type = RECORD_SAMPLE,
			 .event = span->cpu < 0 ? &bare : &bare_with_cpu,
			 .offset = NO_OFFSET },
		.sample = { .pid = span->pid, .tid = span->tid, .cpu = span->cpu },
	};
	bytes->size = 0;
	bytes->big_endian = waits->setup->recording->big_endian;
	if (!record_encode(&record, bytes, err))
		return false;
	*raw = record.raw;
	raw->data = bytes->data;
	raw->size = (uint32_t)bytes->size;
	return true;
}

/* A stack is a raw_record, followed by its bytes. */
static bool take_span(void *context, const struct time_span *span, struct error *err)
{
	struct derived_waits *waits = context;
	bool is_wall = waits->setup->request == REQUEST_WALL;
	if (!is_wall && !time_is_wait(span->kind))
		return true;
	struct raw_record raw;
	if (span->stack.size) {
		memcpy(&raw, span->stack.data, sizeof raw);
		raw.data = span->stack.data + sizeof raw;
	} else if (!make_bare_sample(waits, span, &raw, err)) {
		return false;
	}
	raw.time = span->end;
	struct settled_sample sample = { .event = is_wall ? &wall_event : &derived_waits_event,
					 .weight = span->length,
					 .kind = span->kind };
	return waits->sink.take(waits->sink.context, &raw, sample, err);
}

static bool add(struct derived_waits *waits, struct thread_change change, enum thread_step step,
		struct error *err)
{
	waits->times.take = take_span;
	waits->times.context = waits;
	change.step = step;
	return thread_times_add(&waits->times, &change, err);
}

bool derived_waits_add_sample(struct derived_waits *waits, const struct record *sample,
			      const struct event *event, uint64_t weight, struct error *err)
{
	const struct recording *recording = waits->setup->recording;
	const struct sample *fields = &sample->sample;
	struct thread_change change = { sample->raw.time, 0,	       fields->pid,
					fields->tid,	  fields->cpu, .kind = TIME_WAITING };
	if (!change.time)
		return true;
	bool lacks_records = waits_end_at_samples(recording);
	if (lacks_records && !add(waits, change, THREAD_RUNS, err))
		return false;
	if (event == recording->events.first_of_role[ROLE_CLOCK]) {
		change.amount = weight;
		return add(waits, change, THREAD_IS_SAMPLED, err);
	}
	if (event->role != ROLE_SWITCHES || event != sample->raw.event)
		return true;

	struct buffer copy = { 0 };
	buffer_append(&copy, &sample->raw, sizeof sample->raw);
	buffer_append(&copy, sample->raw.data, sample->raw.size);
	change.stack = (struct bytes){ copy.data, copy.size };
	bool ok = (!copy.failed || FAIL_MEMORY(err)) && add(waits, change, THREAD_HAS_STACK, err) &&
		  (!lacks_records || add(waits, change, THREAD_LEAVES, err));
	buffer_free(&copy);
	return ok;
}

bool derived_waits_add_other(struct derived_waits *waits, const struct record *record,
			     struct error *err)
{
	const struct recording *recording = waits->setup->recording;
	struct thread_change change = { record->raw.time };
	waits->last_time = MAX(waits->last_time, change.time);
	/* pconv keeps switches apart from samples, and marks which of the two it lost. */
	if (record->raw.type == RECORD_LOST && change.time &&
	    (record->raw.misc & MISC_LOST_SIDE_BAND || !recording_is_by_pconv(recording)))
		return add(waits, change, THREADS_ARE_LOST, err) &&
		       add(waits, change, THREADS_ARE_FOUND, err);
	if (!thread_change_of(record, &change))
		return true;
	/* Older kernels don't flag a preemption. */
	if (change.step == THREAD_LEAVES && recording_kernel_is_before(recording, 4, 17) &&
	    change.kind == TIME_BLOCKED)
		change.kind = TIME_WAITING;
	return add(waits, change, change.step, err);
}

bool derived_waits_finish(struct derived_waits *waits, uint64_t time, struct error *err)
{
	return add(waits, (struct thread_change){ MAX(time, waits->last_time) }, THREADS_PAUSE,
		   err);
}
