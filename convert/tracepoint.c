#include "convert/tracepoint.h"

#include "base/intern.h"
#include "base/json.h"
#include "base/scoped.h"
#include "base/text.h"
#include "convert/tracepoint_format.h"
#include "format/tracing_data.h"

#include <inttypes.h>
#include <stdio.h>

/* A tracepoint. Each field has a key in each style, unique in its object. */
struct plan {
	struct bytes format; /* `data` is NULL if the recording has none */
	bool is_parsed;
	tracepoint_fields fields;
	ARRAY(const char *) keys[TRACEPOINT_STYLES];
};

struct tracepoints {
	const struct recording *recording;
	const struct notifier *notifier;
	const uint8_t *indexed; /* the section that the plans are of */
	ARRAY(struct plan) plans;
	struct map plan_by_config;
	struct arena arena;
	struct buffer text;
};

struct tracepoints *tracepoints_new(const struct recording *recording,
				    const struct notifier *notifier, struct error *err)
{
	struct tracepoints *tracepoints = calloc(1, sizeof *tracepoints);
	if (!tracepoints) {
		error_set_no_memory(err);
		return NULL;
	}
	tracepoints->recording = recording;
	tracepoints->notifier = notifier;
	return tracepoints;
}

static void forget_plans(struct tracepoints *t)
{
	for (size_t i = 0; i < t->plans.count; i++) {
		free(t->plans.items[i].fields.items);
		for (size_t style = 0; style < TRACEPOINT_STYLES; style++)
			free(t->plans.items[i].keys[style].items);
	}
	t->plans.count = 0;
	map_free(&t->plan_by_config);
	arena_free(&t->arena);
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	if (!tracepoints)
		return;
	forget_plans(tracepoints);
	free(tracepoints->plans.items);
	buffer_free(&tracepoints->text);
	free(tracepoints);
}

/* NULL when memory runs out. */
static struct plan *plan_of(struct tracepoints *t, uint64_t config)
{
	uint32_t index = map_get(&t->plan_by_config, config);
	if (index == NO_INDEX) {
		index = (uint32_t)t->plans.count;
		if (!ARRAY_PUSH(&t->plans, (struct plan){ 0 }) ||
		    !map_put(&t->plan_by_config, config, index))
			return NULL;
	}
	return &t->plans.items[index];
}

static bool index_formats(struct tracepoints *t)
{
	struct bytes section = t->recording->features[FEATURE_TRACING_DATA];
	if (section.data == t->indexed)
		return true;
	forget_plans(t);
	t->indexed = section.data;

	struct tracing_data data;
	tracing_data_open(&data, section);
	for (struct tracepoint_format format; tracing_data_next(&data, &format);) {
		if (!format.name.size)
			continue;
		struct plan *plan = plan_of(t, format.id);
		if (!plan)
			return false;
		plan->format = format.text;
	}
	return true;
}

/* A name that is taken gets "field_" in front, as often as it takes. */
static const char *claim_key(struct tracepoints *t, struct intern *taken, const char *name)
{
	for (size_t prefixes = 0;; prefixes++) {
		t->text.size = 0;
		for (size_t i = 0; i < prefixes; i++)
			buffer_append_text(&t->text, "field_");
		buffer_append_text(&t->text, name);
		size_t count = taken->entries.count;
		uint32_t number = intern_add(taken, t->text.data, t->text.size);
		if (t->text.failed || number == NO_INDEX)
			return NULL;
		if (number == count)
			return arena_text(&t->arena, (const char *)t->text.data, t->text.size);
	}
}

static bool choose_keys(struct tracepoints *t, struct plan *plan, enum tracepoint_style style)
{
	static const char *const other_members[TRACEPOINT_STYLES][10] = {
		[TRACEPOINT_PERF] = { "timestamp", "pid", "tid", "cpu", "comm", "event", "period",
				      "labels", "callchain" },
		[TRACEPOINT_MARKER] = { "type", "cause", "cpu", "innerWindowID" },
	};
	struct intern taken = { 0 };
	bool ok = true;
	for (const char *const *member = other_members[style]; ok && *member; member++)
		ok = intern_add_text(&taken, *member) != NO_INDEX;
	for (size_t i = 0; ok && i < plan->fields.count; i++) {
		const char *key = claim_key(t, &taken, plan->fields.items[i].name);
		ok = key && ARRAY_PUSH(&plan->keys[style], key);
	}
	intern_free(&taken);
	return ok;
}

static bool parse_plan(struct tracepoints *t, const struct event *event, struct plan *plan,
		       struct error *err)
{
	const char *problem = "the recording does not describe them";
	if (plan->format.data &&
	    !tracepoint_format_parse(plan->format, &t->arena, &plan->fields, &problem, err))
		return false;
	for (enum tracepoint_style style = 0; style < TRACEPOINT_STYLES; style++)
		if (!choose_keys(t, plan, style))
			return FAIL_MEMORY(err);
	plan->is_parsed = true;
	if (problem)
		notify(t->notifier, NOTICE_WARNING,
		       "the fields of %s are left out: %s\nto-json --records shows their raw bytes",
		       event->name, problem);
	return true;
}

static const struct plan *parsed_plan(struct tracepoints *t, const struct event *event,
				      struct error *err)
{
	struct plan *plan = index_formats(t) ? plan_of(t, event->attr.config) : NULL;
	if (!plan)
		error_set_no_memory(err);
	return plan && (plan->is_parsed || parse_plan(t, event, plan, err)) ? plan : NULL;
}

bool tracepoints_keys(struct tracepoints *tracepoints, const struct event *event,
		      enum tracepoint_style style, struct tracepoint_keys *keys, struct error *err)
{
	const struct plan *plan = parsed_plan(tracepoints, event, err);
	if (plan)
		*keys = (struct tracepoint_keys){ plan->keys[style].items,
						  plan->keys[style].count };
	return plan;
}

static bool is_integer_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static uint64_t load_integer(const uint8_t *at, size_t size, bool big_endian)
{
	struct cursor c = cursor_over(at, size, big_endian);
	return size == 8   ? cursor_u64(&c, "value")
	       : size == 4 ? cursor_u32(&c, "value")
	       : size == 2 ? cursor_u16(&c, "value")
			   : cursor_u8(&c, "value");
}

static uint64_t low_bytes(uint64_t value, size_t size)
{
	return size < 8 ? value & (BIT(8 * size) - 1) : value;
}

static int64_t extend_sign(uint64_t value, size_t size)
{
	uint64_t sign = BIT(8 * size - 1);
	return (int64_t)((low_bytes(value, size) ^ sign) - sign);
}

/* False if the payload is too short for the field. */
static bool locate(const struct tracepoint_field *field, struct bytes payload, bool big_endian,
		   struct bytes *value)
{
	size_t offset = field->offset, size = field->size;
	if (offset + size > payload.size)
		return false;
	if (field->is_dynamic && is_integer_size(size)) {
		uint64_t place = load_integer(payload.data + offset, size, big_endian);
		offset = (place & 0xffff) + (field->is_relative ? offset + size : 0);
		size = place >> 16 & 0xffff;
	} else if (!size) {
		size = payload.size - offset; /* an open array at the end */
	}
	if (offset + size > payload.size)
		return false;
	*value = (struct bytes){ payload.data + offset, size };
	return true;
}

static void put_integer(struct buffer *out, const struct tracepoint_field *field, const uint8_t *at,
			size_t size, bool big_endian)
{
	uint64_t value = load_integer(at, size, big_endian);
	if (field->is_pointer)
		json_put_address(out, NULL, value);
	else if (field->is_signed)
		json_put_int(out, NULL, extend_sign(value, size));
	else
		json_put_uint(out, NULL, value);
}

static void put_text(struct buffer *out, struct bytes value)
{
	struct bytes text = fixed_text(value.data, value.size);
	json_put_sized_text(out, NULL, (const char *)text.data, text.size);
}

static void put_typed(struct buffer *out, const struct tracepoint_field *field, struct bytes value,
		      bool big_endian)
{
	if (field->is_char && !field->is_pointer && (field->is_array || !field->size)) {
		put_text(out, value);
	} else if (!field->is_array && is_integer_size(field->size)) {
		put_integer(out, field, value.data, value.size, big_endian);
	} else {
		size_t step = field->item_size;
		if (!field->is_array || !is_integer_size(step) || value.size % step)
			step = 1;
		json_open_array(out, NULL);
		for (size_t at = 0; at < value.size; at += step)
			put_integer(out, field, value.data + at, step, big_endian);
		json_close_array(out);
	}
}

/* False for a conversion that needs more than the value, such as %s. */
static bool print_converted(struct buffer *text, const struct conversion *c, uint64_t value)
{
	char digits[32];
	const char *prefix = "";
	uint64_t bits = low_bytes(value, c->size);
	if (c->letter == 'd' || c->letter == 'i') {
		int64_t number = extend_sign(value, c->size);
		prefix = number < 0 ? "-" : "";
		snprintf(digits, sizeof digits, "%" PRIu64,
			 number < 0 ? -(uint64_t)number : (uint64_t)number);
	} else if (c->letter == 'u') {
		snprintf(digits, sizeof digits, "%" PRIu64, bits);
	} else if (c->letter == 'o') {
		snprintf(digits, sizeof digits, c->alternate ? "%#" PRIo64 : "%" PRIo64, bits);
	} else if (c->letter == 'x' || c->letter == 'X') {
		prefix = !c->alternate || !bits ? "" : c->letter == 'x' ? "0x" : "0X";
		snprintf(digits, sizeof digits, c->letter == 'x' ? "%" PRIx64 : "%" PRIX64, bits);
	} else if (c->letter == 'p') {
		snprintf(digits, sizeof digits, value ? "0x%" PRIx64 : "(nil)", value);
	} else {
		return false;
	}

	int padding = MAX(c->width - (int)(strlen(prefix) + strlen(digits)), 0);
	bool zeros = c->zero_padded && !c->left_aligned;
	buffer_printf(text, "%s%*s%s", c->after_0x ? "0x" : "",
		      zeros || c->left_aligned ? 0 : padding, "", prefix);
	for (int i = 0; zeros && i < padding; i++)
		buffer_append(text, "0", 1);
	buffer_printf(text, "%s%*s", digits, c->left_aligned ? padding : 0, "");
	return true;
}

static void print_integer(struct buffer *text, const struct tracepoint_field *field, uint64_t value)
{
	if (print_converted(text, &field->conversion, value))
		return;
	if (field->is_pointer || (field->is_long && (!field->is_signed || field->size == 4)))
		buffer_printf(text, "0x%" PRIx64, value);
	else if (field->is_signed)
		buffer_append_signed(text, extend_sign(value, field->size));
	else
		buffer_append_decimal(text, value);
}

static bool is_printable(struct bytes value)
{
	for (size_t i = 0; i < value.size && value.data[i]; i++)
		if (value.data[i] > '~' ||
		    (value.data[i] < ' ' && !strchr("\t\n\v\f\r", value.data[i])))
			return false;
	return true;
}

/* Unlike perf, this keeps text that is not ASCII as text. */
static void put_as_perf(struct tracepoints *t, const struct tracepoint_field *field,
			struct bytes value, struct buffer *out)
{
	if (field->is_text && !field->is_pointer && (field->is_char || is_printable(value))) {
		put_text(out, value);
		return;
	}
	struct buffer *text = &t->text;
	text->size = 0;
	if (!field->is_array && is_integer_size(field->size)) {
		print_integer(text, field,
			      load_integer(value.data, value.size, t->recording->big_endian));
	} else {
		buffer_append_text(text, "ARRAY[");
		for (size_t i = 0; i < value.size; i++) {
			buffer_append_text(text, i ? ", " : "");
			text_append_hex(text, (struct bytes){ value.data + i, 1 });
		}
		buffer_append_text(text, "]");
	}
	json_put_text(out, NULL, buffer_text(text));
}

bool tracepoints_append(struct tracepoints *tracepoints, const struct event *event,
			struct bytes payload, enum tracepoint_style style, struct buffer *out,
			struct error *err)
{
	if (event->attr.type != EVENT_TRACEPOINT || !payload.size)
		return true;
	const struct plan *plan = parsed_plan(tracepoints, event, err);
	if (!plan)
		return false;
	if (!plan->fields.count)
		return true;

	bool big_endian = tracepoints->recording->big_endian;
	if (style == TRACEPOINT_TYPED)
		json_open_object(out, "fields");
	for (size_t i = 0; i < plan->fields.count; i++) {
		const struct tracepoint_field *field = &plan->fields.items[i];
		struct bytes value;
		json_put_key(out, plan->keys[style].items[i]);
		if (!locate(field, payload, big_endian, &value))
			json_put_null(out, NULL);
		else if (style == TRACEPOINT_TYPED)
			put_typed(out, field, value, big_endian);
		else
			put_as_perf(tracepoints, field, value, out);
	}
	if (style == TRACEPOINT_TYPED)
		json_close_object(out);
	return !(out->failed || tracepoints->text.failed) || FAIL_MEMORY(err);
}
