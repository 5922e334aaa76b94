/* diff_json: a comparison as one JSON object. */
#include "base/json.h"
#include "base/scoped.h"
#include "convert/diff_words.h"

#include <math.h>

/* A whole weight keeps all of its digits. */
static void put_weight(struct buffer *out, const char *key, double weight)
{
	if (weight == floor(weight) && fabs(weight) < 0x1p63)
		json_put_int(out, key, (int64_t)weight);
	else
		json_put_double(out, key, weight);
}

static void put_change(const struct diff *diff, const struct change *change, struct buffer *out)
{
	put_weight(out, "before", change->before);
	put_weight(out, "after", change->after);
	json_put_bool(out, "significant", change->is_significant);
	put_weight(out, "noise", change->margin);
	if (diff->gate.is_set)
		json_put_bool(out, "failed", diff_change_fails(diff, change));
}

static void put_files(const struct diff *diff, const char *key, enum side side, struct buffer *out)
{
	json_open_array(out, key);
	for (size_t i = 0; i < diff->runs->count; i++)
		if (diff->runs->items[i].side == side)
			json_put_text(out, NULL, diff->runs->items[i].name);
	json_close_array(out);
}

static void put_notes(const struct diff *diff, struct buffer *out)
{
	SCOPED(buffer) struct buffer text = { 0 };
	json_open_array(out, "notes");
	for (diff_paragraph *const *say = diff_caveats; *say; say++) {
		text.size = 0;
		(*say)(diff, diff_quote_plainly, &text);
		if (text.size)
			json_put_text(out, NULL, buffer_text(&text));
	}
	json_close_array(out);
	out->failed |= text.failed;
}

void diff_append_json(const struct diff *diff, struct buffer *out)
{
	json_open_object(out, NULL);
	json_put_text(out, "event", diff_event(diff)->name);
	json_open_array(out, "rows");
	for (size_t i = 0; i < diff_row_count(diff); i++) {
		const struct compared *row = &diff->comparison->rows.items[i];
		json_open_object(out, NULL);
		json_put_text(out, "name", row->name);
		put_change(diff, row->change, out);
		json_put_bool(out, "may_have_moved", row->doubt != DOUBT_NONE);
		json_close_object(out);
	}
	json_close_array(out);
	json_open_object(out, "total");
	put_change(diff, &diff->comparison->total, out);
	json_close_object(out);
	if (diff->gate.is_set)
		json_put_bool(out, "failed", diff_fails(diff));
	json_put_bool(out, "only_sampling_error", diff_has_only_sampling_error(diff));
	put_files(diff, "base_files", SIDE_BASE, out);
	put_files(diff, "new_files", SIDE_NEW, out);
	put_notes(diff, out);
	json_open_object(out, "labels");
	labels_put_json(out, diff->labels, diff->label_count);
	json_close_object(out);
	json_close_object(out);
	buffer_append_text(out, "\n");
}
