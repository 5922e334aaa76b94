/*
 * The page's data is one JSON object, which html/profile.js decodes. Its long lists are
 * varints in base64, which a browser reads many times faster than JSON arrays:
 *
 *   sites  name, kind (plus 8 if it only waits), module, file, line
 *   nodes  for each but the root, in preorder: how many steps up from the node before it its
 *          parent is, and its site
 *   rows   in the order of their nodes: how far the node is from that of the row before, event,
 *          thread, slice, samples, and the high and low parts of the weight
 */
#include "convert/html.h"

#include "base/json.h"
#include "base/key_sort.h"
#include "base/scoped.h"
#include "base/text.h"
#include "convert/html/page.h"
#include "convert/html_filters.h"
#include "convert/html_names.h"
#include "convert/protobuf.h"
#include "convert/thread_tree.h"
#include "format/event.h"

enum {
	ONLY_WAITS = 8,
	WEIGHT_LOW_BITS = 21, /* a double holds 53 bits, so it can add up either part exactly */
	MOST_DATA = 500 * 1000 * 1000, /* browsers' strings end a little above this */
};

static void append_base64(struct buffer *out, const uint8_t *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint8_t *room = buffer_reserve(out, (size + 2) / 3 * 4);
	if (!room)
		return;
	for (size_t at = 0; at < size; at += 3) {
		size_t taken = MIN(size - at, 3);
		uint32_t bits = 0;
		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (i < taken ? data[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			*room++ = i <= taken ? digits[bits >> (18 - 6 * i) & 63] : '=';
		out->size += 4;
	}
}

static void put_packed(struct buffer *json, const char *key, size_t count,
		       const struct buffer *varints)
{
	json_open_object(json, key);
	json_put_uint(json, "count", count);
	json_put_key(json, "packed");
	buffer_append_text(json, "\"");
	append_base64(json, varints->data, varints->size);
	buffer_append_text(json, "\"");
	json_close_object(json);
	json->failed |= varints->failed;
}

static void put_sites(struct buffer *json, const struct sites *sites)
{
	html_put_names(json, &sites->names);
	json_open_array(json, "modules");
	for (uint32_t i = 0; i < sites->modules.entries.count; i++)
		json_put_text(json, NULL, intern_text(&sites->modules, i));
	json_close_array(json);
	/* A page is passed around, and the folders of its sources are nobody's business. */
	json_open_array(json, "sourceFiles");
	for (uint32_t i = 0; i < sites->files.entries.count; i++)
		json_put_text(json, NULL, text_base_name(intern_text(&sites->files, i)));
	json_close_array(json);

	SCOPED(buffer) struct buffer varints = { 0 };
	for (uint32_t i = 0; i < sites->all.entries.count; i++) {
		const struct site *site = sites_at(sites, i);
		varint_append(&varints, site->name);
		varint_append(&varints, site->kind + (site->only_waits ? ONLY_WAITS : 0));
		varint_append(&varints, site->module);
		varint_append(&varints, site->file);
		varint_append(&varints, site->line);
	}
	put_packed(json, "sites", sites->all.entries.count, &varints);
}

static void put_nodes(struct buffer *json, const struct thread_tree *tree)
{
	SCOPED(buffer) struct buffer varints = { 0 };
	const struct call_node *nodes = tree->nodes.items;
	for (uint32_t i = 1; i < tree->nodes.count; i++) {
		uint32_t steps = 0;
		for (uint32_t at = i - 1; at != nodes[i].parent; at = nodes[at].parent)
			steps++;
		varint_append(&varints, steps);
		varint_append(&varints, nodes[i].label);
	}
	put_packed(json, "nodes", tree->nodes.count, &varints);
}

/* Rows that differed only in their addresses become one. */
static void put_rows(struct buffer *json, const struct summary *summary, const uint32_t *row_nodes)
{
	const struct summary_row *rows = summary->rows.items;
	size_t count = summary->rows.count, written = 0;
	struct numbered_key *order = array_new_table(count + 1, sizeof *order);
	for (uint32_t i = 0; order && i < count; i++)
		order[i] = (struct numbered_key){
			pair_key(row_nodes[i], rows[i].thread << 8 | rows[i].slice), i
		};
	SCOPED(buffer) struct buffer varints = { .failed = !order || !key_sort(order, count) };
	uint32_t node = 0;
	for (size_t i = 0; !varints.failed && i < count; written++) {
		struct numbered_key first = order[i];
		struct summary_row sum = rows[first.number];
		for (i++; i < count && order[i].key == first.key; i++) {
			const struct summary_row *row = &rows[order[i].number];
			if (row->event != sum.event || row->thread != sum.thread)
				break;
			sum.samples += row->samples;
			sum.weight += row->weight;
		}
		varint_append(&varints, row_nodes[first.number] - node);
		varint_append(&varints, sum.event);
		varint_append(&varints, sum.thread);
		varint_append(&varints, sum.slice);
		varint_append(&varints, sum.samples);
		varint_append(&varints, sum.weight >> WEIGHT_LOW_BITS);
		varint_append(&varints, sum.weight & (BIT(WEIGHT_LOW_BITS) - 1));
		node = row_nodes[first.number];
	}
	free(order);
	put_packed(json, "rows", written, &varints);
}

static void put_events_and_threads(struct buffer *json, const struct summary *summary)
{
	json_open_array(json, "events");
	for (size_t i = 0; i < summary->events.count; i++) {
		const struct summary_event *event = &summary->events.items[i];
		json_open_object(json, NULL);
		json_put_text(json, "name", event->name);
		json_put_bool(json, "nanoseconds", event->counts_nanoseconds);
		if (event->holds_waits)
			json_put_text(json, "waits",
				      strcmp(event->name, WALL_EVENT_NAME) != 0 ? "all"
				      : event->has_unmarked_waits		? "unmarked"
										: "marked");
		json_close_object(json);
	}
	json_close_array(json);

	json_open_array(json, "threads");
	for (size_t i = 0; i < summary->threads.count; i++) {
		json_open_object(json, NULL);
		json_put_text(json, "comm", summary->threads.items[i].comm);
		json_put_int(json, "pid", summary->threads.items[i].pid);
		json_put_int(json, "tid", summary->threads.items[i].tid);
		json_close_object(json);
	}
	json_close_array(json);
}

static void put_recordings(struct buffer *json, const struct html_recordings *recordings,
			   const struct sample_filter *filter, const uint32_t *row_nodes)
{
	const struct summary *summary = recordings->summary;
	json_open_object(json, NULL);
	json_open_array(json, "files");
	for (size_t i = 0; i < recordings->path_count; i++) {
		const char *path = recordings->paths[i], *name = text_base_name(path);
		json_put_text(json, NULL,
			      !strcmp(path, "-") ? "standard input"
			      : name[0]		 ? name
						 : path);
	}
	json_close_array(json);
	json_put_uint(json, "sliceNs", summary->slice_ns);
	json_put_uint(json, "durationNs", summary->duration_ns);
	json_put_uint(json, "startSeconds", summary->start_wall_ns / 1000000000);
	if (summary->has_shared_axis && summary->start_wall_ns) {
		json_open_object(json, "timeOfDay");
		json_put_uint(json, "startNs", summary->start_wall_ns % 1000000000);
		json_put_int(json, "offsetSeconds",
			     local_offset_at((int64_t)summary->start_wall_ns));
		json_close_object(json);
	}
	json_put_address(json, "lost", summary->lost_samples); /* a string, for BigInt() */
	json_open_array(json, "losses");
	for (size_t i = 0; i < summary->losses.count; i++) {
		json_open_array(json, NULL);
		json_put_uint(json, NULL, summary->losses.items[i].time);
		json_put_uint(json, NULL, summary->losses.items[i].count);
		json_close_array(json);
	}
	json_close_array(json);
	html_put_window(json, filter, summary->first_time);
	put_events_and_threads(json, summary);
	put_rows(json, summary, row_nodes);
	json_close_object(json);
}

static void put_heading(struct buffer *json, const struct html_page *page)
{
	json_put_text(json, "title", page->title ? page->title : "");
	json_put_text(json, "version", PCONV_VERSION);
	json_put_bool(json, "normalize", page->normalize);

	json_open_array(json, "labels");
	for (size_t i = 0; i < page->label_count; i++) {
		json_open_object(json, NULL);
		json_put_text(json, "key", page->labels[i].key);
		json_put_text(json, "value", page->labels[i].value);
		json_close_object(json);
	}
	json_close_array(json);

	json_open_array(json, "notices");
	for (size_t i = 0; i < page->notice_count; i++) {
		json_open_object(json, NULL);
		json_put_bool(json, "warning", page->notices[i].level == NOTICE_WARNING);
		json_put_text(json, "text", page->notices[i].text);
		json_close_object(json);
	}
	json_close_array(json);
}

static bool build_data(struct buffer *json, const struct html_page *page, struct error *err)
{
	const struct summary *summaries[] = { page->main.summary, page->base.summary };
	struct thread_tree tree = { 0 };
	bool ok = thread_tree_build(&tree, summaries, page->base.summary ? 2 : 1, err);
	if (ok) {
		json_open_object(json, NULL);
		put_heading(json, page);
		html_put_filters(json, page->filter, page->shape);
		put_sites(json, &tree.sites);
		if (page->sources)
			html_put_sources(json, page->sources, &tree.sites);
		put_nodes(json, &tree);
		json_open_array(json, "recordings");
		put_recordings(json, &page->main, page->filter, tree.row_nodes[0]);
		if (page->base.summary)
			put_recordings(json, &page->base, page->filter, tree.row_nodes[1]);
		json_close_array(json);
		json_close_object(json);
	}
	thread_tree_free(&tree);
	return ok && (!json->failed || FAIL_MEMORY(err));
}

/* Without a '<', nothing in the data can end its script element or open a comment. */
static void append_for_script(struct buffer *out, const struct buffer *json)
{
	const uint8_t *at = json->data, *end = at + json->size;
	for (const uint8_t *angle; (angle = memchr(at, '<', (size_t)(end - at))); at = angle + 1) {
		buffer_append(out, at, (size_t)(angle - at));
		buffer_append_text(out, "\\u003c");
	}
	buffer_append(out, at, (size_t)(end - at));
}

bool html_write(const struct html_page *page, struct output *out, struct error *err)
{
	SCOPED(buffer) struct buffer json = { 0 };
	if (!build_data(&json, page, err))
		return false;
	buffer_append_text(&out->buffer, (const char *)html_before_data);
	append_for_script(&out->buffer, &json);
	buffer_append_text(&out->buffer, (const char *)html_after_data);
	if (out->buffer.size > MOST_DATA) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
			  "the page would be over 500 MB, which no browser opens");
		error_hint(err, "keep less with --no-inline, --event, --comms or --time");
		return false;
	}
	return output_drain(out, err);
}
