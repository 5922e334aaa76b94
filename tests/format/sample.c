#include "base/scoped.h"
#include "tests/support/spelled.h"

#include <criterion/criterion.h>

static uint64_t seed;
static uint64_t pool[256];

static uint64_t any(void)
{
	return hash_u64(++seed);
}

static struct words any_words(size_t count)
{
	return words_of(pool + any() % 128, count);
}

static struct bytes any_bytes(size_t size)
{
	return (struct bytes){ any_words(0).data, size };
}

static struct sample_regs any_regs(uint64_t mask)
{
	uint64_t abi = any() % 3;
	return (struct sample_regs){ abi, mask, any_words(abi ? __builtin_popcountll(mask) : 0) };
}

static struct sample any_sample(const struct attr *attr)
{
	uint64_t format = attr->read_format;
	size_t counters = format & READ_GROUP ? any() % 4 : 1, branches = any() % 4;
	size_t stride = 1 + !!(format & READ_ID) + !!(format & READ_LOST), stack = any() % 4;
	return (struct sample){
		.id = any(),
		.ip = any(),
		.pid = (int32_t)any(),
		.tid = (int32_t)any(),
		.time = any(),
		.addr = any(),
		.stream_id = any(),
		.cpu = (int32_t)any(),
		.period = any(),
		.read = { format, any(), any(), counters, any_words(counters * stride) },
		.callchain = any_words(any() % 9),
		.raw = any_bytes(4 + 8 * (any() % 3)),
		.branches = { any(), any_words(3 * branches), any_words(branches) },
		.user_regs = any_regs(attr->regs_user),
		.user_stack = any_bytes(5 * stack),
		.user_stack_size = 8 * stack,
		.weight = any(),
		.data_src = any(),
		.transaction = any(),
		.intr_regs = any_regs(attr->regs_intr),
		.phys_addr = any(),
		.cgroup = any(),
		.data_page_size = any(),
		.code_page_size = any(),
		.aux = any_bytes(8 * (any() % 3)),
	};
}

static bool same_words(struct words a, struct words b)
{
	for (size_t i = 0; a.count == b.count && i < a.count; i++)
		if (words_at(a, i) != words_at(b, i))
			return false;
	return a.count == b.count;
}

static bool same_bytes(struct bytes a, struct bytes b)
{
	return a.size == b.size && !memcmp(a.data, b.data, a.size);
}

static bool same_regs(const struct sample_regs *a, const struct sample_regs *b)
{
	return a->abi == b->abi && a->mask == b->mask && same_words(a->values, b->values);
}

static bool same_values(const struct read_values *a, const struct read_values *b)
{
	bool same = a->count == b->count &&
		    (!(a->format & READ_ENABLED) || a->enabled == b->enabled) &&
		    (!(a->format & READ_RUNNING) || a->running == b->running);
	for (size_t i = 0; same && i < a->count; i++) {
		struct read_value x = read_values_at(a, i), y = read_values_at(b, i);
		same = x.value == y.value && x.id == y.id && x.lost == y.lost;
	}
	return same;
}

static bool same_branches(const struct branch_stack *a, const struct branch_stack *b, uint64_t kind)
{
	return same_words(a->entries, b->entries) &&
	       (!(kind & BRANCH_HW_INDEX) || a->hw_index == b->hw_index) &&
	       (!(kind & BRANCH_COUNTERS) || same_words(a->counters, b->counters));
}

/* With -Wswitch, a new field does not compile until it is compared. */
static bool same_field(enum sample_field field, const struct attr *attr, const struct sample *a,
		       const struct sample *b)
{
	switch (field) {
	case SAMPLE_IDENTIFIER:
	case SAMPLE_ID:
		return a->id == b->id;
	case SAMPLE_IP:
		return a->ip == b->ip;
	case SAMPLE_TID:
		return a->pid == b->pid && a->tid == b->tid;
	case SAMPLE_TIME:
		return a->time == b->time;
	case SAMPLE_ADDR:
		return a->addr == b->addr;
	case SAMPLE_STREAM_ID:
		return a->stream_id == b->stream_id;
	case SAMPLE_CPU:
		return a->cpu == b->cpu;
	case SAMPLE_PERIOD:
		return a->period == b->period;
	case SAMPLE_READ:
		return same_values(&a->read, &b->read);
	case SAMPLE_CALLCHAIN:
		return same_words(a->callchain, b->callchain);
	case SAMPLE_RAW:
		return same_bytes(a->raw, b->raw);
	case SAMPLE_BRANCH_STACK:
		return same_branches(&a->branches, &b->branches, attr->branch_sample_type);
	case SAMPLE_REGS_USER:
		return same_regs(&a->user_regs, &b->user_regs);
	case SAMPLE_STACK_USER:
		return a->user_stack_size == b->user_stack_size &&
		       same_bytes(a->user_stack, b->user_stack);
	case SAMPLE_WEIGHT:
	case SAMPLE_WEIGHT_STRUCT:
		return a->weight == b->weight;
	case SAMPLE_DATA_SRC:
		return a->data_src == b->data_src;
	case SAMPLE_TRANSACTION:
		return a->transaction == b->transaction;
	case SAMPLE_REGS_INTR:
		return same_regs(&a->intr_regs, &b->intr_regs);
	case SAMPLE_PHYS_ADDR:
		return a->phys_addr == b->phys_addr;
	case SAMPLE_CGROUP:
		return a->cgroup == b->cgroup;
	case SAMPLE_DATA_PAGE_SIZE:
		return a->data_page_size == b->data_page_size;
	case SAMPLE_CODE_PAGE_SIZE:
		return a->code_page_size == b->code_page_size;
	case SAMPLE_AUX:
		return same_bytes(a->aux, b->aux);
	}
	return false;
}

Test(sample, what_is_encoded_is_decoded_and_no_prefix_is)
{
	for (size_t i = 0; i < COUNT_OF(pool); i++)
		pool[i] = any();
	for (int round = 0; round < 3000; round++) {
		struct attr attr = { .sample_type = any() % BIT(25),
				     .read_format = any() % 32,
				     .branch_sample_type = any(),
				     .regs_user = any() % 256,
				     .regs_intr = any() };
		struct sample made = any_sample(&attr), read;
		SCOPED(buffer) struct buffer out = { .big_endian = any() % 2 };
		sample_encode(&made, &attr, &out);
		struct cursor c = cursor_over(out.data, out.size, out.big_endian);
		sample_decode(&c, &attr, &read);
		cr_assert(cursor_ok(&c) && !read.excess.size && out.size % 8 == 0, "round %d",
			  round);
		for (unsigned bit = 0; bit < 25; bit++)
			if (attr.sample_type & BIT(bit) &&
			    !same_field(BIT(bit), &attr, &made, &read))
				cr_assert_fail("round %d, bit %u", round, bit);

		c = cursor_over(out.data, any() % out.size, out.big_endian);
		sample_decode(&c, &attr, &read);
		cr_assert_not(cursor_ok(&c), "round %d", round);
	}
}

Test(sample, a_simple_one_is_decoded_quickly_but_only_at_its_exact_size)
{
	for (size_t i = 0; i < COUNT_OF(pool); i++)
		pool[i] = any();
	struct event_list events = { 0 };
	struct error err;
	for (int round = 0; round < 3000; round++) {
		struct attr attr = { .sample_type = any() & SAMPLE_SIMPLE_FIELDS };
		if (!attr.sample_type)
			continue;
		const struct event *event =
			event_list_add(&events, &attr, (struct words){ 0 }, &err);
		struct sample made = any_sample(&attr), read;
		SCOPED(buffer) struct buffer out = { .big_endian = HOST_BIG_ENDIAN };
		sample_encode(&made, &attr, &out);
		size_t size = out.size;
		buffer_append_zeros(&out, 16);

		memset(&read, 0x55, sizeof read);
		cr_assert(sample_decode_simple((struct bytes){ out.data, size }, event, &read));
		for (unsigned bit = 0; bit < 25; bit++)
			if (attr.sample_type & BIT(bit) &&
			    !same_field(BIT(bit), &attr, &made, &read))
				cr_assert_fail("round %d, bit %u", round, bit);
		cr_assert(attr.sample_type & SAMPLE_TID || (read.pid == -1 && read.tid == -1));
		cr_assert(attr.sample_type & SAMPLE_CPU || read.cpu == -1);
		cr_assert(attr.sample_type & SAMPLE_CALLCHAIN || !read.callchain.count);
		cr_assert_not(read.read.count || read.user_stack.size || read.excess.size);

		size_t other = any() % out.size;
		cr_assert_eq(sample_decode_simple((struct bytes){ out.data, other }, event, &read),
			     other == size, "round %d", round);
	}
	event_list_free(&events);
}

Test(sample, absent_fields_are_cleared)
{
	struct sample s;
	memset(&s, 0x55, sizeof s);
	struct cursor c = cursor_over("", 0, false);
	sample_decode(&c, &(struct attr){ 0 }, &s);
	cr_expect(s.pid == -1 && s.tid == -1 && s.cpu == -1);
	cr_expect_not(s.id || s.ip || s.time || s.addr || s.stream_id || s.period || s.read.count ||
		      s.callchain.count || s.raw.size || s.branches.entries.count ||
		      s.user_regs.abi || s.user_stack.size || s.weight || s.intr_regs.abi ||
		      s.cgroup || s.aux.size);
}

/* Bit fields fill a word from the top on a big-endian machine. */
Test(sample, big_endian_bit_fields)
{
	SCOPED(buffer) struct buffer bytes = { .big_endian = true };
	spell(&bytes, "8:1 8:2 x:8012345000000000");
	struct branch_stack branches = { .entries = { bytes.data, 3, true } };
	cr_expect_eq(branch_flags_at(&branches, 0), 1 | 0x0123 << 4 | 4 << 20 | 1 << 24 | 4 << 26);

	bytes.size = 0;
	spell(&bytes, "40t: x:4021200000000000 16t:");
	struct attr attr;
	attr_decode((struct bytes){ bytes.data, bytes.size }, true, &attr);
	cr_expect_eq(attr.flags,
		     ATTR_INHERIT | ATTR_FREQ | 2 << ATTR_PRECISE_SHIFT | ATTR_SAMPLE_ID_ALL);
	attr_encode(&attr, 64, &bytes);
	cr_expect_arr_eq(bytes.data + 64 + 40, bytes.data + 40, 8);
}
