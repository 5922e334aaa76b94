/* jit: makes the module of each process that maps anonymous code, and packs its files. */
#include "base/text.h"
#include "symbols/find/process_files.h"
#include "symbols/jit/jit_module.h"

#include <stdio.h>
#include <stdlib.h>

void jit_modules_free(struct jit_modules *jit)
{
	if (!jit)
		return;
	pthread_mutex_destroy(&jit->lock);
	map_free(&jit->by_pid);
	jit_folders_free(&jit->folders);
	free(jit);
}

static bool export(struct module *module, const struct file_sink *sink, struct error *err)
{
	struct jit_module *owner = (struct jit_module *)module;
	bool ok = true;
	pthread_mutex_lock(&module->set->jit->lock);
	for (size_t depth = 0; ok && owner && depth <= JIT_ANCESTOR_LIMIT; depth++) {
		ok = jit_file_export(&owner->map, module->set, sink, err);
		for (size_t i = 0; ok && i < owner->dumps.count; i++)
			ok = jit_file_export(&owner->dumps.items[i], module->set, sink, err);
		owner = owner->parent;
	}
	pthread_mutex_unlock(&module->set->jit->lock);
	return ok;
}

struct module *module_set_jit_of(const struct module_set *set, int32_t pid)
{
	uint32_t index = set->jit ? map_get(&set->jit->by_pid, (uint32_t)pid) : NO_INDEX;
	return index == NO_INDEX ? NULL : set->modules.items[index];
}

const char *module_jitdump_path(const struct module *jit, size_t index)
{
	const struct jit_module *self = (const struct jit_module *)jit;
	return index < self->dumps.count ? self->dumps.items[index].path : NULL;
}

struct rec_mmap module_jit_mapping(const struct module *jit)
{
	return (struct rec_mmap){ .generation = ((const struct jit_module *)jit)->map.first_use,
				  .path = "//anon" };
}

static uint64_t first_use_of(const struct module_set *set, const struct record *mapping)
{
	bool is_described =
		!mapping->raw.time && set->recording->run.present && !mapping->mmap.inode;
	return is_described ? mapping->mmap.generation : mapping->raw.time;
}

static bool may_go(const struct module *module)
{
	(void)module;
	return true;
}

static struct module *parent_of(const struct module *module)
{
	return (struct module *)((const struct jit_module *)module)->parent;
}

static void release_file(struct jit_file *file, const struct module_set *set)
{
	jit_place_let_go(file, set);
	jit_code_free(&file->code);
}

static void release(struct module *module)
{
	struct jit_module *self = (struct jit_module *)module;
	if (module_set_jit_of(module->set, self->map.pid) == module)
		map_remove(&module->set->jit->by_pid, (uint32_t)self->map.pid);
	release_file(&self->map, module->set);
	for (size_t i = 0; i < self->dumps.count; i++)
		release_file(&self->dumps.items[i], module->set);
	free(self->dumps.items);
	jit_ranges_free(&self->own_mappings);
	intern_free(&self->epochs);
	free(self->moments.items);
}

/* Only a recorder is close enough behind the process. */
static bool read_code(struct module *module, uint64_t address, size_t size, uint8_t *code,
		      bool *was_read, struct error *err)
{
	(void)err;
	*was_read =
		module->set->options->live &&
		process_read_memory(((struct jit_module *)module)->map.pid, address, code, size);
	return true;
}

static const struct module_ops jit_ops = {
	.pin = jit_pin,
	.unpin = jit_find_moment,
	.symbolize = jit_symbolize,
	.symbolize_all = jit_symbolize_all,
	.generated_rule = jit_find_rule,
	.refresh = jit_refresh,
	.read_code = read_code,
	.export = export,
	.release = release,
	.may_go = may_go,
	.needs = parent_of,
};

static struct jit_module *add_module(struct module_set *set, int32_t pid, struct error *err)
{
	char path[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	struct jit_module *self = (struct jit_module *)module_set_add(
		set, sizeof *self, &jit_ops, MODULE_JIT, path, text_base_name(path), err);
	if (!self)
		return NULL;
	snprintf(self->packed_map_name, sizeof self->packed_map_name, "jit/%d/perf.map", pid);
	self->map = (struct jit_file){ .path = self->module.info.path,
				       .packed_name = self->packed_map_name,
				       .pid = pid };
	if (map_put(&set->jit->by_pid, (uint32_t)pid, self->module.info.index))
		return self;
	error_set_no_memory(err);
	return NULL;
}

static struct jit_module *module_of(struct module_set *set, const struct record *record,
				    struct error *err)
{
	if (!set->jit) {
		set->jit = malloc(sizeof *set->jit);
		if (!set->jit) {
			error_set_no_memory(err);
			return NULL;
		}
		*set->jit = (struct jit_modules){ .lock = PTHREAD_MUTEX_INITIALIZER };
	}
	struct jit_module *self = (struct jit_module *)module_set_jit_of(set, record->mmap.pid);
	if (!self && (self = add_module(set, record->mmap.pid, err)))
		self->map.first_use = first_use_of(set, record);
	return self;
}

bool jit_map(struct module_set *set, const struct record *record, struct mapping *mapping,
	     struct error *err)
{
	struct jit_module *self = module_of(set, record, err);
	if (!self)
		return false;
	mapping->module = &self->module;
	mapping->offset = mapping->start;
	if (!self->parent && self->was_mapped)
		return true;
	pthread_mutex_lock(&set->jit->lock);
	if (!self->was_mapped)
		jit_place_hold(&self->map, set);
	self->was_mapped = true;
	struct jit_range range = { mapping->start, mapping->end, record->raw.time };
	bool ok = !self->parent || jit_ranges_add(&self->own_mappings, range);
	pthread_mutex_unlock(&set->jit->lock);
	return ok || FAIL_MEMORY(err);
}

static bool takes_dump(const struct jit_module *self, const char *path)
{
	for (size_t i = 0; i < self->dumps.count; i++)
		if (!strcmp(self->dumps.items[i].path, path))
			return false;
	return self->dumps.count < JIT_DUMP_LIMIT;
}

bool jit_dump_revises(const struct module_set *set, const struct record *record)
{
	const struct module *module = module_set_jit_of(set, record->mmap.pid);
	return module && takes_dump((const struct jit_module *)module, record->mmap.path);
}

static bool add_dump(struct jit_module *self, const char *path, struct error *err)
{
	if (!takes_dump(self, path))
		return true;
	char packed_name[64];
	snprintf(packed_name, sizeof packed_name, "jit/%d/%zu.dump", self->map.pid,
		 self->dumps.count);
	struct jit_file dump = { .path = module_keep(&self->module, path, err),
				 .packed_name = module_keep(&self->module, packed_name, err),
				 .pid = self->map.pid,
				 .is_dump = true };
	jit_place_hold(&dump, self->module.set);
	self->dumps_read_until = 0;
	self->has_dumps = true;
	self->seems_without_rules = false;
	return (dump.path && dump.packed_name && ARRAY_PUSH(&self->dumps, dump)) ||
	       FAIL_MEMORY(err);
}

bool jit_announce_dump(struct module_set *set, const struct record *record, struct error *err)
{
	struct jit_module *self = module_of(set, record, err);
	if (!self)
		return false;
	pthread_mutex_lock(&set->jit->lock);
	bool ok = add_dump(self, record->mmap.path, err);
	pthread_mutex_unlock(&set->jit->lock);
	return ok;
}

struct module *jit_fork(struct module_set *set, struct module *inherited, int32_t child_pid,
			uint64_t time, struct error *err)
{
	struct jit_module *self = add_module(set, child_pid, err);
	if (!self)
		return NULL;
	self->parent = (struct jit_module *)inherited;
	self->forked_at = time;
	return &self->module;
}

bool module_set_jit_names_written(struct module_set *set, int32_t pid, uint64_t *wall_ns,
				  struct error *err)
{
	*wall_ns = 0;
	struct jit_module *owner = (struct jit_module *)module_set_jit_of(set, pid);
	if (!owner)
		return true;
	bool ok = true;
	pthread_mutex_lock(&set->jit->lock);
	for (size_t depth = 0; ok && !*wall_ns && owner && depth <= JIT_ANCESTOR_LIMIT; depth++) {
		ok = owner->dumps.count || jit_file_read(&owner->map, set, err);
		if (owner->dumps.count)
			*wall_ns = UINT64_MAX;
		else if (owner->map.was_found && !jit_file_looks_stale(&owner->map, set))
			*wall_ns = owner->map.modified_ns;
		owner = owner->parent;
	}
	pthread_mutex_unlock(&set->jit->lock);
	return ok;
}
