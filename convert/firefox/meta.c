#include "convert/firefox/meta.h"

#include "base/scoped.h"
#include "convert/firefox/samples.h"
#include "profile/waits.h"

#include <inttypes.h>

enum {
	PROCESSED_VERSION = 55,
	GECKO_VERSION = 31, /* of Firefox's own format at that time */
	NS_PER_SECOND = 1000 * 1000 * 1000,
	USUAL_INTERVAL_NS = 1000 * 1000,
	MOST_SHOWN_AT_FIRST = 32, /* tracks */
};

/* The time between samples, where the event has one. */
static uint64_t interval_ns(const struct timeline *timeline, const struct event_list *events)
{
	const struct event_tallies *tallies = &timeline->profile->tallies;
	const struct event *event = NULL;
	for (uint32_t slot = 0; !event && slot < tallies->count; slot++)
		if (!tallies->items[slot].in_summary)
			event = event_in_slot(events, slot);
	if (event == &wall_event)
		event = events->first_of_role[ROLE_CLOCK];
	if (!event || !event->attr.period)
		return USUAL_INTERVAL_NS;
	if (event->attr.flags & ATTR_FREQ)
		return MAX(NS_PER_SECOND / event->attr.period, 1);
	return event->role == ROLE_CLOCK ? MIN(event->attr.period, NS_PER_SECOND)
					 : USUAL_INTERVAL_NS;
}

static void put_times(struct buffer *out, const struct timeline *timeline,
		      const struct recording *recording)
{
	struct clock_data clock = recording_clock(recording);
	uint64_t interval = interval_ns(timeline, &recording->events);
	put_milliseconds(out, "interval", interval);
	put_milliseconds(out, "startTime",
			 clock.present && timeline->start ? clock_wall_time(clock, timeline->start)
							  : 0);
	json_put_uint(out, "profilingStartTime", 0);
	/* A sample at the very end of the range would not count. */
	put_milliseconds(out, "profilingEndTime", timeline->end - timeline->start + interval);

	/* With the second unit, the viewer draws the event's rate as a share of its highest. */
	json_open_object(out, "sampleUnits");
	json_put_text(out, "time", "ms");
	json_put_text(out, "eventDelay", "ms");
	json_put_text(out, "threadCPUDelta",
		      firefox_weighs_time(timeline) ? "ns" : "variable CPU cycles");
	json_close_object(out);
}

static void put_categories(struct buffer *out)
{
	/* The first grey one is the viewer's default. */
	static const struct {
		const char *name, *color;
	} categories[CATEGORIES] = {
		[CATEGORY_OTHER] = { "Other", "grey" },
		[CATEGORY_USER] = { "User", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "orange" },
		[CATEGORY_JIT] = { "JIT", "green" },
		[CATEGORY_BLOCKED] = { "Blocked", "blue" },
		[CATEGORY_PREEMPTED] = { "Preempted", "red" },
		[CATEGORY_WAITING] = { "Waiting", "lightblue" },
		[CATEGORY_TRACEPOINT] = { "Tracepoint", "purple" },
		[CATEGORY_THREAD] = { "Thread", "brown" },
	};
	json_open_array(out, "categories");
	for (size_t i = 0; i < CATEGORIES; i++) {
		json_open_object(out, NULL);
		json_put_text(out, "name", categories[i].name);
		json_put_text(out, "color", categories[i].color);
		json_put_literal(out, "subcategories", "[\"Other\"]");
		json_close_object(out);
	}
	json_close_array(out);
}

/* Left to itself, the viewer hides the threads that ran little, and so those that waited most. */
static void put_shown_tracks(struct buffer *out, const struct timeline *timeline)
{
	size_t sampled = 0;
	for (size_t i = 0; i < timeline->tracks.count; i++)
		sampled += timeline->tracks.items[i].samples.count > 0;
	if (!timeline->waited_ns || sampled > MOST_SHOWN_AT_FIRST)
		return;
	json_open_array(out, "initialVisibleThreads");
	for (size_t i = 0; i < timeline->tracks.count; i++)
		if (timeline->tracks.items[i].samples.count)
			json_put_uint(out, NULL, i);
	json_close_array(out);
}

static void put_machine(struct buffer *out, const struct recording *recording)
{
	if (recording->cpu_description)
		json_put_text(out, "CPUName", recording->cpu_description);
	if (recording->cpus_online)
		json_put_uint(out, "logicalCPUs", recording->cpus_online);
	if (recording->arch)
		json_put_text(out, "abi", recording->arch);
}

/* Sections of text, which the viewer shows under "Profile Info". */

static void open_section(struct buffer *out, const char *label)
{
	json_open_object(out, NULL);
	json_put_text(out, "label", label);
	json_open_array(out, "entries");
}

static void put_entry(struct buffer *out, const char *label, const char *text)
{
	if (!text)
		return;
	json_open_object(out, NULL);
	json_put_text(out, "label", label);
	json_put_text(out, "format", "string");
	json_put_text(out, "value", text);
	json_close_object(out);
}

static void close_section(struct buffer *out)
{
	json_close_array(out);
	json_close_object(out);
}

static void put_recording(struct buffer *out, const struct timeline *timeline,
			  const struct recording *recording)
{
	const struct summary *summary = &timeline->profile->summary;
	open_section(out, "Recording");
	if (summary->events.count) {
		put_entry(out, "Event", summary->events.items[0].name);
		put_entry(out, "Weights",
			  firefox_weighs_time(timeline) ? "time"
							: "counts of the event, not of samples");
	}
	put_entry(out, "Host", recording->hostname);
	put_entry(out, "Kernel", recording->os_release);

	SCOPED(buffer) struct buffer text = { 0 };
	for (size_t i = 0; i < recording->command_line.count; i++)
		buffer_printf(&text, "%s%s", i ? " " : "", recording->command_line.items[i]);
	put_entry(out, "Command", text.size ? buffer_text(&text) : NULL);
	text.size = 0;
	buffer_printf(&text, "%" PRIu64 ".%09" PRIu64, timeline->start / NS_PER_SECOND,
		      timeline->start % NS_PER_SECOND);
	put_entry(out, "Start on the recording's clock", buffer_text(&text));
	out->failed |= text.failed;
	close_section(out);
}

static void put_extra(struct buffer *out, const struct timeline *timeline,
		      const struct recording *recording, const struct firefox_options *options)
{
	json_open_array(out, "extra");
	put_recording(out, timeline, recording);
	if (options->label_count) {
		open_section(out, "Labels");
		for (size_t i = 0; i < options->label_count; i++)
			put_entry(out, options->labels[i].key, options->labels[i].value);
		close_section(out);
	}
	if (options->log->notices.count) {
		open_section(out, "Notes and warnings");
		for (size_t i = 0; i < options->log->notices.count; i++) {
			const struct notice *notice = &options->log->notices.items[i];
			put_entry(out, notice->level == NOTICE_WARNING ? "Warning" : "Note",
				  notice->text);
		}
		close_section(out);
	}
	json_close_array(out);
}

void firefox_put_meta(struct buffer *out, const struct timeline *timeline,
		      const struct recording *recording, const struct firefox_options *options,
		      const struct buffer *schemas)
{
	json_open_object(out, "meta");
	json_put_uint(out, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_put_uint(out, "version", GECKO_VERSION);
	json_put_text(out, "product", options->title);
	json_put_text(out, "importedFrom", "pconv");
	json_put_uint(out, "processType", 0);
	json_put_uint(out, "stackwalk", 1);
	/* Else the viewer would ask a symbol server. */
	json_put_bool(out, "symbolicated", true);
	json_put_bool(out, "symbolicationNotSupported", true);
	json_put_bool(out, "usesOnlyOneStackType", true);
	json_put_bool(out, "sourceCodeIsNotOnSearchfox", true);
	put_times(out, timeline, recording);
	put_machine(out, recording);
	put_categories(out);
	json_put_key(out, "markerSchema");
	buffer_append(out, schemas->data, schemas->size);
	put_shown_tracks(out, timeline);
	put_extra(out, timeline, recording, options);
	json_close_object(out);
}
