#include "base/text.h"
#include "symbols/backend.h"
#include "symbols/elf/image_cache.h"
#include "symbols/embedded.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
	/* The first follows a hold. The second spares a module whose mapping waits for its turn. */
	IDLE_SWEEPS_TO_GO = 3,
};

struct module_set *module_set_new(struct image_cache *images, const struct recording *recording,
				  const struct file_source *pack, struct error *err)
{
	struct module_set *set = malloc(sizeof *set);
	if (!set) {
		error_set_no_memory(err);
		return NULL;
	}
	*set = (struct module_set){
		.images = images,
		.options = image_cache_options(images),
		.recording = recording,
		.pack = pack,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	return set;
}

static void module_free(struct module *module)
{
	if (!module)
		return;
	if (module->ops->release)
		module->ops->release(module);
	intern_free(&module->texts);
	pthread_mutex_destroy(&module->lock);
	free(module);
}

void module_set_free(struct module_set *set)
{
	if (!set)
		return;
	for (size_t i = 0; i < set->modules.count; i++)
		module_free(set->modules.items[i]);
	elf_modules_free(set->elf);
	kernel_modules_free(set->kernel);
	jit_modules_free(set->jit);
	free(set->modules.items);
	free(set->unused_indexes.items);
	intern_free(&set->texts);
	intern_free(&set->exported);
	map_free(&set->build_id_by_path);
	map_free(&set->embedded_by_path);
	free(set->earlier_build_id.items);
	pthread_mutex_destroy(&set->lock);
	free(set);
}

void module_set_written_at(struct module_set *set, uint64_t created_ns, uint64_t written_ns)
{
	set->created_ns = created_ns;
	set->written_ns = written_ns;
}

size_t module_set_count(const struct module_set *set)
{
	return set->modules.count;
}

struct module *module_set_at(const struct module_set *set, size_t index)
{
	return set->modules.items[index];
}

const char *module_keep(struct module *module, const char *text, struct error *err)
{
	pthread_mutex_lock(&module->set->lock);
	const char *kept = intern_keep(&module->texts, text);
	pthread_mutex_unlock(&module->set->lock);
	if (!kept)
		error_set_no_memory(err);
	return kept;
}

struct module *module_set_add(struct module_set *set, size_t size, const struct module_ops *ops,
			      enum module_kind kind, const char *path, const char *name,
			      struct error *err)
{
	size_t path_size = strlen(path) + 1, name_size = strlen(name) + 1;
	struct module *module = calloc(1, size + path_size + name_size);
	if (!module || !ARRAY_RESERVE(&set->modules, set->modules.count + 1)) {
		free(module);
		error_set_no_memory(err);
		return NULL;
	}
	struct module_info info = {
		.kind = kind,
		.index = set->unused_indexes.count
				 ? set->unused_indexes.items[--set->unused_indexes.count]
				 : (uint32_t)set->modules.count++,
		.path = memcpy((char *)module + size, path, path_size),
		.name = memcpy((char *)module + size + path_size, name, name_size),
	};
	set->modules.items[info.index] = module;
	*module = (struct module){ .ops = ops,
				   .set = set,
				   .info = info,
				   .key.path = info.path,
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	return module;
}

void module_hold(struct module *module)
{
	for (; module; module = module->ops->needs ? module->ops->needs(module) : NULL)
		module->idle_sweeps = 0;
}

bool module_set_sweep(struct module_set *set, bool *has_freed, struct error *err)
{
	*has_freed = false;
	if (!ARRAY_RESERVE(&set->unused_indexes, set->modules.count))
		return FAIL_MEMORY(err);
	for (uint32_t i = 0; i < set->modules.count; i++) {
		struct module *module = set->modules.items[i];
		if (!module)
			continue;
		module->idle_sweeps = MIN(module->idle_sweeps + 1, IDLE_SWEEPS_TO_GO);
		if (module->idle_sweeps < IDLE_SWEEPS_TO_GO || !module->ops->may_go ||
		    !module->ops->may_go(module))
			continue;
		module_free(module);
		set->modules.items[i] = NULL;
		set->unused_indexes.items[set->unused_indexes.count++] = i;
		*has_freed = true;
	}
	return !*has_freed || elf_modules_index_anew(set, err);
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
	for (size_t i = 0; i < sizeof a->bytes; i++)
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	return a->size && b->size;
}

struct build_id build_id_without_padding(const struct build_id *id)
{
	struct build_id shorter = *id;
	for (shorter.size = 8; shorter.size < id->size; shorter.size *= 2)
		if (build_id_matches(&shorter, id))
			return shorter;
	return *id;
}

void build_id_to_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < MIN(id->size, sizeof id->bytes); i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
}

/* Indexes by path the build ids that the recording has gained since the last call. */
static bool index_build_ids(struct module_set *set)
{
	size_t count = set->recording->build_ids.count;
	if (!ARRAY_RESERVE(&set->earlier_build_id, count))
		return false;
	for (size_t i = set->earlier_build_id.count; i < count; i++) {
		uint32_t path =
			intern_add_text(&set->texts, set->recording->build_ids.items[i].path);
		if (path == NO_INDEX)
			return false;
		set->earlier_build_id.items[i] = map_get(&set->build_id_by_path, path);
		if (!map_put(&set->build_id_by_path, path, (uint32_t)i))
			return false;
		set->earlier_build_id.count++;
	}
	return true;
}

static bool is_blank(const struct build_id *id)
{
	return !id->size || build_id_matches(id, &(struct build_id){ .size = 1 });
}

bool module_set_build_ids(struct module_set *set, const char *path, struct build_id *ids,
			  size_t *count, struct error *err)
{
	size_t room = *count;
	*count = 0;
	pthread_mutex_lock(&set->lock);
	bool ok = index_build_ids(set);
	uint32_t at = map_get(&set->build_id_by_path, intern_find(&set->texts, path, strlen(path)));
	for (; ok && at != NO_INDEX && *count < room; at = set->earlier_build_id.items[at]) {
		const struct build_id *id = &set->recording->build_ids.items[at].id;
		if (!is_blank(id))
			ids[(*count)++] = *id;
	}
	pthread_mutex_unlock(&set->lock);
	return ok || FAIL_MEMORY(err);
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
		"[heap]", "[stack",    "[anon:",	 "[anon_shmem:",
	};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return !path[0];
}

bool mapping_is_generated(const struct rec_mmap *mmap)
{
	if (is_anonymous(mmap->path))
		return true;
	if (mmap->build_id.size || mmap->path[0] != '/' || mapping_is_jitdump(mmap))
		return false;
	/* A compiler shares its code with a mapping that it can write. Loaders map privately. */
	if (mmap->flags & MAP_SHARED && !strstr(text_base_name(mmap->path), ".so"))
		return true;
	return text_starts_with(mmap->path, "/memfd:") &&
	       (mmap->protection & PROT_WRITE || strcasestr(mmap->path, "jit") ||
		strstr(mmap->path, "doublemapper"));
}

bool mapping_is_jitdump(const struct rec_mmap *mmap)
{
	const char *name = text_base_name(mmap->path);
	return text_starts_with(name, "jit-") && text_ends_with(name, ".dump");
}

enum mapped_thing {
	MAPPED_DATA,
	MAPPED_FILE,
	MAPPED_KERNEL,
	MAPPED_JIT_CODE,
	MAPPED_JITDUMP,
};

static enum mapped_thing classify(const struct module_set *set, const struct record *record)
{
	const struct rec_mmap *mmap = &record->mmap;
	enum cpu_mode mode = record->raw.misc & MISC_CPU_MODE;
	if (mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL)
		return MAPPED_KERNEL;
	if (mapping_is_jitdump(mmap))
		return MAPPED_JITDUMP;
	if (!mmap->executable) /* Android's interpreted frames point into mapped data */
		return embedded_symbols_present(set) ? MAPPED_FILE : MAPPED_DATA;
	return mapping_is_generated(mmap) ? MAPPED_JIT_CODE : MAPPED_FILE;
}

bool module_set_map(struct module_set *set, const struct record *record, struct mapping *mapping,
		    struct error *err)
{
	*mapping = (struct mapping){ 0 };
	if (record->raw.type == RECORD_KSYMBOL)
		return kernel_map(set, record, mapping, err);

	const struct rec_mmap *mmap = &record->mmap;
	mapping->start = mmap->start;
	mapping->end = add_saturating(mmap->start, mmap->length);
	mapping->offset = mmap->file_offset;

	switch (classify(set, record)) {
	case MAPPED_FILE:
		return elf_map(set, record, mapping, err);
	case MAPPED_KERNEL:
		return kernel_map(set, record, mapping, err);
	case MAPPED_JIT_CODE:
		return jit_map(set, record, mapping, err);
	case MAPPED_JITDUMP:
		return jit_announce_dump(set, record, err);
	default:
		return true;
	}
}

bool module_set_foresee(struct module_set *set, const struct record *record, struct error *err)
{
	return classify(set, record) != MAPPED_FILE || elf_foresee(set, record, err);
}

bool module_set_map_revises(const struct module_set *set, const struct record *record)
{
	if (record->raw.type != RECORD_MMAP && record->raw.type != RECORD_MMAP2)
		return false;
	switch (classify(set, record)) {
	case MAPPED_FILE:
		return elf_map_revises(set, record);
	case MAPPED_KERNEL:
		return kernel_map_revises(set, record);
	case MAPPED_JITDUMP:
		return jit_dump_revises(set, record);
	default:
		return false;
	}
}

struct module *module_set_fork_jit(struct module_set *set, struct module *inherited,
				   int32_t child_pid, uint64_t time, struct error *err)
{
	return jit_fork(set, inherited, child_pid, time, err);
}
