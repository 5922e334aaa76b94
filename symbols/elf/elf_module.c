#include "symbols/elf/elf_module.h"
#include "symbols/find/finder.h"

#include "base/threshold.h"

#include <stdlib.h>

enum {
	REQUESTS_BEFORE_ROUNDING = THRESHOLD(1024, 2),
};

static bool address_of(const struct elf_module *self, uint64_t offset, uint64_t *address)
{
	*address = offset + self->bias;
	return self->has_bias || (self->image && image_address_of(self->image, offset, address));
}

static bool round_down(struct module *module, uint64_t *offset, struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	/* One thread sorts the symbols, once that pays. The others go on without rounding. */
	if (self->rounding_requests < REQUESTS_BEFORE_ROUNDING &&
	    ++self->rounding_requests == REQUESTS_BEFORE_ROUNDING &&
	    !(elf_module_load(self, err) &&
	      (!self->image || image_prepare_to_round(self->image, err))))
		return false;
	uint64_t address, check;
	if (self->loaded_version != elf_module_version(self) || !self->image ||
	    self->embedded.table.symbols.count || !address_of(self, *offset, &address))
		return true;
	uint64_t start = image_round_down(self->image, address);
	uint64_t rounded = *offset - (address - start);
	if (address_of(self, rounded, &check) && check == start)
		*offset = rounded;
	return true;
}

static void explain_missing_name(struct elf_module *self)
{
	struct notice *problem = &self->module.problem;
	if (problem->text)
		return;
	const struct elf_file *binary = &image_files(self->image)->of[ELF_BINARY];
	bool is_from_memory = binary->is_copy && !binary->header.e_shnum && !binary->zip.start;
	if (image_is_stripped(self->image) && is_from_memory)
		*problem = (struct notice){
			"the file was deleted, and the process's memory has only the exported "
			"names",
			"run as root, or give a folder that holds the recorded file with --symfs",
		};
	else if (image_is_stripped(self->image))
		*problem = stripped_file_problem;
	else if (image_is_debug_only(self->image) && !self->has_bias)
		*problem = (struct notice){
			"only its debug file was found",
			"give a folder that holds the recorded file with --symfs",
		};
}

static bool find_embedded_name(struct elf_module *self, uint64_t offset,
			       struct source_frames *frames, struct error *err)
{
	struct source_frame frame = { 0 };
	if (!(self->holds_addresses
		      ? symbol_table_find(&self->embedded.table, offset, &frame.function, err)
		      : embedded_symbols_find(&self->embedded, offset, self->request.file_offset,
					      &frame.function, err)))
		return false;
	if (frame.function)
		return ARRAY_PUSH(frames, frame) || FAIL_MEMORY(err);
	if (self->image)
		explain_missing_name(self);
	return true;
}

/* Holds only the offsets that have ELF addresses. */
struct frames_question {
	const uint64_t *addresses;
	uint32_t *ends;
	size_t count;
	unsigned jobs;
	struct source_frames frames;
};

static bool ask_for_frames(struct image *image, void *context, struct error *err)
{
	struct frames_question *question = context;
	question->frames.count = 0;
	return image_symbolize_all(image, question->addresses, question->count, question->jobs,
				   &question->frames, question->ends, err);
}

/* Takes each offset's frames from the answered question, or else from the embedded symbols. */
static bool gather_frames(struct elf_module *self, const uint64_t *offsets, size_t count,
			  const struct frames_question *question, struct source_frames *frames,
			  uint32_t *ends, struct error *err)
{
	size_t answer = 0, next = 0;
	for (size_t i = 0; i < count; i++) {
		size_t end = address_of(self, offsets[i], &(uint64_t){ 0 })
				     ? question->ends[answer++]
				     : next;
		if (next == end && !find_embedded_name(self, offsets[i], frames, err))
			return false;
		for (; next < end; next++)
			if (!ARRAY_PUSH(frames, question->frames.items[next]))
				return FAIL_MEMORY(err);
		ends[i] = (uint32_t)frames->count;
	}
	return true;
}

static bool symbolize_all(struct module *module, const uint64_t *offsets, size_t count,
			  unsigned jobs, struct source_frames *frames, uint32_t *ends,
			  struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	if (!elf_module_load(self, err))
		return false;
	uint64_t *addresses = calloc(count, sizeof *addresses);
	uint32_t *answer_ends = calloc(count, sizeof *answer_ends);
	struct frames_question question = { .addresses = addresses,
					    .ends = answer_ends,
					    .jobs = jobs };
	bool ok = (addresses && answer_ends) || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < count; i++)
		question.count += address_of(self, offsets[i], &addresses[question.count]);
	ok = ok && (!question.count || elf_module_ask(self, ask_for_frames, &question, err));

	pthread_mutex_lock(&module->lock);
	ok = ok && gather_frames(self, offsets, count, &question, frames, ends, err);
	pthread_mutex_unlock(&module->lock);
	free(addresses);
	free(answer_ends);
	free(question.frames.items);
	return ok;
}

static bool symbolize(struct module *module, uint64_t offset, struct source_frames *frames,
		      struct error *err)
{
	return symbolize_all(module, &offset, 1, 1, frames, &(uint32_t){ 0 }, err);
}

static bool may_lack_inlines(struct module *module)
{
	struct image *image = ((struct elf_module *)module)->image;
	return image && image_may_lack_inlines(image);
}

struct name_question {
	uint64_t address;
	const char **name;
};

static bool ask_for_name(struct image *image, void *context, struct error *err)
{
	struct name_question *question = context;
	return image_symbol_name(image, question->address, question->name, err);
}

static bool symbol_name(struct module *module, uint64_t offset, const char **name,
			struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	struct name_question question = { .name = name };
	return elf_module_load(self, err) && (!address_of(self, offset, &question.address) ||
					      elf_module_ask(self, ask_for_name, &question, err));
}

struct rule_question {
	uint64_t address;
	const struct unwind_rule **rule;
};

static bool ask_for_rule(struct image *image, void *context, struct error *err)
{
	struct rule_question *question = context;
	return image_unwind_rule(image, question->address, question->rule, err);
}

static bool unwind_rule(struct module *module, uint64_t offset, const struct unwind_rule **rule,
			struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	struct rule_question question = { .rule = rule };
	return elf_module_load(self, err) && (!address_of(self, offset, &question.address) ||
					      elf_module_ask(self, ask_for_rule, &question, err));
}

struct code_question {
	uint64_t offset;
	size_t size;
	uint8_t *code;
	bool *was_read;
};

static bool ask_for_code(struct image *image, void *context, struct error *err)
{
	struct code_question *question = context;
	const struct elf_file *binary = &image_files(image)->of[ELF_BINARY];
	uint64_t offset = question->offset - binary->zip.start;
	*question->was_read =
		!image_is_debug_only(image) && elf_file_holds(binary, offset, question->size) &&
		stable_file_read(binary->stable, offset, question->size, question->code);
	return elf_file_check(binary, err);
}

static bool read_code(struct module *module, uint64_t offset, size_t size, uint8_t *code,
		      bool *was_read, struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	struct code_question question = { offset, size, code, was_read };
	return elf_module_load(self, err) &&
	       (!self->image || elf_module_ask(self, ask_for_code, &question, err));
}

static bool code_file(struct module *module, struct code_file *file, struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	if (!elf_module_load(self, err))
		return false;
	pthread_mutex_lock(&module->lock);
	*file = (struct code_file){ self->image, self->has_bias, self->bias, module->problem };
	pthread_mutex_unlock(&module->lock);
	return true;
}

struct start_question {
	uint64_t address;
	uint64_t *start;
};

static bool ask_for_start(struct image *image, void *context, struct error *err)
{
	struct start_question *question = context;
	return image_function_address(image, question->address, question->start, &(uint64_t){ 0 },
				      err);
}

static bool function_address(struct module *module, uint64_t offset, uint64_t *start,
			     struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	struct start_question question = { .start = start };
	return elf_module_load(self, err) && (!address_of(self, offset, &question.address) ||
					      elf_module_ask(self, ask_for_start, &question, err));
}

static bool function_start(struct module *module, uint64_t offset, uint64_t *start,
			   struct error *err)
{
	uint64_t first = 0, address;
	if (!function_address(module, offset, &first, err))
		return false;
	if (first && address_of((struct elf_module *)module, offset, &address))
		*start = offset - (address - first);
	return true;
}

const struct module_ops elf_ops = {
	.round_down = round_down,
	.symbolize = symbolize,
	.symbolize_all = symbolize_all,
	.may_lack_inlines = may_lack_inlines,
	.symbol_name = symbol_name,
	.unwind_rule = unwind_rule,
	.read_code = read_code,
	.code_file = code_file,
	.function_address = function_address,
	.function_start = function_start,
	.export = elf_module_export,
	.release = elf_module_release,
	.may_go = elf_module_may_go,
};
