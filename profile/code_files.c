#include "profile/code_files.h"

#include "base/scoped.h"

void drop_code_files(struct code_files *files)
{
	image_cache_free(files->images);
	intern_free(&files->keys);
	free(files->items);
}

/* What a summary tells its modules apart by. */
static bool make_key(struct buffer *key, const struct summary_module *module)
{
	buffer_append(key, module->path, strlen(module->path) + 1);
	buffer_append(key, module->name, strlen(module->name) + 1);
	buffer_append(key, module->build_id.bytes, module->build_id.size);
	return !key->failed;
}

static bool add(struct code_files *files, const struct summary_module *module,
		struct module *origin, struct error *err)
{
	SCOPED(buffer) struct buffer key = { 0 };
	struct code_file file;
	if (!module_code_file(origin, &file, err))
		return false;
	uint32_t number =
		make_key(&key, module) ? intern_add(&files->keys, key.data, key.size) : NO_INDEX;
	if (number >= files->count)
		return (number != NO_INDEX && ARRAY_PUSH(files, file)) || FAIL_MEMORY(err);

	struct code_file *known = &files->items[number];
	if (module->build_id.size && !known->image)
		*known = file;
	else if (!module->build_id.size && known->image != file.image)
		*known = (struct code_file){
			.problem = { "the samples may be of several builds of it",
				     "link it with -Wl,--build-id, and record again" }
		};
	return true;
}

bool code_files_add(struct code_files *files, const struct profile *profile, struct error *err)
{
	if (!files)
		return true;
	const struct summary *summary = &profile->summary;
	struct map seen = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < profile->origins.count; i++) {
		struct module *origin = profile->origins.items[i];
		if (origin && map_get(&seen, (uintptr_t)origin) == NO_INDEX)
			ok = (map_put(&seen, (uintptr_t)origin, 0) || FAIL_MEMORY(err)) &&
			     add(files, &summary->modules.items[summary->locations.items[i].module],
				 origin, err);
	}
	map_free(&seen);
	return ok;
}

const struct code_file *code_files_find(const struct code_files *files,
					const struct summary_module *module)
{
	SCOPED(buffer) struct buffer key = { 0 };
	uint32_t number =
		make_key(&key, module) ? intern_find(&files->keys, key.data, key.size) : NO_INDEX;
	return number < files->count ? &files->items[number] : NULL;
}
