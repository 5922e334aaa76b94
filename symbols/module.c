#include "symbols/stored.h"

const struct notice stripped_file_problem = {
	"the file is stripped",
	"install its debug symbols, or try --debuginfod",
	PROBLEM_STRIPPED,
};

const struct module_key *module_key(const struct module *module)
{
	return &module->key;
}

const struct module_info *module_info(const struct module *module)
{
	return &module->info;
}

struct build_id module_build_id(struct module *module)
{
	pthread_mutex_lock(&module->lock);
	struct build_id id = module->build_id;
	pthread_mutex_unlock(&module->lock);
	return id;
}

bool module_pin(struct module *module, uint64_t *offset, uint64_t time, bool *is_lasting,
		struct error *err)
{
	*is_lasting = true;
	return !module->ops->pin || stored_pin(module, offset, time, is_lasting) ||
	       module->ops->pin(module, offset, time, is_lasting, err);
}

struct code_moment module_unpin(struct module *module, uint64_t offset)
{
	return module->ops->unpin ? module->ops->unpin(module, offset)
				  : (struct code_moment){ offset };
}

bool module_round_down(struct module *module, uint64_t *offset, struct error *err)
{
	/*
	 * Names are stored only for the offsets that were sampled. Rounding goes by symbols, so it
	 * would join the functions that lie between two of them.
	 */
	return !module->ops->round_down || stored_module(module) != NO_INDEX ||
	       module_splits_unnamed(module) || module->ops->round_down(module, offset, err);
}

bool module_symbolize(struct module *module, uint64_t offset, struct source_frames *frames,
		      struct error *err)
{
	if (stored_module(module) != NO_INDEX)
		return module_symbolize_all(module, &offset, 1, 1, frames, &(uint32_t){ 0 }, err);
	return module->ops->symbolize(module, offset, frames, err);
}

static bool symbolize_each(struct module *module, const uint64_t *offsets, size_t count,
			   struct source_frames *frames, uint32_t *ends, struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		if (!module->ops->symbolize(module, offsets[i], frames, err))
			return false;
		ends[i] = (uint32_t)frames->count;
	}
	return true;
}

bool module_symbolize_own(struct module *module, const uint64_t *offsets, size_t count,
			  unsigned jobs, struct source_frames *frames, uint32_t *ends,
			  struct error *err)
{
	const struct module_ops *ops = module->ops;
	return ops->symbolize_all
		       ? ops->symbolize_all(module, offsets, count, jobs, frames, ends, err)
		       : symbolize_each(module, offsets, count, frames, ends, err);
}

bool module_symbolize_all(struct module *module, const uint64_t *offsets, size_t count,
			  unsigned jobs, struct source_frames *frames, uint32_t *ends,
			  struct error *err)
{
	uint32_t stored = stored_module(module);
	if (!count)
		return true;
	if (!(stored == NO_INDEX
		      ? module_symbolize_own(module, offsets, count, jobs, frames, ends, err)
		      : stored_symbolize_all(module, stored, offsets, count, jobs, frames, ends,
					     err)))
		return false;
	return frames->count <= UINT32_MAX ||
	       FAIL(err, STATUS_UNSUPPORTED, "a profile has over four billion frames");
}

bool module_function_address(struct module *module, uint64_t offset, uint64_t *address,
			     struct error *err)
{
	uint32_t number = stored_module(module);
	const struct stored_address *stored =
		number == NO_INDEX ? NULL : stored_address_at(module, number, offset);
	*address = stored ? stored->function_address : 0;
	return *address || !module->ops->function_address ||
	       module->ops->function_address(module, offset, address, err);
}

bool module_function_start(struct module *module, uint64_t offset, uint64_t *start,
			   struct error *err)
{
	*start = offset;
	return !module->ops->function_start ||
	       module->ops->function_start(module, offset, start, err);
}

bool module_splits_unnamed(const struct module *module)
{
	return module->set->options->split_unnamed;
}

bool module_refresh(struct module *module, struct error *err)
{
	return !module->ops->refresh || module->ops->refresh(module, err);
}

bool module_symbol_name(struct module *module, uint64_t offset, const char **name,
			struct error *err)
{
	*name = NULL;
	return !module->ops->symbol_name || module->ops->symbol_name(module, offset, name, err);
}

bool module_unwind_rule(struct module *module, uint64_t offset, const struct unwind_rule **rule,
			struct error *err)
{
	*rule = NULL;
	return !module->ops->unwind_rule || module->ops->unwind_rule(module, offset, rule, err);
}

bool module_generated_rule(struct module *module, uint64_t address, uint64_t time,
			   const struct unwind_rule **rule, bool *is_lasting, struct error *err)
{
	return module->ops->generated_rule(module, address, time, rule, is_lasting, err);
}

bool module_read_code(struct module *module, uint64_t offset, size_t size, uint8_t *code,
		      bool *was_read, struct error *err)
{
	*was_read = false;
	return !module->ops->read_code ||
	       module->ops->read_code(module, offset, size, code, was_read, err);
}

struct notice module_problem(struct module *module)
{
	pthread_mutex_lock(&module->lock);
	struct notice problem = stored_problem(module);
	pthread_mutex_unlock(&module->lock);
	return problem;
}

bool module_may_lack_inlines(struct module *module)
{
	return module->ops->may_lack_inlines && module->ops->may_lack_inlines(module);
}

bool module_export(struct module *module, const struct file_sink *sink, struct error *err)
{
	return module->ops->export(module, sink, err);
}
