#include "profile/waits.h"

#include "profile/event_match.h"

#define UNLISTED(slot, text)                                                        \
	{                                                                           \
		.index = (slot)-UNLISTED_EVENTS, .name = (text), .role = ROLE_WAITS \
	}

const struct event wall_event = UNLISTED(0U, WALL_EVENT_NAME);
const struct event derived_waits_event = UNLISTED(1U, WAITS_EVENT_NAME);

const struct event *event_in_slot(const struct event_list *events, uint32_t slot)
{
	return slot >= UNLISTED_EVENTS ? events->all.items[slot - UNLISTED_EVENTS]
	       : slot		       ? &derived_waits_event
				       : &wall_event;
}

enum wait_request wait_request_of(const char *event)
{
	return !event				  ? REQUEST_NOTHING
	       : !strcmp(event, WALL_EVENT_NAME)  ? REQUEST_WALL
	       : !strcmp(event, WAITS_EVENT_NAME) ? REQUEST_WAITS
						  : REQUEST_OTHER;
}

bool waits_end_at_samples(const struct recording *recording)
{
	if (!recording->traces_off_cpu)
		return false;
	for (size_t i = 0; i < recording->events.all.count; i++)
		if (recording->events.all.items[i]->attr.flags & ATTR_CONTEXT_SWITCH)
			return false;
	return true;
}

bool waits_can_be_derived(const struct recording *recording, const struct census *census)
{
	return !recording->events.first_of_role[ROLE_WAITS] &&
	       (census_count(census, RECORD_SWITCH) ||
		census_count(census, RECORD_SWITCH_CPU_WIDE) || waits_end_at_samples(recording));
}

bool waits_check_event(const struct recording *recording, const struct census *census,
		       const char *wanted, struct error *err)
{
	const struct event_list *events = &recording->events;
	enum wait_request request = wait_request_of(wanted);
	if (request == REQUEST_OTHER ||
	    (request == REQUEST_WALL && events->first_of_role[ROLE_NAMED_WALL]))
		return event_match_any(events, wanted, err);
	bool has_waits =
		events->first_of_role[ROLE_WAITS] || waits_can_be_derived(recording, census);
	if (request == REQUEST_NOTHING ||
	    (has_waits && (request == REQUEST_WAITS || events->first_of_role[ROLE_CLOCK])))
		return true;
	if (request == REQUEST_WAITS && event_match_any(events, wanted, err))
		return true;
	error_set(err, STATUS_USAGE, NO_OFFSET, "there is no event '%s': %s", wanted,
		  has_waits ? "waits can be added only to cpu-clock or task-clock, and the "
			      "recording has neither"
			    : "the recording does not tell when threads waited");
	error_hint(err, "%srecord with 'pconv record --wall'",
		   has_waits ? "for the waits alone, use --event " WAITS_EVENT_NAME "; or " : "");
	return false;
}

static bool decode_raw_data(struct record *record, bool big_endian, struct error *err)
{
	struct sample *sample = &record->sample;
	struct cursor c = cursor_over(sample->raw.data, sample->raw.size, big_endian);
	sample->pid = (int32_t)cursor_u32(&c, "pid");
	sample->tid = (int32_t)cursor_u32(&c, "tid");
	sample->period = cursor_u64(&c, "period");
	sample->callchain = cursor_words(&c, cursor_u64(&c, "count"), "call chain");
	sample->raw.size = 0;
	sample->ip = 0;
	if (cursor_ok(&c))
		return true;
	error_set(err, STATUS_UNSUPPORTED, record->raw.offset,
		  "the raw data of a sample of " WAITS_EVENT_NAME
		  " is too short for perf's layout of a wait");
	error_hint(err, "--event with another event leaves such samples out");
	return false;
}

bool wait_decode(struct record *sample, bool big_endian, enum time_kind *kind, struct error *err)
{
	const struct event *event = sample->raw.event;
	if (event->role == ROLE_UNSAMPLED)
		*kind = sample->raw.misc & MISC_STATE_UNKNOWN ? TIME_UNKNOWN : TIME_UNSAMPLED;
	else /* perf records only sleeps */
		*kind = sample->raw.misc & MISC_WAIT_PREEMPTED ? TIME_PREEMPTED : TIME_BLOCKED;
	if (!(event->attr.sample_type & SAMPLE_PERIOD))
		sample->sample.period = event->attr.period;
	return !(event->attr.sample_type & SAMPLE_RAW) || decode_raw_data(sample, big_endian, err);
}

void wait_clip(const struct sample_filter *filter, uint64_t first_time, struct record *sample,
	       uint64_t *length)
{
	uint64_t end = sample->raw.time, start = end - MIN(end, *length);
	if (!end || !(filter->from.given || filter->to.given))
		return;
	if (filter->from.given)
		start = MAX(start, time_bound_ns(filter->from, first_time));
	if (filter->to.given)
		end = MIN(end, time_bound_ns(filter->to, first_time));
	sample->raw.time = sample->sample.time = end;
	*length = end - MIN(start, end);
}

static uint64_t marker_of_mode(const struct record *sample)
{
	return (sample->raw.misc & MISC_CPU_MODE) == MODE_KERNEL ? CHAIN_KERNEL : CHAIN_USER;
}

struct words wait_mark_chain(const struct record *sample, enum time_kind kind, struct words chain,
			     uint64_t *room)
{
	uint64_t head[WAIT_MARK_WORDS];
	size_t count = 0;
	if (kind == TIME_BLOCKED || kind == TIME_PREEMPTED)
		head[count++] = kind == TIME_BLOCKED ? CHAIN_BLOCKED : CHAIN_PREEMPTED;
	head[count++] = marker_of_mode(sample);
	if (!chain_has_address(chain)) {
		uint64_t ip = sample->sample.ip;
		head[count++] = ip && ip < CHAIN_FIRST_MARKER ? ip
				: kind == TIME_UNKNOWN	      ? CHAIN_UNKNOWN_STATE
							      : CHAIN_NO_STACK;
		chain.count = 0;
	}
	for (size_t i = chain.count; i--;)
		room[count + i] = words_at(chain, i);
	memcpy(room, head, count * sizeof *room);
	return words_of(room, count + chain.count);
}
