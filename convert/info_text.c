#include "convert/info_facts.h"

#include "base/scoped.h"
#include "base/text.h"
#include "base/time_of_day.h"
#include "convert/features_json.h"
#include "profile/short_name.h"

#include <inttypes.h>

enum {
	MOST_ROWS = 10,
	LONGEST_VALUE = 76,
};

struct page {
	struct buffer *out;
	bool in_full;
};

static void append_value(struct page page, const char *text)
{
	size_t length = strlen(text), shown = length;
	if (!page.in_full && length > LONGEST_VALUE)
		for (shown = LONGEST_VALUE - 3; shown && (text[shown] & 0xc0) == 0x80;)
			shown--;
	text_append_printable(page.out, text, shown);
	buffer_append_text(page.out, shown < length ? "...\n" : "\n");
}

/* `before` stands on the same line, and counts for its length. */
static void append_function(struct page page, const char *before, const char *name)
{
	size_t start = page.out->size;
	text_append_printable(page.out, before, strlen(before));
	size_t taken = MIN(page.out->size - start, LONGEST_VALUE);
	name_append_fitted(page.out, name, page.in_full ? SIZE_MAX : LONGEST_VALUE - taken);
	buffer_append_text(page.out, "\n");
}

/* The end is rounded up, so that as --until it keeps the last sample. */
static void append_times_of_day(const struct info_facts *facts, struct buffer *out)
{
	const struct census *census = &facts->profile->census;
	int64_t start = info_instant(facts->first_clock, census->first_time);
	int64_t end = info_instant(facts->last_clock, add_saturating(census->last_time, 999999));
	if (start && end)
		buffer_printf(out, "  start      %s\n  end        %s\n",
			      time_of_day_text(start).text, time_of_day_text(end).text);
}

static void append_run(const struct info_run *run, struct buffer *out)
{
	if (!run->first.present)
		return;
	buffer_append_text(out, "  run        ");
	text_append_hex(out, (struct bytes){ run->first.id, sizeof run->first.id });
	if (run->file_count == 1)
		buffer_printf(out, ", file %" PRIu64 "\n", run->first.number);
	else
		buffer_printf(out, ", %zu files from %" PRIu64 " to %" PRIu64 "\n", run->file_count,
			      run->first.number, run->last_number);
}

static void append_overview(const struct info_facts *facts, struct buffer *out)
{
	const struct census *census = &facts->profile->census;
	text_append_printable(out, facts->name, strlen(facts->name));
	buffer_printf(out, ": %s layout%s%s%s\n", info_layout(facts),
		      facts->recording->big_endian ? ", big-endian" : "",
		      info_is_compressed(facts) ? ", compressed" : "",
		      facts->is_in_pack ? ", in a pack" : "");
	if (census->first_time)
		buffer_printf(out, "  duration   %.3f s, from %" PRIu64 ".%06" PRIu64 "\n",
			      (double)(census->last_time - census->first_time) / 1e9,
			      census->first_time / 1000000000,
			      census->first_time % 1000000000 / 1000);
	append_times_of_day(facts, out);
	append_run(&facts->run, out);
	buffer_printf(out, "  samples    %" PRIu64 "\n", census->samples);
	buffer_printf(out, "  lost       %" PRIu64 "\n", loss_total(&census->loss));
	if (census->loss.filtered)
		buffer_printf(out, "  filtered   %" PRIu64 " by BPF\n", census->loss.filtered);
	buffer_printf(out, "  throttled  %" PRIu64 " times\n", census->loss.throttles);
	const struct quality *quality = facts->quality;
	buffer_printf(out, "  cut        %" PRIu64 " stacks (%s)\n", quality->cut,
		      share_of(quality->cut, quality->samples).text);
	buffer_printf(out, "  unnamed    %" PRIu64 " stacks (%s) have a frame without a name\n",
		      quality->unnamed, share_of(quality->unnamed, quality->samples).text);
}

static void append_events(const struct info_facts *facts, struct page page)
{
	size_t count;
	struct event_facts *totals = info_events(facts, &count);
	page.out->failed |= !totals;
	bool counts = facts->profile->census.counters.count;
	buffer_printf(page.out, "\nEvents\n  %10s  %16s  name\n", "samples",
		      counts ? "count" : "weight");
	for (size_t i = 0; totals && i < count; i++) {
		const struct event_facts *event = &totals[i];
		buffer_printf(page.out, "  %10" PRIu64, event->samples);
		if (counts && !event->is_counted)
			buffer_printf(page.out, "  %16s  ", "not counted");
		else
			buffer_printf(page.out, "  %16" PRIu64 "  ",
				      counts ? event->count : event->weight);
		append_value(page, event->event->name);
	}
	free(totals);
}

static void append_processes(const struct info_facts *facts, struct page page)
{
	size_t count = facts->hotspots->processes.count;
	size_t shown = page.in_full ? count : MIN(count, MOST_ROWS);
	uint64_t samples = 0;
	for (size_t i = 0; i < count; i++)
		samples += facts->hotspots->processes.items[i].samples;
	if (count)
		buffer_printf(page.out, "\nProcesses (%zu)\n  %10s  %7s  busiest thread\n", count,
			      "samples", "pid");
	for (size_t i = 0; i < shown; i++) {
		const struct hot_process *process = &facts->hotspots->processes.items[i];
		buffer_printf(page.out, "  %10s  %7d  ", share_of(process->samples, samples).text,
			      process->pid);
		append_value(page, process->comm);
	}
}

static void append_threads(const struct info_facts *facts, struct page page)
{
	const struct thread_shares *threads = &facts->hotspots->threads;
	size_t shown = page.in_full ? threads->count : MIN(threads->count, MOST_ROWS);
	bool has_unknown = false;
	for (size_t i = 0; i < shown; i++)
		has_unknown |=
			threads->items[i].unknown > thread_share_total(&threads->items[i]) / 1000;
	buffer_printf(
		page.out,
		"\nThreads (%zu), the busiest first\n  %10s  %7s  %7s  %9s  %s%7s  name: where "
		"it was blocked most\n",
		threads->count, "time", "running", "blocked", "preempted",
		has_unknown ? "unknown  " : "", "tid");
	SCOPED(buffer) struct buffer name = { 0 };
	for (size_t i = 0; i < shown; i++) {
		const struct thread_share *thread = &threads->items[i];
		uint64_t time = thread_share_total(thread);
		buffer_printf(page.out, "  %10s  %7s  %7s  %9s  ", duration_of(time).text,
			      share_of(thread->running, time).text,
			      share_of(thread->blocked, time).text,
			      share_of(thread->preempted, time).text);
		if (has_unknown)
			buffer_printf(page.out, "%7s  ", share_of(thread->unknown, time).text);
		buffer_printf(page.out, "%7d  ", thread->tid);
		name.size = 0;
		buffer_printf(&name, "%s%s", thread->comm, thread->waits_in ? ": " : "");
		append_function(page, buffer_text(&name), thread->waits_in ? thread->waits_in : "");
	}
	page.out->failed |= name.failed;
}

static void append_functions(const struct info_facts *facts, struct page page)
{
	if (!facts->hotspots->functions.count)
		return;
	const struct summary_event *event = &facts->profile->summary.events.items[0];
	buffer_append_text(page.out, "\nHottest functions by ");
	append_value(page, event->name);
	bool is_wall = info_shows_wall(facts) && !event->has_unmarked_waits;
	buffer_printf(page.out, "  %10s  %7s  %sname\n", "self", "total",
		      is_wall ? "running  waiting  " : "");
	for (size_t i = 0; i < facts->hotspots->functions.count; i++) {
		const struct ranked *function = &facts->hotspots->functions.items[i];
		buffer_printf(page.out, "  %10s  %7s  ",
			      share_of(function->self, event->weight).text,
			      share_of(function->total, event->weight).text);
		if (is_wall)
			buffer_printf(
				page.out, "%7s  %7s  ",
				share_of(function->self - function->waiting - function->unknown,
					 event->weight)
					.text,
				share_of(function->waiting, event->weight).text);
		append_function(page, "", function->name);
	}
}

static void append_lines(struct buffer *out, const char *first_prefix, const char *text)
{
	for (const char *prefix = first_prefix; *text; prefix = "    ") {
		size_t length = strcspn(text, "\n");
		buffer_append_text(out, prefix);
		text_append_printable(out, text, length);
		buffer_append_text(out, "\n");
		text += length + (text[length] != 0);
	}
}

static void append_problem(void *context, const struct notice *problem)
{
	append_lines(context,
		     problem->level == NOTICE_WARNING ? "  warning: " : "  note: ", problem->text);
	if (problem->remedy)
		append_lines(context, "    ", problem->remedy);
}

static void append_records(const struct census *census, struct buffer *out)
{
	buffer_append_text(out, "\nRecords\n");
	for (size_t i = 0; i < census->types.count; i++) {
		char scratch[24];
		buffer_printf(out, "  %10" PRIu64 "  %s\n", census->types.items[i].count,
			      info_type_name(census->types.items[i].type, scratch));
	}
}

/* Text and command lines stand as they are; anything with more structure is shown as JSON. */
static bool append_feature(struct page page, const char *name, const json_t *value)
{
	SCOPED(buffer) struct buffer text = { 0 };
	size_t words = 0;
	while (json_is_string(json_array_get(value, words)))
		words++;
	if (json_is_string(value)) {
		buffer_append_text(&text, json_string_value(value));
	} else if (words && words == json_array_size(value)) {
		for (size_t i = 0; i < words; i++)
			buffer_printf(&text, "%s%s", i ? " " : "",
				      json_string_value(json_array_get(value, i)));
	} else {
		size_t size = json_dumpb(value, NULL, 0, JSON_ENCODE_ANY);
		char *room = (char *)buffer_reserve(&text, size);
		if (!size || !room || json_dumpb(value, room, size, JSON_ENCODE_ANY) != size)
			return false;
		text.size = size;
	}
	buffer_printf(page.out, "  %-16s  ", name);
	append_value(page, buffer_text(&text));
	return !text.failed;
}

static bool append_features(const struct recording *recording, struct page page, struct error *err)
{
	json_t *features = features_json(recording);
	if (!features)
		return FAIL_MEMORY(err);
	buffer_append_text(page.out, json_object_size(features) ? "\nFeatures\n" : "");
	bool ok = true;
	for (void *at = json_object_iter(features); ok && at;
	     at = json_object_iter_next(features, at))
		ok = append_feature(page, json_object_iter_key(at), json_object_iter_value(at));
	json_decref(features);
	return ok || FAIL_MEMORY(err);
}

bool info_append_text(const struct info_facts *facts, bool in_full, struct buffer *out,
		      struct error *err)
{
	struct page page = { out, in_full };
	append_overview(facts, out);
	append_events(facts, page);
	append_processes(facts, page);
	if (info_shows_wall(facts))
		append_threads(facts, page);
	append_functions(facts, page);
	if (in_full)
		append_records(&facts->profile->census, out);
	if (in_full && !append_features(facts->recording, page, err))
		return false;

	buffer_append_text(out, "\nDiagnosis\n");
	size_t without_problems = out->size;
	if (!info_diagnose(facts, (struct notifier){ append_problem, NULL, out }, err))
		return false;
	if (out->size == without_problems)
		buffer_append_text(out, "  no problems found\n");
	return true;
}
