#include "profile/naming.h"

#include "base/parallel.h"

#include <stdlib.h>

/* The new locations of one module. While it runs, their `first_frame` counts in its `frames`. */
struct module_task {
	struct module *module;
	ARRAY(uint32_t) locations;
	struct source_frames frames;
};

struct naming_round {
	struct naming *naming;
	struct summary *summary;
	ARRAY(struct module_task) tasks;
	struct map task_by_module;
};

static void *load_module(void *context)
{
	struct naming *naming = context;
	struct source_frames frames = { 0 };
	naming->load_failed = !module_symbolize(naming->loaded_module, naming->loaded_offset,
						&frames, &naming->load_error);
	free(frames.items);
	return NULL;
}

void naming_load_ahead(struct naming *naming)
{
	const struct summary *summary = naming->index->summary;
	while (naming->scanned < summary->locations.count) {
		const struct summary_location *location =
			&summary->locations.items[naming->scanned++];
		if (location->kind != LOCATION_KERNEL || location->module == NO_INDEX)
			continue;
		naming->scanned = SIZE_MAX;
		naming->loaded_module = module_set_at(naming->modules, location->module);
		naming->loaded_offset = location->offset;
		naming->is_loading = parallel_start(&naming->loader, load_module, naming);
	}
}

void naming_wait(struct naming *naming)
{
	if (naming->is_loading)
		pthread_join(naming->loader, NULL);
	naming->is_loading = false;
}

void naming_free(struct naming *naming)
{
	naming_wait(naming);
	free(naming->origin.items);
	map_free(&naming->summary_modules);
	map_free(&naming->kept_text);
}

static bool assign(struct naming *naming, struct naming_round *round, uint32_t location)
{
	uint32_t in_set = round->summary->locations.items[location].module;
	struct module *module = in_set == NO_INDEX ? NULL : module_set_at(naming->modules, in_set);
	if (!ARRAY_PUSH(&naming->origin, module))
		return false;
	if (!module)
		return true;
	uint32_t task = map_get(&round->task_by_module, in_set);
	if (task == NO_INDEX) {
		task = (uint32_t)round->tasks.count;
		if (!ARRAY_PUSH(&round->tasks, (struct module_task){ .module = module }) ||
		    !map_put(&round->task_by_module, in_set, task))
			return false;
	}
	return ARRAY_PUSH(&round->tasks.items[task].locations, location);
}

static bool symbolize_module(void *context, size_t index, struct error *err)
{
	struct naming_round *round = context;
	struct module_task *task = &round->tasks.items[index];
	if (task->module == round->naming->loaded_module) {
		naming_wait(round->naming);
		if (round->naming->load_failed) {
			*err = round->naming->load_error;
			return false;
		}
	}
	for (size_t i = 0; i < task->locations.count; i++) {
		struct summary_location *location =
			&round->summary->locations.items[task->locations.items[i]];
		location->first_frame = (uint32_t)task->frames.count;
		if (!module_symbolize(task->module, location->offset, &task->frames, err))
			return false;
		location->frame_count = (uint32_t)task->frames.count - location->first_frame;
	}
	return true;
}

/* Names run to kilobytes and repeat, so each pointer is looked at once. */
static bool keep_text(struct naming *naming, const char **text)
{
	if (!*text)
		return true;
	struct intern *kept = &naming->index->summary->text;
	uint32_t number = map_get(&naming->kept_text, (uintptr_t)*text);
	if (number == NO_INDEX && ((number = intern_add_text(kept, *text)) == NO_INDEX ||
				   !map_put(&naming->kept_text, (uintptr_t)*text, number)))
		return false;
	*text = intern_text(kept, number);
	return true;
}

static bool collect(struct naming *naming, const struct module_task *task, struct error *err)
{
	struct summary *summary = naming->index->summary;
	const struct module_info *info = module_info(task->module);
	uint32_t module = map_get(&naming->summary_modules, info->index);
	if (module == NO_INDEX) {
		module =
			summary_add_module(naming->index,
					   (struct summary_module){ info->path, info->name,
								    module_build_id(task->module) },
					   err);
		if (module == NO_INDEX || !map_put(&naming->summary_modules, info->index, module))
			return FAIL_MEMORY(err);
	}
	for (size_t i = 0; i < task->locations.count; i++) {
		struct summary_location *location =
			&summary->locations.items[task->locations.items[i]];
		location->module = module;
		location->first_frame += (uint32_t)summary->frames.count;
	}
	for (size_t i = 0; i < task->frames.count; i++) {
		struct source_frame frame = task->frames.items[i];
		if (!keep_text(naming, &frame.function) || !keep_text(naming, &frame.file) ||
		    !ARRAY_PUSH(&summary->frames, frame))
			return FAIL_MEMORY(err);
	}
	return true;
}

bool naming_catch_up(struct naming *naming, unsigned jobs, struct error *err)
{
	struct naming_round round = { .naming = naming, .summary = naming->index->summary };
	if (naming->named == round.summary->locations.count)
		return true;
	bool ok = true;
	for (; ok && naming->named < round.summary->locations.count; naming->named++)
		ok = assign(naming, &round, (uint32_t)naming->named) || FAIL_MEMORY(err);
	ok = ok && parallel_for(jobs, round.tasks.count, symbolize_module, &round, err);

	for (size_t i = 0; i < round.tasks.count; i++) {
		struct module_task *task = &round.tasks.items[i];
		ok = ok && collect(naming, task, err);
		free(task->locations.items);
		free(task->frames.items);
	}
	free(round.tasks.items);
	map_free(&round.task_by_module);
	return ok;
}
