#include "convert/features_json.h"

#include "base/json.h"
#include "base/scoped.h"

#include <stdio.h>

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

/* jansson, like many readers, refuses larger integers. */
static void put_number(void *out, const char *key, uint64_t value)
{
	(value <= INT64_MAX ? json_put_uint : json_put_address)(out, key, value);
}

static void put_bits(struct buffer *out, const char *key, uint64_t bits,
		     const char *const names[64])
{
	json_open_array(out, key);
	for (; bits; bits &= bits - 1) {
		int bit = __builtin_ctzll(bits);
		char unknown[16];
		snprintf(unknown, sizeof unknown, "bit_%d", bit);
		json_put_text(out, NULL, names[bit] ? names[bit] : unknown);
	}
	json_close_array(out);
}

static void put_rare_members(struct buffer *out, const struct attr *attr)
{
	const struct {
		const char *key;
		uint64_t value;
		void (*put)(struct buffer *out, const char *key, uint64_t value);
	} members[] = {
		{ "precise_ip", attr->flags >> ATTR_PRECISE_SHIFT & 3, json_put_uint },
		{ "wakeup", attr->wakeup, json_put_uint },
		{ "bp_type", attr->bp_type, json_put_uint },
		{ "config1", attr->config1, json_put_address },
		{ "config2", attr->config2, json_put_address },
		{ "config3", attr->config3, json_put_address },
		{ "config4", attr->config4, json_put_address },
		{ "branch_sample_type", attr->branch_sample_type, json_put_address },
		{ "sample_regs_user", attr->regs_user, json_put_address },
		{ "sample_stack_user", attr->stack_user, json_put_uint },
		{ "sample_regs_intr", attr->regs_intr, json_put_address },
		{ "aux_watermark", attr->aux_watermark, json_put_uint },
		{ "sample_max_stack", attr->max_stack, json_put_uint },
		{ "aux_sample_size", attr->aux_sample_size, json_put_uint },
		{ "aux_action", attr->aux_action, json_put_uint },
		{ "sig_data", attr->sig_data, json_put_address },
	};
	for (size_t i = 0; i < COUNT_OF(members); i++)
		if (members[i].value)
			members[i].put(out, members[i].key, members[i].value);
	if (attr->clockid || attr->flags & ATTR_USE_CLOCKID)
		json_put_int(out, "clockid", attr->clockid);
}

void json_put_attr(struct buffer *out, const char *key, const struct attr *attr)
{
	json_open_object(out, key);
	json_put_uint(out, "type", attr->type);
	json_put_uint(out, "size", attr->size);
	json_put_address(out, "config", attr->config);
	put_number(out, attr->flags & ATTR_FREQ ? "sample_freq" : "sample_period", attr->period);
	put_bits(out, "sample_type", attr->sample_type, sample_field_names);
	put_bits(out, "read_format", attr->read_format, read_format_names);
	put_bits(out, "flags", attr->flags & ~(UINT64_C(3) << ATTR_PRECISE_SHIFT), flag_names);
	put_rare_members(out, attr);
	json_close_object(out);
}

static void open_value(void *out, const char *key, bool is_list)
{
	(is_list ? json_open_array : json_open_object)(out, key);
}

static void close_value(void *out, bool is_list)
{
	(is_list ? json_close_array : json_close_object)(out);
}

static void put_integer(void *out, const char *key, int64_t value)
{
	json_put_int(out, key, value);
}

static void put_flag(void *out, const char *key)
{
	json_put_bool(out, key, true);
}

static void put_text(void *out, const char *key, struct bytes text)
{
	json_put_sized_text(out, key, text.size ? (const char *)text.data : "", text.size);
}

static void put_hex(void *out, const char *key, struct bytes bytes)
{
	json_put_hex(out, key, bytes);
}

static void put_attr(void *out, const char *key, const struct attr *attr)
{
	json_put_attr(out, key, attr);
}

void json_put_feature(struct buffer *out, const char *key, const struct recording *recording,
		      unsigned number, struct bytes section)
{
	const struct feature_visitor visitor = {
		open_value, close_value, put_number, put_integer, put_flag,
		put_text,   put_hex,	 put_attr,   out,
	};
	feature_visit(recording, number, section, key, &visitor);
}

void json_put_features(struct buffer *out, const char *key, const struct recording *recording)
{
	json_open_object(out, key);
	for (unsigned number = 0; number < FEATURE_LIMIT; number++) {
		if (!recording->features[number].data)
			continue;
		char unknown[16];
		snprintf(unknown, sizeof unknown, "feature_%u", number);
		const char *name = feature_name(number);
		json_put_feature(out, name ? name : unknown, recording, number,
				 recording->features[number]);
	}
	json_close_object(out);
}

json_t *features_json(const struct recording *recording, struct error *err)
{
	SCOPED(buffer) struct buffer text = { 0 };
	json_put_features(&text, NULL, recording);
	json_t *features = NULL;
	if (!text.failed)
		features = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
	if (!features)
		error_set_no_memory(err);
	return features;
}
