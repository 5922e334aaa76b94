#include "base/json.h"
#include "convert/report.h"

static void put_weights(struct buffer *out, const char *name, uint64_t self, uint64_t total)
{
	json_put_text(out, "name", name);
	json_put_uint(out, "self", self);
	json_put_uint(out, "total", total);
}

static void put_row(const struct report *report, const struct ranked *row, struct buffer *out)
{
	enum rank_by by = report->options->by;
	json_open_object(out, NULL);
	put_weights(out, row->name, row->self, row->total);
	if (report->summary.events.items[0].holds_waits) {
		json_put_uint(out, "waiting", row->waiting);
		json_put_uint(out, "preempted", row->preempted);
	}
	if (row->module && !row->is_in_several_modules)
		json_put_text(out, "module", row->module);
	if (row->function)
		json_put_text(out, "function", row->function);
	if (row->file) {
		json_put_text(out, "file", row->file);
		json_put_uint(out, "line", row->line);
	}
	if (row->comm) {
		json_put_text(out, "comm", row->comm);
		json_put_int(out, "pid", row->pid);
	}
	if (by == RANK_BY_THREAD)
		json_put_int(out, "tid", row->tid);
	json_close_object(out);
}

void report_append_json(const struct report *report, struct buffer *out)
{
	const struct summary *summary = &report->summary;
	struct summary_event event =
		summary->events.count ? summary->events.items[0] : (struct summary_event){ "" };
	json_open_object(out, NULL);
	json_put_text(out, "event", event.name);
	json_put_uint(out, "total", event.weight);
	json_put_text(out, "unit", event.counts_nanoseconds ? "nanoseconds" : "count");
	json_put_uint(out, "samples", event.samples);
	if (report->label_count) {
		json_open_object(out, "labels");
		labels_put_json(out, report->labels, report->label_count);
		json_close_object(out);
	}
	if (report->function) {
		json_put_text(out, "function", report->function->name);
		json_put_uint(out, "function_self", report->function->self);
		json_put_uint(out, "function_total", report->function->total);
	}
	json_open_array(out, "rows");
	for (size_t i = 0; i < report_shown(report, report->rows.count); i++)
		put_row(report, &report->rows.items[i], out);
	for (size_t i = 0; i < report_shown(report, report->tree.count); i++) {
		const struct hot_call *call = &report->tree.items[i];
		json_open_object(out, NULL);
		put_weights(out, call->name, call->self, call->total);
		json_put_uint(out, "depth", call->depth);
		json_close_object(out);
	}
	json_close_array(out);
	json_close_object(out);
	buffer_append_text(out, "\n");
}
