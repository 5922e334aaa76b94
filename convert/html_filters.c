#include "convert/html_filters.h"

#include "base/json.h"
#include "base/scoped.h"

#include <inttypes.h>

enum {
	BILLION = 1000000000,
};

/* Puts what `flag` holds, if anything, and empties it. */
static void put_flag(struct buffer *json, struct buffer *flag)
{
	if (flag->size)
		json_put_text(json, NULL, buffer_text(flag));
	json->failed |= flag->failed;
	flag->size = 0;
}

static void append_billionths(struct buffer *out, uint64_t billionths)
{
	buffer_printf(out, "%" PRIu64, billionths / BILLION);
	uint64_t fraction = billionths % BILLION;
	int digits = 9;
	for (; fraction && fraction % 10 == 0; digits--)
		fraction /= 10;
	if (fraction)
		buffer_printf(out, ".%0*" PRIu64, digits, fraction);
}

static void put_ids(struct buffer *json, const char *name, const id_ranges *ranges)
{
	SCOPED(buffer) struct buffer flag = { 0 };
	for (size_t i = 0; i < ranges->count; i++) {
		struct id_range range = ranges->items[i];
		buffer_printf(&flag, "%s%" PRId64, i ? "," : name, range.first);
		if (range.last != range.first)
			buffer_printf(&flag, "-%" PRId64, range.last);
	}
	put_flag(json, &flag);
}

static void append_bound(struct buffer *out, const char *before, struct time_bound bound)
{
	buffer_printf(out, "%s%s", before, bound.relative ? "+" : "");
	if (bound.given)
		append_billionths(out, bound.ns);
}

static void put_sample_filter(struct buffer *json, const struct sample_filter *filter)
{
	SCOPED(buffer) struct buffer flag = { 0 };
	if (filter->from.given || filter->to.given) {
		append_bound(&flag, "--time ", filter->from);
		append_bound(&flag, ",", filter->to);
	}
	put_flag(json, &flag);
	if (filter->days.since.text)
		buffer_printf(&flag, "--since '%s'", filter->days.since.text);
	put_flag(json, &flag);
	if (filter->days.until.text)
		buffer_printf(&flag, "--until '%s'", filter->days.until.text);
	put_flag(json, &flag);
	put_ids(json, "--pids ", &filter->pids);
	put_ids(json, "--tids ", &filter->tids);
	put_ids(json, "--cpus ", &filter->cpus);
	for (size_t i = 0; i < filter->comms.count; i++)
		buffer_printf(&flag, "%s%s", i ? "," : "--comms ", filter->comms.items[i]);
	put_flag(json, &flag);
	if (filter->event)
		buffer_printf(&flag, "--event %s", filter->event);
	put_flag(json, &flag);
}

static void put_patterns(struct buffer *json, const struct shape_options *shape, bool of_samples)
{
	SCOPED(buffer) struct buffer flag = { 0 };
	for (size_t i = 0; i < shape->patterns.count; i++) {
		struct frame_pattern pattern = shape->patterns.items[i];
		if (of_samples == (pattern.role == PATTERN_FOCUS || pattern.role == PATTERN_IGNORE))
			buffer_printf(&flag, "%s '%s'", pattern_flag(pattern.role), pattern.text);
		put_flag(json, &flag);
	}
}

static void put_reshapings(struct buffer *json, const struct shape_options *shape)
{
	put_patterns(json, shape, false);
	if (shape->collapses_recursion)
		json_put_text(json, NULL, "--collapse-recursion");
	if (shape->shortens_names)
		json_put_text(json, NULL, "--short-names");
	SCOPED(buffer) struct buffer flag = { 0 };
	if (shape->least_share) {
		buffer_append_text(&flag, "--min-share ");
		append_billionths(&flag, shape->least_share);
	}
	put_flag(json, &flag);
}

static void put_bound(struct buffer *json, const char *key, struct time_bound bound,
		      uint64_t first_time)
{
	if (bound.given && (bound.relative || first_time))
		json_put_uint(json, key,
			      MAX(time_bound_ns(bound, first_time), first_time) - first_time);
	else if (bound.given)
		json_put_null(json, key);
}

void html_put_filters(struct buffer *json, const struct sample_filter *filter,
		      const struct shape_options *shape)
{
	json_open_array(json, "filters");
	put_sample_filter(json, filter);
	put_patterns(json, shape, true);
	json_close_array(json);
	json_open_array(json, "reshapings");
	put_reshapings(json, shape);
	json_close_array(json);
}

void html_put_window(struct buffer *json, const struct sample_filter *filter, uint64_t first_time)
{
	json_open_object(json, "window");
	if (!day_range_is_set(&filter->days)) {
		put_bound(json, "from", filter->from, first_time);
		put_bound(json, "to", filter->to, first_time);
	}
	json_close_object(json);
}
