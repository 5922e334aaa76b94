#include "profile/chain.h"

#include "base/text.h"
#include "profile/chain_rules.h"
#include "profile/cut_cause.h"

#include <stdlib.h>

enum {
	DEFAULT_DEPTH_LIMIT = 127,
	MOST_C_CALLERS = 256,
	SMALLEST_BRANCH_LIMIT = 16,
	ENTRY_LIMIT = CHAIN_MOST_ENTRIES - CUT_MOST_WORDS,
};

struct chain_builder {
	const struct recording *recording;
	const char *machine_name; /* what `arch` was found for */
	uint64_t abi;
	const struct unwind_arch *arch;
	struct chain_rules rules;

	/* The chain being built. */
	uint64_t *entries;
	size_t count;
	enum cut cut;
};

struct chain_builder *chain_builder_new(const struct recording *recording, struct error *err)
{
	struct chain_builder *builder = calloc(1, sizeof *builder);
	if (!builder) {
		error_set_no_memory(err);
		return NULL;
	}
	builder->recording = recording;
	return builder;
}

void chain_builder_free(struct chain_builder *builder)
{
	free(builder);
}

static void put(struct chain_builder *builder, uint64_t entry)
{
	if (builder->count < ENTRY_LIMIT)
		builder->entries[builder->count++] = entry;
}

static void put_range(struct chain_builder *builder, struct words chain, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		put(builder, words_at(chain, i));
}

static void mark_cut(struct chain_builder *builder, enum cut cut)
{
	builder->cut = cut;
	/* A marker without an address would count towards the cause. */
	while (builder->count && builder->entries[builder->count - 1] == CHAIN_USER)
		builder->count--;
	builder->count += cut_encode(cut, builder->entries + builder->count);
}

/* Recorded chains. */

/* hiperf stores its whole command line as one argument. */
static bool has_word(const char *text, const char *word)
{
	for (size_t length; *text; text += length + (text[length] == ' ')) {
		length = strcspn(text, " ");
		if (length == strlen(word) && !memcmp(text, word, length))
			return true;
	}
	return false;
}

/* simpleperf and hiperf unwind while they record, unless they are told to use frame pointers. */
static bool writer_unwinds(const struct recording *recording)
{
	if (!recording->features[FEATURE_SIMPLEPERF_META_INFO].data &&
	    !recording->features[FEATURE_HIPERF_FILES_SYMBOL].data)
		return false;
	for (size_t i = 0; i < recording->command_line.count; i++)
		if (has_word(recording->command_line.items[i], "fp"))
			return false;
	return true;
}

static size_t depth_limit(const struct attr *attr)
{
	return attr->max_stack ? attr->max_stack : DEFAULT_DEPTH_LIMIT;
}

static bool hit_depth_limit(const struct recording *recording, const struct attr *attr,
			    struct words chain)
{
	size_t limit = depth_limit(attr);
	if (LIKELY(chain.count < limit) || attr->flags & ATTR_DEFER_CALLCHAIN)
		return false;
	size_t addresses = 0;
	for (size_t i = 0; i < chain.count; i++)
		addresses += words_at(chain, i) < CHAIN_FIRST_MARKER;
	/* Before Linux 4.7 the limit was fixed, and markers counted towards it. */
	bool is_full = addresses == limit ||
		       (!attr->max_stack && recording_kernel_is_before(recording, 4, 7) &&
			(chain.count == DEFAULT_DEPTH_LIMIT || chain.count == 255));
	return is_full && !writer_unwinds(recording);
}

/* The index of the marker that starts the user part, or else the chain's length. */
static size_t find_user_part(struct words chain)
{
	size_t i = 0;
	while (i < chain.count && words_at(chain, i) != CHAIN_USER)
		i++;
	return i;
}

static struct words words_after(struct words words, size_t index)
{
	size_t skipped = MIN(index + 1, words.count);
	return (struct words){ skipped ? words.data + 8 * skipped : words.data,
			       words.count - skipped, words.big_endian };
}

static enum cpu_mode mode_of(const struct record *record)
{
	return record->raw.misc & MISC_CPU_MODE;
}

/* Starts a chain with what precedes the user part. Gives the user addresses that were recorded. */
static struct words put_kernel_part(struct chain_builder *builder, const struct record *record)
{
	const struct sample *sample = &record->sample;
	size_t user = find_user_part(sample->callchain);
	put_range(builder, sample->callchain, 0, user);
	const struct attr *attr = &record->raw.event->attr;
	if (!user && mode_of(record) == MODE_KERNEL && attr->sample_type & SAMPLE_IP &&
	    !(attr->flags & ATTR_EXCLUDE_CALLCHAIN_KERNEL)) {
		put(builder, CHAIN_KERNEL);
		put(builder, sample->ip);
	}
	return words_after(sample->callchain, user);
}

/* Copies of the stack. */

/* Old streams don't name their machine, but perf's choice of registers gives it away. */
static const char *machine_name(const struct recording *recording, const struct sample_regs *regs)
{
	if (recording->arch)
		return recording->arch;
	return regs->mask == 0xff0fff ? "x86_64" : regs->mask == BIT(33) - 1 ? "aarch64" : NULL;
}

static struct unwind_input input_of(struct chain_builder *builder,
				    const struct address_space *space, const struct sample *sample)
{
	const char *name = machine_name(builder->recording, &sample->user_regs);
	if (name != builder->machine_name || sample->user_regs.abi != builder->abi) {
		builder->machine_name = name;
		builder->abi = sample->user_regs.abi;
		builder->arch = unwind_arch_find(name, builder->abi & (REGS_ABI_32 | REGS_ABI_64));
	}
	return (struct unwind_input){
		.arch = builder->arch,
		.regs = &sample->user_regs,
		.stack = sample->user_stack,
		.big_endian = builder->recording->big_endian,
		.finder = chain_rules_for(&builder->rules, space, builder->arch, sample->time),
	};
}

static bool name_caller(struct chain_builder *builder, uint64_t return_address, const char **name,
			struct error *err)
{
	uint64_t offset;
	struct module *module =
		address_space_locate(builder->rules.space, return_address - 1, &offset);
	const char *found = NULL;
	bool ok = !module || module_symbol_name(module, offset, &found, err);
	*name = found ? found : "";
	return ok;
}

/* A C library may lack frame pointers or rules, so that a walk ends just short of the start. */
static bool ends_in_start_up(struct chain_builder *builder, const struct unwind_output *output,
			     bool *verdict, struct error *err)
{
	const char *last, *before_last;
	if (!name_caller(builder, output->entries[output->count - 1], &last, err))
		return false;
	*verdict = !strcmp(last, "start_thread") || !strcmp(last, "runtime.goexit");
	if (!name_caller(builder, output->entries[output->count - 2], &before_last, err))
		return false;
	*verdict |= !strcmp(before_last, "main");
	return true;
}

/* V8 generates these when it is built. They lie in a file, but no flag gives them rules. */
static bool ends_in_builtin(struct chain_builder *builder, const struct unwind_output *output,
			    bool *verdict, struct error *err)
{
	const char *name;
	const uint64_t *last = &output->entries[output->count - 1];
	bool is_exact = last[-1] == CHAIN_USER;
	if (!name_caller(builder, *last + is_exact, &name, err))
		return false;
	*verdict = text_starts_with(name, "Builtins_");
	return true;
}

/* The names of its last frames may show that a walk did not end for want of rules. */
static bool review_lack_of_rule(struct chain_builder *builder, const struct unwind_output *output,
				enum cut *cut, struct error *err)
{
	bool is_at_start = false, is_in_builtin;
	if ((output->count - builder->count > 2 &&
	     !ends_in_start_up(builder, output, &is_at_start, err)) ||
	    !ends_in_builtin(builder, output, &is_in_builtin, err))
		return false;
	*cut = is_at_start ? CUT_NONE : is_in_builtin ? CUT_BETWEEN_FRAMES : CUT_NO_RULE;
	return true;
}

static bool join_walked(struct chain_builder *builder, const struct unwind_input *input,
			const struct record *record, struct words walked,
			struct unwind_output *output, enum cut *cut, struct error *err)
{
	size_t unwound = output->count;
	if (!unwind_join(input, walked, output, err))
		return false;
	if (output->end == UNWIND_AT_SWITCH) {
		*cut = CUT_OTHER_STACK;
		return true;
	}
	bool is_whole = output->end == UNWIND_WHOLE, got_further = output->count > unwound;
	if (!is_whole && got_further && !ends_in_start_up(builder, output, &is_whole, err))
		return false;
	bool ran_out = output->end != UNWIND_NO_RULE &&
		       hit_depth_limit(builder->recording, &record->raw.event->attr,
				       record->sample.callchain);
	*cut = is_whole ? CUT_NONE : cut_cause_after_join(*cut, got_further, ran_out);
	return true;
}

/*
 * Go's stack has a placeholder, with its marker, for the C code that called back. That code's
 * frames replace it if frame pointers lead through all of them, to the call from Go or the thread's
 * start.
 */
static bool fill_in_c_callers(struct chain_builder *builder, const struct unwind_input *input,
			      struct words walked, struct unwind_output *output, struct error *err)
{
	uint64_t entries[MOST_C_CALLERS];
	struct unwind_output callers = { .entries = entries, .capacity = COUNT_OF(entries) };
	if (!unwind_callers_in_c(input, walked, output, &callers, err))
		return false;
	size_t gap = output->callback.gap, rest = gap + 2;
	bool is_thread = rest == output->count && output->end == UNWIND_WHOLE;
	bool is_unbroken = callers.end == (is_thread ? UNWIND_WHOLE : UNWIND_AT_SWITCH);
	if (is_thread && !is_unbroken && callers.count >= 2 &&
	    !ends_in_start_up(builder, &callers, &is_unbroken, err))
		return false;
	if (!is_unbroken || rest > output->count ||
	    callers.count > output->capacity - output->count)
		return true;
	memmove(output->entries + gap + callers.count, output->entries + rest,
		(output->count - rest) * sizeof *entries);
	memcpy(output->entries + gap, entries, callers.count * sizeof *entries);
	output->count = output->count - 2 + callers.count;
	return true;
}

static void put_user_leaf(struct chain_builder *builder, const struct record *record)
{
	const struct sample *sample = &record->sample;
	uint64_t pc = sample->ip;
	if (mode_of(record) == MODE_USER ||
	    unwind_sampled_pc(builder->machine_name, &sample->user_regs, &pc)) {
		put(builder, CHAIN_USER);
		put(builder, pc);
	}
}

static bool put_unwound(struct chain_builder *builder, const struct unwind_input *input,
			const struct record *record, struct error *err)
{
	struct words walked = put_kernel_part(builder, record);
	struct unwind_output output = { .entries = builder->entries,
					.count = builder->count,
					.capacity = ENTRY_LIMIT };
	if (input->arch && !unwind_stack(input, &output, err))
		return false;
	if (UNLIKELY(output.sp_without_fp) && !unwind_recover(input, builder->count, &output, err))
		return false;
	if (output.count == builder->count) {
		put_user_leaf(builder, record);
		mark_cut(builder, input->arch ? CUT_LOST : CUT_ARCHITECTURE);
		return true;
	}
	enum cut cut = output.end == UNWIND_WHOLE ? CUT_NONE : cut_cause_of_walk(record, &output);
	if (output.end == UNWIND_END_OF_COPY &&
	    !join_walked(builder, input, record, walked, &output, &cut, err))
		return false;
	if (cut == CUT_NO_RULE && !review_lack_of_rule(builder, &output, &cut, err))
		return false;
	if (UNLIKELY(output.callback.return_slot) &&
	    !fill_in_c_callers(builder, input, walked, &output, err))
		return false;
	builder->count = output.count;
	if (cut)
		mark_cut(builder, cut);
	return true;
}

/* On arm64 perf adds the link register to `-g`, which names the caller that a leaf hides. */
static bool put_with_leaf_caller(struct chain_builder *builder, const struct unwind_input *input,
				 struct words chain, struct error *err)
{
	size_t leaf = find_user_part(chain) + 1;
	uint64_t caller = 0;
	if (leaf < chain.count && !unwind_leaf_caller(input, words_at(chain, leaf), &caller, err))
		return false;
	if (!caller)
		return true;
	put_range(builder, chain, 0, leaf + 1);
	/* In an epilogue the kernel's walk may have found the same caller. */
	if (leaf + 1 == chain.count || words_at(chain, leaf + 1) != caller)
		put(builder, caller);
	put_range(builder, chain, leaf + 1, chain.count);
	return true;
}

/* Branch records. */

static bool put_branch_calls(struct chain_builder *builder, const struct address_space *space,
			     const struct record *record, struct error *err)
{
	struct words branches = record->sample.branches.entries;
	size_t calls = branches.count / 3;
	struct words walked = put_kernel_part(builder, record);
	put(builder, CHAIN_USER);
	put(builder, mode_of(record) == MODE_USER ? record->sample.ip
		     : walked.count		  ? words_at(walked, 0)
						  : words_at(branches, 1));
	/* A branch record has the address of the call, and a chain has one after it. */
	for (size_t i = 0; i < calls; i++)
		put(builder, words_at(branches, 3 * i) + 1);

	struct code_finder finder =
		chain_rules_for(&builder->rules, space, NULL, record->sample.time);
	struct code_site oldest;
	if (!finder.find(finder.context, words_at(branches, 3 * (calls - 1)), &oldest, err))
		return false;
	/* Without rules, all that shows a loss is that the records are as many as CPUs have. */
	bool may_be_full = calls >= SMALLEST_BRANCH_LIMIT && !(calls & (calls - 1));
	if (oldest.rule ? !oldest.rule->outermost : may_be_full)
		mark_cut(builder, CUT_BRANCH_RECORDS);
	return true;
}

/* Leaves the builder empty if the recorded chain is the best. */
static bool build(struct chain_builder *builder, const struct address_space *space,
		  const struct record *record, struct error *err)
{
	const struct sample *sample = &record->sample;
	const struct attr *attr = &record->raw.event->attr;
	bool is_host = mode_of(record) <= MODE_USER;
	if (is_host && attr->branch_sample_type & BRANCH_CALL_STACK &&
	    sample->branches.entries.count >= 3)
		return put_branch_calls(builder, space, record, err);

	if (is_host && sample->user_regs.values.count) {
		struct unwind_input input = input_of(builder, space, sample);
		/* A writer that unwinds keeps the registers, and drops the copy or its room. */
		bool has_user_part = find_user_part(sample->callchain) < sample->callchain.count;
		bool was_walked = has_user_part && (!input.arch || !sample->user_stack_size);
		if (attr->sample_type & SAMPLE_STACK_USER && !was_walked)
			return put_unwound(builder, &input, record, err);
		if (input.arch && !(attr->sample_type & SAMPLE_STACK_USER) &&
		    !put_with_leaf_caller(builder, &input, sample->callchain, err))
			return false;
	}

	if (hit_depth_limit(builder->recording, attr, sample->callchain)) {
		if (!builder->count)
			put_range(builder, sample->callchain, 0, sample->callchain.count);
		mark_cut(builder, CUT_DEPTH_LIMIT);
	}
	return true;
}

bool chain_user_pc(const struct chain_builder *builder, const struct record *sample, uint64_t *pc)
{
	const struct sample *fields = &sample->sample;
	struct words walked = words_after(fields->callchain, find_user_part(fields->callchain));
	if (walked.count)
		*pc = words_at(walked, 0);
	return walked.count ||
	       (fields->user_regs.values.count &&
		unwind_sampled_pc(machine_name(builder->recording, &fields->user_regs),
				  &fields->user_regs, pc));
}

bool chain_build(struct chain_builder *builder, const struct address_space *space,
		 const struct record *sample, uint64_t room[static CHAIN_MOST_ENTRIES],
		 struct words *chain, enum cut *cut, struct error *err)
{
	const struct sample *fields = &sample->sample;
	*chain = fields->callchain;
	*cut = CUT_NONE;
	size_t stored = chain->count ? 0 : recording_stored_chain(builder->recording, fields, room);
	if (stored)
		*chain = words_of(room, stored);
	if (UNLIKELY(cut_is_marked(*chain))) {
		bool is_deferred = sample->raw.event->attr.flags & ATTR_DEFER_CALLCHAIN;
		*cut = stored ? CUT_UNKNOWN : is_deferred ? CUT_DEFERRED : cut_decode(*chain);
		return true;
	}
	if (LIKELY(!fields->user_regs.values.count && !fields->branches.entries.count &&
		   chain->count < depth_limit(&sample->raw.event->attr)) ||
	    stored)
		return true;

	builder->entries = room;
	builder->count = 0;
	builder->cut = CUT_NONE;
	if (!build(builder, space, sample, err))
		return false;
	if (builder->count)
		*chain = words_of(room, builder->count);
	*cut = builder->cut;
	return true;
}

struct cut_place chain_cut_place(const struct address_space *space, struct words chain)
{
	size_t end = chain.count - 1;
	while (end && words_at(chain, end - 1) >= CHAIN_FIRST_MARKER)
		end--;
	struct cut_place place = { 0 };
	if (!end)
		return place;
	bool is_caller = end > 1 && words_at(chain, end - 2) < CHAIN_FIRST_MARKER;
	place.module =
		address_space_locate(space, words_at(chain, end - 1) - is_caller, &place.offset);
	if (place.module && module_info(place.module)->kind == MODULE_JIT)
		place.offset = 0;
	return place;
}
