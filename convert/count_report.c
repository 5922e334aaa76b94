#include "convert/count_report.h"

#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	THREAD_COLUMNS = 24,
};

/* A line's figures, worked out once for whichever format shows them. */
struct figures {
	const struct counter_value *value;
	enum counter_state state;
	char time[32];	    /* of the interval's end, or "" */
	const char *thread; /* "comm-tid", or "" for none; NULL without that column */
	char shown[48];
	uint64_t count;
	struct counter_reading raw;
	double running_percent;
	bool has_error;
	double error_percent;
	double metric;
	const char *metric_unit; /* NULL without a metric */
};

void drop_count_report(struct count_report *report)
{
	free(report->lines.items);
	free(report->shown.items);
	arena_free(&report->texts);
}

static void spread_add(struct spread *spread, double value)
{
	double off = value - spread->mean;
	spread->mean += off / ++spread->count;
	spread->squares += off * (value - spread->mean);
}

/* The standard error of the mean. */
static double spread_error(const struct spread *spread)
{
	return spread->count > 1 ? sqrt(spread->squares / (spread->count - 1) / spread->count) : 0;
}

static double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

static bool add_line(struct count_report *report, struct counter_value value)
{
	const char **texts[] = { &value.name, &value.cgroup, &value.unit };
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		if (!*texts[i])
			continue;
		*texts[i] = arena_text(&report->texts, *texts[i], strlen(*texts[i]));
		if (!*texts[i])
			return false;
	}
	value.total = EMPTY_COUNTER_TOTAL;
	return ARRAY_PUSH(&report->lines, (struct count_line){ value }) &&
	       ARRAY_RESERVE(&report->shown, report->lines.count);
}

static struct counter_total total_of(const struct count_report *report,
				     const struct counter_value *value, struct count_times times)
{
	struct counter_total total = value->total;
	if (value->tool == TOOL_USER_TIME || value->tool == TOOL_SYSTEM_TIME) {
		uint64_t ns = value->tool == TOOL_USER_TIME ? times.user_ns : times.system_ns;
		struct counter_reading reading = { ns, times.elapsed_ns, times.elapsed_ns };
		return times.has_usage ? counter_total_of(reading) : EMPTY_COUNTER_TOTAL;
	}
	if (report->style.unscaled)
		total.count = total.raw.value;
	return total;
}

bool count_report_add(struct count_report *report, const struct counter_value *values, size_t count,
		      struct count_times times, struct error *err)
{
	for (size_t i = 0; !report->runs && report->lines.count < count; i++)
		if (!add_line(report, values[i]))
			return FAIL_MEMORY(err);
	for (size_t i = 0; i < MAX(count, report->lines.count); i++) {
		struct count_line *line = &report->lines.items[i];
		if (count != report->lines.count || line->value.cpu != values[i].cpu ||
		    line->value.thread.tid != values[i].thread.tid)
			return FAIL(err, STATUS_SYSTEM, "the %s changed between runs",
				    report->style.per_thread ? "threads" : "online CPUs");
		struct counter_total total = total_of(report, &values[i], times);
		counter_total_add(&line->value.total, &total);
		if (counter_has_count(total.state))
			spread_add(&line->spread, (double)total.count);
	}
	report->runs++;
	spread_add(&report->elapsed, (double)times.elapsed_ns);
	if (times.has_usage) {
		spread_add(&report->user, (double)times.user_ns);
		spread_add(&report->system, (double)times.system_ns);
	}
	return true;
}

/* What follows `base` in `name` if that is only modifiers; else NULL. */
static const char *modifiers_after(const char *name, const char *base)
{
	if (!text_starts_with(name, base))
		return NULL;
	name += strlen(base);
	return !*name || *name == ':' ? name : NULL;
}

static bool is_sound(const struct count_line *line)
{
	return line->value.total.state == COUNTER_COMPLETE ||
	       line->value.total.state == COUNTER_MULTIPLEXED;
}

/* The mean of `base`, if it was counted in the same modes and the same place as `like`; or 0. */
static double mean_of(const struct count_report *report, const struct count_line *like,
		      const char *base, const char *modifiers)
{
	for (size_t i = 0; i < report->lines.count; i++) {
		const struct count_line *line = &report->lines.items[i];
		if (line->value.cpu != like->value.cpu ||
		    line->value.thread.tid != like->value.thread.tid || !is_sound(line))
			continue;
		const char *own = modifiers_after(line->value.name, base);
		const char *a = line->value.cgroup, *b = like->value.cgroup;
		if (own && !strcmp(own, modifiers) && (a && b ? !strcmp(a, b) : a == b))
			return line->spread.mean;
	}
	return 0;
}

static void find_metric(const struct count_report *report, const struct count_line *line,
			struct figures *figures)
{
	static const struct {
		const char *event, *per; /* NULL for the elapsed time */
		double factor;
		const char *unit;
	} metrics[] = {
		{ "task-clock", NULL, 1, "CPUs utilized" },
		{ "cpu-clock", NULL, 1, "CPUs utilized" },
		{ "cycles", "task-clock", 1, "GHz" },
		{ "cycles", "cpu-clock", 1, "GHz" },
		{ "instructions", "cycles", 1, "insn per cycle" },
		{ "branch-misses", "branches", 100, "% of all branches" },
		{ "cache-misses", "cache-references", 100, "% of all cache refs" },
		{ "L1-dcache-load-misses", "L1-dcache-loads", 100, "% of all L1-dcache loads" },
		{ "LLC-load-misses", "LLC-loads", 100, "% of all LLC loads" },
	};
	if (!is_sound(line) || report->style.unscaled)
		return;
	for (size_t i = 0; i < COUNT_OF(metrics); i++) {
		const char *modifiers = modifiers_after(line->value.name, metrics[i].event);
		if (!modifiers)
			continue;
		double per = metrics[i].per
				     ? mean_of(report, line, metrics[i].per, modifiers)
				     : report->elapsed.mean - (double)report->printed_until_ns;
		if (per > 0) {
			figures->metric = metrics[i].factor * line->spread.mean / per;
			figures->metric_unit = metrics[i].unit;
			return;
		}
	}
}

static struct figures work_out(const struct count_report *report, const struct count_line *line,
			       bool is_interval)
{
	const struct counter_total *total = &line->value.total;
	unsigned runs = MAX(line->spread.count, 1);
	struct figures figures = {
		.value = &line->value,
		.state = total->state,
		.count = total->count / runs,
		.raw = { total->raw.value / runs, total->raw.enabled_ns / runs,
			 total->raw.running_ns / runs },
		.running_percent = 100,
		.has_error = report->runs > 1,
		.error_percent = percent(spread_error(&line->spread), line->spread.mean),
	};
	if (total->raw.enabled_ns)
		figures.running_percent =
			percent((double)total->raw.running_ns, (double)total->raw.enabled_ns);
	if (is_interval)
		snprintf(figures.time, sizeof figures.time, "%.9f", report->elapsed.mean / 1e9);

	if (!counter_has_count(total->state))
		snprintf(figures.shown, sizeof figures.shown, "<%s>",
			 counter_state_name(total->state));
	else if (line->value.scale != 1)
		snprintf(figures.shown, sizeof figures.shown, report->style.json ? "%.6f" : "%.2f",
			 line->spread.mean * line->value.scale);
	else
		snprintf(figures.shown, sizeof figures.shown, "%" PRIu64, figures.count);
	find_metric(report, line, &figures);
	return figures;
}

static void append_text(struct buffer *out, const char *text)
{
	text_append_printable(out, text, strlen(text));
}

static void pad_to(struct buffer *out, size_t end)
{
	if (out->size < end)
		buffer_printf(out, "%*s", (int)(end - out->size), "");
}

static void print_text(const struct figures *figures, struct buffer *out)
{
	const struct counter_value *value = figures->value;
	if (*figures->time)
		buffer_printf(out, "%16s ", figures->time);
	if (value->cpu >= 0)
		buffer_printf(out, "CPU%-4d ", value->cpu);
	if (figures->thread) {
		size_t columns = MIN(text_columns(figures->thread), THREAD_COLUMNS);
		buffer_printf(out, "%*s%s ", (int)(THREAD_COLUMNS - columns), "", figures->thread);
	}
	size_t start = out->size;
	buffer_printf(out, "%18s %-4s ", figures->shown, value->unit ? value->unit : "");
	append_text(out, value->name);
	if (value->cgroup) {
		pad_to(out, start + 48);
		buffer_append_text(out, " ");
		append_text(out, value->cgroup);
	}
	if (figures->metric_unit) {
		pad_to(out, start + 50);
		buffer_printf(out, " # %8.3f %s", figures->metric, figures->metric_unit);
	}
	if (figures->has_error && counter_has_count(figures->state)) {
		pad_to(out, start + 76);
		buffer_printf(out, "  ( +- %5.2f%% )", figures->error_percent);
	}
	if (figures->state == COUNTER_MULTIPLEXED || figures->state == COUNTER_UNKNOWN)
		pad_to(out, start + 50);
	if (figures->state == COUNTER_MULTIPLEXED)
		buffer_printf(out, "  (multiplexed, %.2f%%)", figures->running_percent);
	if (figures->state == COUNTER_UNKNOWN)
		buffer_append_text(out, "  (unknown)");
	buffer_append_text(out, "\n");
}

/* Quoted only where it must be, so that `cut` works on the rest. */
static void print_field(struct buffer *out, const char *text, const char *separator)
{
	bool quoted = strstr(text, separator) || strpbrk(text, "\"\n");
	if (quoted)
		buffer_append_text(out, "\"");
	for (; *text; text++)
		buffer_append(out, *text == '"' ? "\"\"" : text, 1 + (*text == '"'));
	buffer_printf(out, "%s%s", quoted ? "\"" : "", separator);
}

static void print_csv(const struct figures *figures, const char *separator, struct buffer *out)
{
	const struct counter_value *value = figures->value;
	if (*figures->time)
		print_field(out, figures->time, separator);
	if (value->cpu >= 0)
		buffer_printf(out, "CPU%d%s", value->cpu, separator);
	if (figures->thread)
		print_field(out, figures->thread, separator);
	print_field(out, figures->shown, separator);
	print_field(out, value->unit ? value->unit : "", separator);
	print_field(out, value->name, separator);
	if (value->cgroup)
		print_field(out, value->cgroup, separator);
	if (figures->has_error)
		buffer_printf(out, "%.2f%%%s", figures->error_percent, separator);
	buffer_printf(out, "%" PRIu64 "%s%.2f%s", figures->raw.running_ns, separator,
		      figures->running_percent, separator);
	if (figures->metric_unit)
		buffer_printf(out, "%.3f%s%s\n", figures->metric, separator, figures->metric_unit);
	else
		buffer_printf(out, "%s%s\n", separator,
			      figures->state == COUNTER_UNKNOWN ? "unknown" : "");
}

static void put_counts(const struct figures *figures, struct buffer *out)
{
	json_put_text(out, "state", counter_state_name(figures->state));
	if (figures->value->total.caveat)
		json_put_text(out, "caveat", figures->value->total.caveat);
	if (counter_has_count(figures->state)) {
		json_put_uint(out, "count", figures->count);
		json_put_uint(out, "raw", figures->raw.value);
	} else {
		json_put_null(out, "count");
		json_put_null(out, "raw");
	}
	json_put_uint(out, "event-enabled", figures->raw.enabled_ns);
}

static void print_json(const struct figures *figures, struct buffer *out)
{
	const struct counter_value *value = figures->value;
	char number[32];
	json_open_object(out, NULL);
	if (*figures->time)
		buffer_printf(out, "\"interval\":%s", figures->time);
	if (value->cpu >= 0) {
		snprintf(number, sizeof number, "%d", value->cpu);
		json_put_text(out, "cpu", number);
	}
	if (figures->thread && *figures->thread) {
		json_put_text(out, "thread", figures->thread);
		json_put_uint(out, "pid", (uint64_t)value->thread.pid);
		json_put_uint(out, "tid", (uint64_t)value->thread.tid);
	}
	json_put_text(out, "counter-value", figures->shown);
	json_put_text(out, "unit", value->unit ? value->unit : "");
	json_put_text(out, "event", value->name);
	if (value->cgroup)
		json_put_text(out, "cgroup", value->cgroup);
	if (figures->has_error)
		json_put_double(out, "variance", figures->error_percent);
	json_put_uint(out, "event-runtime", figures->raw.running_ns);
	json_put_double(out, "pcnt-running", figures->running_percent);
	if (figures->metric_unit) {
		snprintf(number, sizeof number, "%.6f", figures->metric);
		json_put_text(out, "metric-value", number);
		json_put_text(out, "metric-unit", figures->metric_unit);
	}
	put_counts(figures, out);
	json_close_object(out);
	buffer_append_text(out, "\n");
}

static bool is_text(const struct count_report *report)
{
	return !report->style.json && !report->style.separator;
}

/* Warns once for each event and caveat. CSV and JSON have the caveat in the line instead. */
static void warn_of_caveats(struct count_report *report)
{
	for (size_t i = 0; is_text(report) && i < report->lines.count; i++) {
		struct count_line *line = &report->lines.items[i];
		const struct counter_total *total = &line->value.total;
		if (!total->caveat || total->caveat == line->warned)
			continue;
		SCOPED(buffer) struct buffer names = { 0 };
		const char *last = "";
		for (size_t j = i; j < report->lines.count; j++) {
			struct count_line *other = &report->lines.items[j];
			if (other->value.total.caveat != total->caveat)
				continue;
			other->warned = total->caveat;
			if (strcmp(last, other->value.name) != 0)
				buffer_printf(&names, "%s%s", *last ? ", " : "", other->value.name);
			last = other->value.name;
		}
		notify(report->notifier, NOTICE_WARNING, "%s: the count is %s: %s",
		       buffer_text(&names), counter_state_name(total->state), total->caveat);
	}
}

static int largest_first(const void *left, const void *right)
{
	const struct count_line *a = *(const struct count_line *const *)left;
	const struct count_line *b = *(const struct count_line *const *)right;
	if (a->spread.mean != b->spread.mean)
		return a->spread.mean > b->spread.mean ? -1 : 1;
	return (a > b) - (a < b);
}

static bool is_idle(const struct count_line *line)
{
	const struct counter_total *total = &line->value.total;
	return total->state == COUNTER_NOT_COUNTED
		       ? !total->raw.enabled_ns
		       : total->state == COUNTER_COMPLETE && !total->count;
}

/* Of a whole machine's threads, most have nothing to tell. */
static bool is_left_out(const struct count_report *report, const struct count_line *line,
			bool follows_another)
{
	return report->target->all_cpus && line->value.thread.tid &&
	       (is_idle(line) ||
		(follows_another && line->value.total.state == COUNTER_NOT_SUPPORTED));
}

/* Each event's threads are sorted by their counts. */
static void choose_lines(struct count_report *report)
{
	const struct count_line *lines = report->lines.items, **shown = report->shown.items;
	size_t count = 0;
	for (size_t i = 0; i < report->lines.count;) {
		size_t first = count;
		do {
			if (!is_left_out(report, &lines[i], count > first))
				shown[count++] = &lines[i];
			i++;
		} while (i < report->lines.count && lines[i].value.thread.tid &&
			 lines[i].value.family == lines[i - 1].value.family);
		qsort(shown + first, count - first, sizeof *shown, largest_first);
	}
	report->shown.count = count;
}

/* A program chooses its threads' names, so only JSON, which escapes them, gets them as they are. */
static const char *label_thread(const struct count_report *report,
				const struct counter_thread *thread, struct buffer *label)
{
	label->size = 0;
	if (report->style.json)
		buffer_append_text(label, thread->comm);
	else
		append_text(label, thread->comm);
	if (thread->tid)
		buffer_printf(label, "-%d", thread->tid);
	return buffer_text(label);
}

static void print_lines(struct count_report *report, bool is_interval, struct buffer *out)
{
	SCOPED(buffer) struct buffer label = { 0 };
	warn_of_caveats(report);
	choose_lines(report);
	for (size_t i = 0; i < report->shown.count; i++) {
		struct figures figures = work_out(report, report->shown.items[i], is_interval);
		if (report->style.per_thread)
			figures.thread = label_thread(report, &figures.value->thread, &label);
		out->failed |= label.failed;
		if (report->style.json)
			print_json(&figures, out);
		else if (report->style.separator)
			print_csv(&figures, report->style.separator, out);
		else
			print_text(&figures, out);
	}
}

static void print_heading(const struct count_report *report, struct buffer *out)
{
	const struct target_request *target = report->target;
	buffer_append_text(out, "\n Performance counter stats for ");
	if (target->pids || target->tids) {
		buffer_printf(out, "%s id '%s", target->pids ? "process" : "thread",
			      target->pids ? target->pids : target->tids);
	} else if (target->user) {
		buffer_append_text(out, "user '");
		append_text(out, target->user);
	} else if (target->cpus && (target->all_cpus || !target->command)) {
		buffer_printf(out, "'CPU(s) %s", target->cpus);
	} else if (target->all_cpus || target->cgroups) {
		buffer_append_text(out, "'system wide");
	} else {
		for (char *const *word = target->command; *word; word++) {
			buffer_append_text(out, word == target->command ? "'" : " ");
			append_text(out, *word);
		}
	}
	if (report->runs > 1)
		buffer_printf(out, "' (%u runs):\n\n", report->runs);
	else
		buffer_append_text(out, "':\n\n");
}

static void print_times(const struct count_report *report, struct buffer *out)
{
	const struct spread *elapsed = &report->elapsed;
	buffer_printf(out, "\n%18.9f", elapsed->mean / 1e9);
	if (report->runs > 1)
		buffer_printf(out, " +- %.9f seconds time elapsed  ( +- %5.2f%% )\n\n",
			      spread_error(elapsed) / 1e9,
			      percent(spread_error(elapsed), elapsed->mean));
	else
		buffer_append_text(out, " seconds time elapsed\n\n");
	if (report->user.count)
		buffer_printf(out, "%18.9f seconds user\n%18.9f seconds sys\n\n",
			      report->user.mean / 1e9, report->system.mean / 1e9);
}

void count_report_print(struct count_report *report, struct buffer *out)
{
	if (is_text(report))
		print_heading(report, out);
	print_lines(report, false, out);
	if (is_text(report))
		print_times(report, out);
}

void count_report_print_interval(struct count_report *report, struct buffer *out)
{
	if (is_text(report) && !report->printed_until_ns)
		buffer_printf(out, "#%15s %s%*s%18s unit events\n", "time",
			      report->lines.items[0].value.cpu >= 0 ? "CPU     " : "",
			      report->style.per_thread ? THREAD_COLUMNS + 1 : 0,
			      report->style.per_thread ? "comm-tid " : "", "counts");
	print_lines(report, true, out);

	report->printed_until_ns = (uint64_t)report->elapsed.mean;
	report->runs = 0;
	report->elapsed = (struct spread){ 0 };
	for (size_t i = 0; i < report->lines.count; i++) {
		report->lines.items[i].value.total = EMPTY_COUNTER_TOTAL;
		report->lines.items[i].spread = (struct spread){ 0 };
	}
}
