#include "format/sample.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Registers of this ABI are followed by vector registers, in a layout that is not settled. */
#define REGS_ABI_SIMD 4

static ALWAYS_INLINE uint64_t optional_u64(struct cursor *c, uint64_t present, const char *field)
{
	return present ? cursor_u64(c, field) : 0;
}

static void append_optional(struct buffer *out, uint64_t present, uint64_t value)
{
	if (present)
		buffer_append_uint(out, value, 8);
}

void words_encode(struct words words, struct buffer *out)
{
	if (words.big_endian == out->big_endian) {
		buffer_append(out, words.data, 8 * words.count);
		return;
	}
	for (size_t i = 0; i < words.count; i++)
		buffer_append_uint(out, words_at(words, i), 8);
}

static size_t words_per_value(uint64_t format)
{
	return 1 + !!(format & READ_ID) + !!(format & READ_LOST);
}

/*
 * Without READ_GROUP, the enabled and running times lie between the value and the id. `entries`
 * includes them if it was decoded, and may leave them out if it was synthesized.
 */
struct read_value read_values_at(const struct read_values *values, size_t index)
{
	size_t stride = words_per_value(values->format);
	size_t at = index * stride;
	struct read_value entry = { .value = words_at(values->entries, at++) };
	if (!(values->format & READ_GROUP))
		at += values->entries.count - stride;
	if (values->format & READ_ID)
		entry.id = words_at(values->entries, at++);
	if (values->format & READ_LOST)
		entry.lost = words_at(values->entries, at);
	return entry;
}

void read_values_decode(struct cursor *c, uint64_t format, struct read_values *values)
{
	size_t start = c->position;
	uint64_t first = cursor_u64(c, format & READ_GROUP ? "read.count" : "read.value");
	values->format = format;
	values->enabled = optional_u64(c, format & READ_ENABLED, "read.enabled");
	values->running = optional_u64(c, format & READ_RUNNING, "read.running");
	if (format & READ_GROUP) {
		start = c->position;
		cursor_array(c, first, 8 * words_per_value(format), "read.values");
	} else {
		optional_u64(c, format & READ_ID, "read.id");
		optional_u64(c, format & READ_LOST, "read.lost");
	}
	bool ok = cursor_ok(c);
	values->count = !ok ? 0 : format & READ_GROUP ? first : 1;
	values->entries = (struct words){ c->data + start, ok ? (c->position - start) / 8 : 0,
					  c->big_endian };
}

void read_values_encode(const struct read_values *values, uint64_t format, struct buffer *out)
{
	bool group = format & READ_GROUP;
	struct read_value lone = { 0 };
	if (!group && values->count)
		lone = read_values_at(values, 0);

	buffer_append_uint(out, group ? values->count : lone.value, 8);
	append_optional(out, format & READ_ENABLED, values->enabled);
	append_optional(out, format & READ_RUNNING, values->running);
	for (size_t i = 0; i < (group ? values->count : 1); i++) {
		struct read_value entry = group ? read_values_at(values, i) : lone;
		append_optional(out, group, entry.value);
		append_optional(out, format & READ_ID, entry.id);
		append_optional(out, format & READ_LOST, entry.lost);
	}
}

uint64_t branch_flags_at(const struct branch_stack *branches, size_t index)
{
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 31 };

	uint64_t stored = words_at(branches->entries, 3 * index + 2);
	if (!branches->entries.big_endian)
		return stored;
	uint64_t flags = 0;
	for (unsigned i = 0, shift = 0; i < COUNT_OF(widths); shift += widths[i++])
		flags |= (stored >> (64 - shift - widths[i]) & (BIT(widths[i]) - 1)) << shift;
	return flags;
}

static void decode_branches(struct cursor *c, uint64_t kind, struct branch_stack *branches)
{
	uint64_t count = cursor_u64(c, "branches.count");
	branches->hw_index = optional_u64(c, kind & BRANCH_HW_INDEX, "branches.hw_index");
	struct bytes entries = cursor_array(c, count, 24, "branches");
	branches->entries = (struct words){ entries.data, entries.size / 8, c->big_endian };
	branches->counters =
		cursor_words(c, kind & BRANCH_COUNTERS ? count : 0, "branches.counters");
}

static void encode_branches(const struct branch_stack *branches, uint64_t kind, struct buffer *out)
{
	buffer_append_uint(out, branches->entries.count / 3, 8);
	append_optional(out, kind & BRANCH_HW_INDEX, branches->hw_index);
	words_encode(branches->entries, out);
	if (kind & BRANCH_COUNTERS)
		words_encode(branches->counters, out);
}

static void decode_regs(struct cursor *c, uint64_t mask, struct sample_regs *regs,
			const char *field)
{
	regs->abi = cursor_u64(c, field);
	regs->mask = mask;
	if (regs->abi & REGS_ABI_SIMD)
		cursor_fail(c, field, "has an unknown ABI");
	regs->values = cursor_words(c, regs->abi ? __builtin_popcountll(mask) : 0, field);
}

static void encode_regs(const struct sample_regs *regs, struct buffer *out)
{
	buffer_append_uint(out, regs->abi, 8);
	if (regs->abi)
		words_encode(regs->values, out);
}

static void decode_user_stack(struct cursor *c, struct sample *s)
{
	s->user_stack_size = cursor_u64(c, "user_stack.size");
	s->user_stack = cursor_bytes(c, s->user_stack_size, "user_stack");
	uint64_t used = optional_u64(c, s->user_stack_size, "user_stack.used");
	if (used > s->user_stack.size) {
		c->position -= 8;
		cursor_fail(c, "user_stack.used", "is larger than the stack copy");
		used = 0;
	}
	s->user_stack.size = used;
}

static void encode_user_stack(const struct sample *s, struct buffer *out)
{
	uint64_t room = MAX(s->user_stack_size, align_up(s->user_stack.size, 8));
	buffer_append_uint(out, room, 8);
	buffer_append(out, s->user_stack.data, s->user_stack.size);
	buffer_append_zeros(out, room - s->user_stack.size);
	append_optional(out, room, s->user_stack.size);
}

static ALWAYS_INLINE struct words counted_words(struct cursor *c, const char *field)
{
	return cursor_words(c, cursor_u64(c, field), field);
}

static ALWAYS_INLINE void decode_leading_fields(struct cursor *c, uint64_t type, struct sample *s)
{
	s->id = optional_u64(c, type & SAMPLE_IDENTIFIER, "identifier");
	s->ip = optional_u64(c, type & SAMPLE_IP, "ip");
	s->pid = type & SAMPLE_TID ? (int32_t)cursor_u32(c, "pid") : -1;
	s->tid = type & SAMPLE_TID ? (int32_t)cursor_u32(c, "tid") : -1;
	s->time = optional_u64(c, type & SAMPLE_TIME, "time");
	s->addr = optional_u64(c, type & SAMPLE_ADDR, "addr");
	if (type & SAMPLE_ID)
		s->id = cursor_u64(c, "id");
	s->stream_id = optional_u64(c, type & SAMPLE_STREAM_ID, "stream_id");
	s->cpu = -1;
	if (type & SAMPLE_CPU) {
		s->cpu = (int32_t)cursor_u32(c, "cpu");
		cursor_u32(c, "cpu");
	}
	s->period = optional_u64(c, type & SAMPLE_PERIOD, "period");
}

/* Member by member: clearing the whole struct at once compiles to a slow string instruction. */
static ALWAYS_INLINE void clear_later_fields(struct sample *s)
{
	s->read = (struct read_values){ 0 };
	s->callchain = s->server_pids = (struct words){ 0 };
	s->raw = s->user_stack = s->aux = (struct bytes){ 0 };
	s->branches = (struct branch_stack){ 0 };
	s->user_regs = s->intr_regs = (struct sample_regs){ 0 };
	s->user_stack_size = s->weight = s->data_src = s->transaction = 0;
	s->phys_addr = s->cgroup = s->data_page_size = s->code_page_size = 0;
}

static void decode_after_callchain(struct cursor *c, const struct attr *attr, struct sample *s)
{
	uint64_t type = attr->sample_type;
	if (type & SAMPLE_RAW)
		s->raw = cursor_bytes(c, cursor_u32(c, "raw"), "raw");
	if (type & SAMPLE_BRANCH_STACK)
		decode_branches(c, attr->branch_sample_type, &s->branches);
	if (type & SAMPLE_REGS_USER)
		decode_regs(c, attr->regs_user, &s->user_regs, "user_regs");
	if (type & SAMPLE_SERVER_PIDS)
		s->server_pids = counted_words(c, "server_pids");
	if (type & SAMPLE_STACK_USER)
		decode_user_stack(c, s);
	s->weight = optional_u64(c, type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT), "weight");
	s->data_src = optional_u64(c, type & SAMPLE_DATA_SRC, "data_src");
	s->transaction = optional_u64(c, type & SAMPLE_TRANSACTION, "transaction");
	if (type & SAMPLE_REGS_INTR)
		decode_regs(c, attr->regs_intr, &s->intr_regs, "intr_regs");
	s->phys_addr = optional_u64(c, type & SAMPLE_PHYS_ADDR, "phys_addr");
	s->cgroup = optional_u64(c, type & SAMPLE_CGROUP, "cgroup");
	s->data_page_size = optional_u64(c, type & SAMPLE_DATA_PAGE_SIZE, "data_page_size");
	s->code_page_size = optional_u64(c, type & SAMPLE_CODE_PAGE_SIZE, "code_page_size");
	if (type & SAMPLE_AUX)
		s->aux = cursor_bytes(c, cursor_u64(c, "aux"), "aux");
}

void sample_decode(struct cursor *restrict c, const struct attr *attr,
		   struct sample *restrict sample)
{
	const uint64_t up_to_callchain = SAMPLE_IDENTIFIER | (SAMPLE_RAW - 1);

	uint64_t type = attr->sample_type;
	decode_leading_fields(c, type, sample);
	clear_later_fields(sample);
	if (type & SAMPLE_READ)
		read_values_decode(c, attr->read_format, &sample->read);
	if (type & SAMPLE_CALLCHAIN)
		sample->callchain = counted_words(c, "callchain");
	if (type & ~up_to_callchain)
		decode_after_callchain(c, attr, sample);
	sample->excess = cursor_bytes(c, cursor_left(c), "excess");
}

/* The caller has checked that the word is there. */
static ALWAYS_INLINE uint64_t take_word(const uint8_t **at, uint64_t present)
{
	if (!present)
		return 0;
	*at += 8;
	return load_u64(*at - 8, HOST_BIG_ENDIAN);
}

bool sample_decode_simple(struct bytes body, const struct event *event, struct sample *restrict s)
{
	uint64_t type = event->attr.sample_type;
	size_t fixed = event->simple_size;
	if (!fixed || body.size < fixed || body.size % 8)
		return false;
	uint64_t depth =
		type & SAMPLE_CALLCHAIN ? load_u64(body.data + fixed - 8, HOST_BIG_ENDIAN) : 0;
	if (depth != (body.size - fixed) / 8)
		return false;

	const uint8_t *at = body.data;
	s->id = take_word(&at, type & SAMPLE_IDENTIFIER);
	s->ip = take_word(&at, type & SAMPLE_IP);
	s->pid = s->tid = s->cpu = -1;
	if (type & SAMPLE_TID) {
		s->pid = (int32_t)load_u32(at, HOST_BIG_ENDIAN);
		s->tid = (int32_t)load_u32(at + 4, HOST_BIG_ENDIAN);
		at += 8;
	}
	s->time = take_word(&at, type & SAMPLE_TIME);
	s->addr = take_word(&at, type & SAMPLE_ADDR);
	if (type & SAMPLE_ID)
		s->id = take_word(&at, true);
	s->stream_id = take_word(&at, type & SAMPLE_STREAM_ID);
	if (type & SAMPLE_CPU) {
		s->cpu = (int32_t)load_u32(at, HOST_BIG_ENDIAN);
		at += 8;
	}
	s->period = take_word(&at, type & SAMPLE_PERIOD);
	clear_later_fields(s);
	if (type & SAMPLE_CALLCHAIN)
		s->callchain = (struct words){ body.data + fixed, depth, HOST_BIG_ENDIAN };
	s->excess = (struct bytes){ body.data };
	return true;
}

static void encode_leading_fields(const struct sample *s, uint64_t type, struct buffer *out)
{
	append_optional(out, type & SAMPLE_IDENTIFIER, s->id);
	append_optional(out, type & SAMPLE_IP, s->ip);
	if (type & SAMPLE_TID) {
		buffer_append_uint(out, (uint32_t)s->pid, 4);
		buffer_append_uint(out, (uint32_t)s->tid, 4);
	}
	append_optional(out, type & SAMPLE_TIME, s->time);
	append_optional(out, type & SAMPLE_ADDR, s->addr);
	append_optional(out, type & SAMPLE_ID, s->id);
	append_optional(out, type & SAMPLE_STREAM_ID, s->stream_id);
	if (type & SAMPLE_CPU) {
		buffer_append_uint(out, (uint32_t)s->cpu, 4);
		buffer_append_uint(out, 0, 4);
	}
	append_optional(out, type & SAMPLE_PERIOD, s->period);
}

static void encode_counted_words(struct words words, struct buffer *out)
{
	buffer_append_uint(out, words.count, 8);
	words_encode(words, out);
}

/* The size, which is `width` bytes wide, counts the padding that keeps the next field aligned. */
static void encode_padded(struct bytes bytes, size_t width, struct buffer *out)
{
	size_t padded = align_up(width + bytes.size, 8) - width;
	buffer_append_uint(out, padded, width);
	buffer_append(out, bytes.data, bytes.size);
	buffer_append_zeros(out, padded - bytes.size);
}

void sample_encode(const struct sample *sample, const struct attr *attr, struct buffer *out)
{
	uint64_t type = attr->sample_type;
	encode_leading_fields(sample, type, out);
	if (type & SAMPLE_READ)
		read_values_encode(&sample->read, attr->read_format, out);
	if (type & SAMPLE_CALLCHAIN)
		encode_counted_words(sample->callchain, out);
	if (type & SAMPLE_RAW)
		encode_padded(sample->raw, 4, out);
	if (type & SAMPLE_BRANCH_STACK)
		encode_branches(&sample->branches, attr->branch_sample_type, out);
	if (type & SAMPLE_REGS_USER)
		encode_regs(&sample->user_regs, out);
	if (type & SAMPLE_SERVER_PIDS)
		encode_counted_words(sample->server_pids, out);
	if (type & SAMPLE_STACK_USER)
		encode_user_stack(sample, out);
	append_optional(out, type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT), sample->weight);
	append_optional(out, type & SAMPLE_DATA_SRC, sample->data_src);
	append_optional(out, type & SAMPLE_TRANSACTION, sample->transaction);
	if (type & SAMPLE_REGS_INTR)
		encode_regs(&sample->intr_regs, out);
	append_optional(out, type & SAMPLE_PHYS_ADDR, sample->phys_addr);
	append_optional(out, type & SAMPLE_CGROUP, sample->cgroup);
	append_optional(out, type & SAMPLE_DATA_PAGE_SIZE, sample->data_page_size);
	append_optional(out, type & SAMPLE_CODE_PAGE_SIZE, sample->code_page_size);
	if (type & SAMPLE_AUX)
		encode_padded(sample->aux, 8, out);
	buffer_append(out, sample->excess.data, sample->excess.size);
}
