#include "symbols/backend.h"

const struct module_info *module_info(const struct module *module)
{
	return &module->info;
}

bool module_pin(struct module *module, uint64_t *offset, uint64_t time, uint64_t *valid_until,
		struct error *err)
{
	*valid_until = UINT64_MAX;
	return !module->ops->pin || module->ops->pin(module, offset, time, valid_until, err);
}

bool module_symbolize(struct module *module, uint64_t offset, const struct source_frame **frames,
		      size_t *count, struct error *err)
{
	*frames = NULL;
	*count = 0;
	return module->ops->symbolize(module, offset, frames, count, err);
}

bool module_unwind_rule(struct module *module, uint64_t offset, const struct unwind_rule **rule,
			struct error *err)
{
	*rule = NULL;
	return !module->ops->unwind_rule || module->ops->unwind_rule(module, offset, rule, err);
}

struct notice module_problem(const struct module *module)
{
	return module->problem;
}

bool module_export(struct module *module, const struct file_sink *sink, struct error *err)
{
	return module->ops->export(module, sink, err);
}
