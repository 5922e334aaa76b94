#include "symbols/stored.h"

#include <stdlib.h>

static const struct stored_names *names_of(const struct module *module)
{
	return &module->set->recording->names;
}

uint32_t stored_module(struct module *module)
{
	const struct stored_names *names = names_of(module);
	if (!names->entries.count)
		return NO_INDEX;
	if (!module->stored_as_plus_one)
		module->stored_as_plus_one = stored_names_find_module(names, &module->key) + 1;
	return module->stored_as_plus_one - 1;
}

bool stored_pin(struct module *module, uint64_t *offset, uint64_t time, bool *is_lasting)
{
	const struct stored_names *names = names_of(module);
	uint32_t number = stored_module(module);
	uint32_t found =
		number == NO_INDEX ? NO_INDEX : stored_names_find(names, number, *offset, time);
	if (found == NO_INDEX || !names->entries.items[found].address.frame_count)
		return false;
	const struct stored_entry *entry = &names->entries.items[found];
	*is_lasting = module->set->recording->layout != LAYOUT_PIPE && !entry->address.since &&
		      found == stored_names_find(names, number, *offset, UINT64_MAX);
	*offset = PINNED_TO_STORED + found;
	return true;
}

const struct stored_address *stored_address_at(struct module *module, uint32_t number,
					       uint64_t offset)
{
	const struct stored_names *names = names_of(module);
	if (module->info.kind == MODULE_JIT && offset - PINNED_TO_STORED < names->entries.count)
		return &names->entries.items[offset - PINNED_TO_STORED].address;
	/* In a stream, the name of JIT code may come after its samples were pinned. */
	struct code_moment moment = module_unpin(module, offset);
	uint32_t found = stored_names_find(names, number, moment.offset, moment.time);
	const struct stored_address *stored =
		found == NO_INDEX ? NULL : &names->entries.items[found].address;
	/* Outside a file, an entry without frames only takes an earlier one back. */
	return stored && (stored->frame_count || module->info.kind == MODULE_ELF) ? stored : NULL;
}

static bool has_source(const struct source_frame *frames, size_t count)
{
	return count > 1 || (count && frames[0].file);
}

/* Symbols or debug information may have been installed since. */
static bool may_tell_more(struct module *module, const struct stored_address *stored)
{
	const struct symbol_options *options = module->set->options;
	if (!stored)
		return true;
	if (module->info.kind == MODULE_JIT ||
	    (module->info.kind == MODULE_KERNEL && !options->vmlinux))
		return false;
	bool had_source = names_of(module)->modules.items[stored_module(module)].has_source;
	return (!had_source || stored->is_incomplete) &&
	       (!stored->frame_count || options->inlines || options->lines);
}

/* The offsets that the module itself is asked about, and its answers. */
struct question {
	uint64_t *offsets;
	uint32_t *ends;
	size_t count;
	struct source_frames frames;
	bool is_doubtful;
};

static bool ask(struct module *module, struct question *question, unsigned jobs, struct error *err)
{
	struct source_frames frames = { 0 };
	bool ok = module_symbolize_own(module, question->offsets, question->count, jobs, &frames,
				       question->ends, err);
	question->frames = frames;
	if (!ok)
		return false;
	pthread_mutex_lock(&module->lock);
	question->is_doubtful = notice_is(&module->problem, PROBLEM_UNVERIFIED);
	pthread_mutex_unlock(&module->lock);
	return true;
}

/* Leaves out what the options did not ask for. */
static bool append_stored(const struct symbol_options *options, const struct stored_address *stored,
			  struct source_frames *frames)
{
	for (uint32_t i = 0; i < stored->frame_count; i++) {
		struct source_frame frame = stored->frames[i];
		if (!options->lines)
			frame = (struct source_frame){ .function = frame.function };
		if ((options->inlines || i + 1 == stored->frame_count) &&
		    !ARRAY_PUSH(frames, frame))
			return false;
	}
	return true;
}

static bool append_best(struct module *module, const struct stored_address *stored,
			const struct source_frame *own, size_t own_count, bool is_doubtful,
			struct source_frames *frames)
{
	bool tells_more = !stored || own_count > 0;
	if (stored && stored->frame_count)
		tells_more = has_source(own, own_count) && !is_doubtful &&
			     (own_count >= stored->frame_count || !module->set->options->inlines);
	enum stored_use use = tells_more	    ? STORED_IN_PART
			      : stored->is_stripped ? STORED_AS_STRIPPED
						    : STORED_WHOLLY;
	module->stored_uses |= 1U << use;
	if (!tells_more)
		return append_stored(module->set->options, stored, frames);
	for (size_t i = 0; i < own_count; i++)
		if (!ARRAY_PUSH(frames, own[i]))
			return false;
	/* A file has named the outermost frame itself, as only it can for a folded function. */
	if (stored && stored->frame_count && module->info.kind != MODULE_ELF)
		frames->items[frames->count - 1].function =
			stored->frames[stored->frame_count - 1].function;
	return true;
}

static bool answer(struct module *module, const struct stored_address **stored, size_t count,
		   const struct question *question, struct source_frames *frames, uint32_t *ends)
{
	for (size_t i = 0, asked = 0, start = 0; i < count; i++) {
		size_t end = may_tell_more(module, stored[i]) ? question->ends[asked++] : start;
		const struct source_frame *own =
			end > start ? question->frames.items + start : NULL;
		if (!append_best(module, stored[i], own, end - start, question->is_doubtful,
				 frames))
			return false;
		ends[i] = (uint32_t)frames->count;
		start = end;
	}
	return true;
}

bool stored_symbolize_all(struct module *module, uint32_t number, const uint64_t *offsets,
			  size_t count, unsigned jobs, struct source_frames *frames, uint32_t *ends,
			  struct error *err)
{
	const struct stored_address **stored = calloc(count, sizeof(const struct stored_address *));
	struct question question = { calloc(count, sizeof *question.offsets),
				     calloc(count, sizeof *question.ends) };
	bool ok = (stored && question.offsets && question.ends) || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < count; i++) {
		stored[i] = stored_address_at(module, number, offsets[i]);
		if (may_tell_more(module, stored[i]))
			question.offsets[question.count++] = offsets[i];
	}
	ok = ok && (!question.count || ask(module, &question, jobs, err)) &&
	     (answer(module, stored, count, &question, frames, ends) || FAIL_MEMORY(err));
	free(stored);
	free(question.offsets);
	free(question.ends);
	free(question.frames.items);
	return ok;
}

struct notice stored_problem(const struct module *module)
{
	unsigned uses = module->stored_uses;
	if (!uses || uses & 1U << STORED_IN_PART)
		return module->problem;
	return uses & 1U << STORED_AS_STRIPPED ? stripped_file_problem : (struct notice){ 0 };
}
