#include "convert/features_json.h"

#include "base/array.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const sample_field_names[64] = {
#define X(bit, NAME) [bit] = #NAME,
	SAMPLE_FIELDS(X)
#undef X
};

static const char *const read_format_names[64] = {
	"TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP", "LOST",
};

/* The two bits of precise_ip are a number of their own. */
static const char *const flag_names[64] = {
	"disabled",
	"inherit",
	"pinned",
	"exclusive",
	"exclude_user",
	"exclude_kernel",
	"exclude_hv",
	"exclude_idle",
	"mmap",
	"comm",
	"freq",
	"inherit_stat",
	"enable_on_exec",
	"task",
	"watermark",
	NULL,
	NULL,
	"mmap_data",
	"sample_id_all",
	"exclude_host",
	"exclude_guest",
	"exclude_callchain_kernel",
	"exclude_callchain_user",
	"mmap2",
	"comm_exec",
	"use_clockid",
	"context_switch",
	"write_backward",
	"namespaces",
	"ksymbol",
	"bpf_event",
	"aux_output",
	"cgroup",
	"text_poke",
	"build_id",
	"inherit_thread",
	"remove_on_exec",
	"sigtrap",
	"defer_callchain",
	"defer_output",
};

/* Many readers refuse larger integers. */
static json_t *number_json(uint64_t value)
{
	return value <= INT64_MAX ? document_uint(value) : document_address(value);
}

static json_t *bits_json(uint64_t bits, const char *const names[64])
{
	json_t *array = json_array();
	for (; bits; bits &= bits - 1) {
		int bit = __builtin_ctzll(bits);
		char unknown[16];
		snprintf(unknown, sizeof unknown, "bit_%d", bit);
		document_push(&array, json_string(names[bit] ? names[bit] : unknown));
	}
	return array;
}

static void set_rare_members(json_t **object, const struct attr *attr)
{
	const struct {
		const char *key;
		uint64_t value;
		json_t *(*as_json)(uint64_t value);
	} members[] = {
		{ "precise_ip", attr->flags >> ATTR_PRECISE_SHIFT & 3, document_uint },
		{ "wakeup", attr->wakeup, document_uint },
		{ "bp_type", attr->bp_type, document_uint },
		{ "config1", attr->config1, document_address },
		{ "config2", attr->config2, document_address },
		{ "config3", attr->config3, document_address },
		{ "config4", attr->config4, document_address },
		{ "branch_sample_type", attr->branch_sample_type, document_address },
		{ "sample_regs_user", attr->regs_user, document_address },
		{ "sample_stack_user", attr->stack_user, document_uint },
		{ "sample_regs_intr", attr->regs_intr, document_address },
		{ "aux_watermark", attr->aux_watermark, document_uint },
		{ "sample_max_stack", attr->max_stack, document_uint },
		{ "aux_sample_size", attr->aux_sample_size, document_uint },
		{ "aux_action", attr->aux_action, document_uint },
		{ "sig_data", attr->sig_data, document_address },
	};
	for (size_t i = 0; i < COUNT_OF(members); i++)
		if (members[i].value)
			document_set(object, members[i].key, members[i].as_json(members[i].value));
	if (attr->clockid || attr->flags & ATTR_USE_CLOCKID)
		document_set(object, "clockid", json_integer(attr->clockid));
}

json_t *attr_json(const struct attr *attr)
{
	json_t *object = json_object();
	document_set(&object, "type", document_uint(attr->type));
	document_set(&object, "size", document_uint(attr->size));
	document_set(&object, "config", document_address(attr->config));
	document_set(&object, attr->flags & ATTR_FREQ ? "sample_freq" : "sample_period",
		     number_json(attr->period));
	document_set(&object, "sample_type", bits_json(attr->sample_type, sample_field_names));
	document_set(&object, "read_format", bits_json(attr->read_format, read_format_names));
	document_set(&object, "flags",
		     bits_json(attr->flags & ~(UINT64_C(3) << ATTR_PRECISE_SHIFT), flag_names));
	set_rare_members(&object, attr);
	return object;
}

/* A container that is still being filled, and its key in the one around it. */
struct level {
	json_t *container;
	const char *key;
};

/* Builds the value that a feature's visitor is told of. */
struct builder {
	ARRAY(struct level) open;
	json_t *result;
	bool failed; /* to open a level; nothing is added after that */
};

static void add(struct builder *builder, const char *key, json_t *value)
{
	if (builder->failed)
		json_decref(value);
	else if (!builder->open.count)
		builder->result = value;
	else if (key)
		document_set(&builder->open.items[builder->open.count - 1].container, key, value);
	else
		document_push(&builder->open.items[builder->open.count - 1].container, value);
}

static void open_level(void *context, const char *key, bool is_list)
{
	struct builder *builder = context;
	if (builder->failed || !ARRAY_RESERVE(&builder->open, builder->open.count + 1))
		builder->failed = true;
	else
		builder->open.items[builder->open.count++] =
			(struct level){ is_list ? json_array() : json_object(), key };
}

/* After a failure there are more calls than levels, so every level is still freed. */
static void close_level(void *context)
{
	struct builder *builder = context;
	if (builder->open.count) {
		struct level level = builder->open.items[--builder->open.count];
		add(builder, level.key, level.container);
	}
}

static void add_number(void *builder, const char *key, uint64_t value)
{
	add(builder, key, number_json(value));
}

static void add_integer(void *builder, const char *key, int64_t value)
{
	add(builder, key, json_integer(value));
}

static void add_flag(void *builder, const char *key)
{
	add(builder, key, json_true());
}

static void add_text(void *builder, const char *key, struct bytes text)
{
	add(builder, key, document_sized_text(text));
}

static void add_hex(void *builder, const char *key, struct bytes bytes)
{
	add(builder, key, document_hex(bytes));
}

static void add_attr(void *builder, const char *key, const struct attr *attr)
{
	add(builder, key, attr_json(attr));
}

json_t *feature_json(const struct recording *recording, unsigned number, struct bytes section)
{
	struct builder builder = { 0 };
	const struct feature_visitor visitor = {
		open_level, close_level, add_number, add_integer, add_flag,
		add_text,   add_hex,	 add_attr,   &builder,
	};
	feature_visit(recording, number, section, &visitor);
	free(builder.open.items);
	return builder.result;
}

json_t *features_json(const struct recording *recording)
{
	json_t *object = json_object();
	for (unsigned number = 0; number < FEATURE_LIMIT; number++) {
		if (!recording->features[number].data)
			continue;
		char unknown[16];
		snprintf(unknown, sizeof unknown, "feature_%u", number);
		const char *name = feature_name(number);
		document_set(&object, name ? name : unknown,
			     feature_json(recording, number, recording->features[number]));
	}
	return object;
}
