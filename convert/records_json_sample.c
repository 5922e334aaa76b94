/* records_json_sample: the members of a SAMPLE, each only if the record holds it. */
#include "convert/records_json_bodies.h"

void put_addresses(struct buffer *out, const char *key, struct words addresses)
{
	json_open_array(out, key);
	for (size_t i = 0; i < addresses.count; i++)
		json_put_address(out, NULL, words_at(addresses, i));
	json_close_array(out);
}

void put_numbers(struct buffer *out, const char *key, struct words numbers)
{
	json_open_array(out, key);
	for (size_t i = 0; i < numbers.count; i++)
		json_put_uint(out, NULL, words_at(numbers, i));
	json_close_array(out);
}

void put_read_values(struct buffer *out, const char *key, const struct read_values *values)
{
	json_open_object(out, key);
	if (values->format & READ_ENABLED)
		json_put_uint(out, "time_enabled", values->enabled);
	if (values->format & READ_RUNNING)
		json_put_uint(out, "time_running", values->running);
	json_open_array(out, "values");
	for (size_t i = 0; i < values->count; i++) {
		struct read_value entry = read_values_at(values, i);
		json_open_object(out, NULL);
		json_put_uint(out, "value", entry.value);
		if (values->format & READ_ID)
			json_put_uint(out, "id", entry.id);
		if (values->format & READ_LOST)
			json_put_uint(out, "lost", entry.lost);
		json_close_object(out);
	}
	json_close_array(out);
	json_close_object(out);
}

static void put_branches(struct buffer *out, const struct branch_stack *branches, uint64_t kind)
{
	if (kind & BRANCH_HW_INDEX)
		json_put_int(out, "branch_hw_index", (int64_t)branches->hw_index);
	json_open_array(out, "branch_stack");
	for (size_t i = 0; i < branches->entries.count / 3; i++) {
		uint64_t flags = branch_flags_at(branches, i);
		json_open_object(out, NULL);
		json_put_address(out, "from", words_at(branches->entries, 3 * i));
		json_put_address(out, "to", words_at(branches->entries, 3 * i + 1));
		json_put_address(out, "flags", flags);
		json_put_bool(out, "mispredicted", flags & 1);
		json_put_uint(out, "cycles", flags >> 4 & 0xffff);
		if (i < branches->counters.count)
			json_put_address(out, "counters", words_at(branches->counters, i));
		json_close_object(out);
	}
	json_close_array(out);
}

static void put_regs(struct buffer *out, const char *key, const struct sample_regs *regs)
{
	json_open_object(out, key);
	json_put_uint(out, "abi", regs->abi);
	json_put_address(out, "mask", regs->mask);
	put_addresses(out, "values", regs->values);
	json_close_object(out);
}

static void put_leading_fields(struct buffer *out, uint64_t type, const struct sample *s)
{
	if (type & SAMPLE_IP)
		json_put_address(out, "ip", s->ip);
	if (type & SAMPLE_TID) {
		json_put_int(out, "pid", s->pid);
		json_put_int(out, "tid", s->tid);
	}
	if (type & SAMPLE_TIME)
		json_put_uint(out, "time", s->time);
	if (type & SAMPLE_ADDR)
		json_put_address(out, "addr", s->addr);
	if (type & (SAMPLE_ID | SAMPLE_IDENTIFIER))
		json_put_uint(out, "id", s->id);
	if (type & SAMPLE_STREAM_ID)
		json_put_uint(out, "stream_id", s->stream_id);
	if (type & SAMPLE_CPU)
		json_put_int(out, "cpu", s->cpu);
	if (type & SAMPLE_PERIOD)
		json_put_uint(out, "period", s->period);
}

static void put_memory_fields(struct buffer *out, uint64_t type, const struct sample *s)
{
	if (type & SAMPLE_WEIGHT_STRUCT) {
		json_put_uint(out, "weight", (uint32_t)s->weight);
		json_put_uint(out, "weight2", (uint16_t)(s->weight >> 32));
		json_put_uint(out, "weight3", s->weight >> 48);
	} else if (type & SAMPLE_WEIGHT) {
		json_put_uint(out, "weight", s->weight);
	}
	if (type & SAMPLE_DATA_SRC)
		json_put_address(out, "data_src", s->data_src);
	if (type & SAMPLE_TRANSACTION)
		json_put_address(out, "transaction", s->transaction);
	if (type & SAMPLE_PHYS_ADDR)
		json_put_address(out, "phys_addr", s->phys_addr);
	if (type & SAMPLE_DATA_PAGE_SIZE)
		json_put_uint(out, "data_page_size", s->data_page_size);
	if (type & SAMPLE_CODE_PAGE_SIZE)
		json_put_uint(out, "code_page_size", s->code_page_size);
}

static void put_stored_chain(struct buffer *out, const struct recording *recording,
			     const struct sample *sample)
{
	uint64_t chain[LIMIT_STORED_CHAIN_DEPTH + 1];
	size_t count = recording_stored_chain(recording, sample, chain);
	if (count)
		put_addresses(out, "stored_callchain", words_of(chain, count));
}

void put_sample(const struct record_line *line, const struct record *r)
{
	struct buffer *out = line->out;
	const struct sample *s = &r->sample;
	uint64_t type = r->raw.event->attr.sample_type;

	json_put_text(out, "event", r->raw.event->name);
	put_leading_fields(out, type, s);
	if (type & SAMPLE_READ)
		put_read_values(out, "read", &s->read);
	if (type & SAMPLE_CALLCHAIN)
		put_addresses(out, "callchain", s->callchain);
	if (line->recording->hiperf_stacks)
		put_stored_chain(out, line->recording, s);
	if (type & SAMPLE_RAW)
		json_put_hex(out, "raw", s->raw);
	if (type & SAMPLE_BRANCH_STACK)
		put_branches(out, &s->branches, r->raw.event->attr.branch_sample_type);
	if (type & SAMPLE_REGS_USER)
		put_regs(out, "regs_user", &s->user_regs);
	if (type & SAMPLE_SERVER_PIDS)
		put_numbers(out, "server_pids", s->server_pids);
	if (type & SAMPLE_STACK_USER) {
		json_open_object(out, "stack_user");
		json_put_uint(out, "size", s->user_stack_size);
		json_put_uint(out, "dyn_size", s->user_stack.size);
		json_put_hex(out, "data", s->user_stack);
		json_close_object(out);
	}
	put_memory_fields(out, type, s);
	if (type & SAMPLE_REGS_INTR)
		put_regs(out, "regs_intr", &s->intr_regs);
	if (type & SAMPLE_CGROUP)
		json_put_uint(out, "cgroup", s->cgroup);
	if (type & SAMPLE_AUX)
		json_put_hex(out, "aux", s->aux);
	if (s->excess.size)
		json_put_hex(out, "excess", s->excess);
}
