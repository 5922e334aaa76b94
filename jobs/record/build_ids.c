#include "jobs/record/build_ids.h"

#include "base/scoped.h"
#include "base/text.h"
#include "symbols/elf/elf_file.h"
#include "writer/features.h"

#include <sys/sysmacros.h>

enum {
	PATHS_BETWEEN_TIDYING = 256,
};

static const char kernel_name[] = "[kernel.kallsyms]", vdso_name[] = "[vdso]";

void build_ids_free(struct build_ids *ids)
{
	intern_free(&ids->paths);
	for (size_t i = 0; i < ids->by_path.count; i++)
		map_free(&ids->by_path.items[i].first_names);
	free(ids->by_path.items);
}

static bool read_vdso_id(struct build_id *id, struct error *err)
{
	SCOPED(elf_file) struct elf_file file = { 0 };
	if (!elf_file_open_own_vdso(&file, err))
		return false;
	*id = file.build_id;
	return true;
}

static bool identify(struct mapped_path *known, struct record *record, struct build_id *id,
		     struct error *err)
{
	/* A 32-bit process has another vdso than this one's. */
	struct rec_mmap *map = &record->mmap;
	struct mapped_file *file = &known->last_read;
	bool is_vdso = !strcmp(map->path, vdso_name);
	if (is_vdso ? (map->start > UINT32_MAX) != (sizeof(void *) == 8)
		    : map->path[0] != '/' || map->path[1] == '/')
		return true;
	if (!known->was_read || !(is_vdso || mapped_file_is_current(file, record))) {
		known->was_read = true;
		if (!(is_vdso ? read_vdso_id(&file->id, err) : mapped_file_read(file, record, err)))
			return false;
	}
	if (is_vdso || file->certainty == STAMP_MATCHES)
		*id = file->id;
	if (!id->size)
		map->generation = file_stamp_add(map->generation, &file->status, file->certainty);
	return true;
}

static void identify_by_stamp(struct record *record, const struct mapped_file *file, bool is_sure)
{
	struct rec_mmap *map = &record->mmap;
	record->raw.misc &= ~MISC_MMAP_BUILD_ID;
	map->build_id = (struct build_id){ 0 };
	map->major = major(file->status.st_dev);
	map->minor = minor(file->status.st_dev);
	map->inode = file->status.st_ino;
	map->generation =
		file_stamp_add(0, &file->status, is_sure ? file->certainty : STAMP_DIFFERS);
}

/*
 * GNU ld gives one build id to programs that differ only in their names. The first such twin at a
 * path keeps the id, and the others are recorded as if they had none.
 */
static bool tell_twins_apart(struct mapped_path *known, struct record *record, struct error *err)
{
	struct mapped_file *file = &known->last_read;
	const struct build_id *id = &record->mmap.build_id;
	if (!(build_ids_are_equal(&file->id, id) && mapped_file_is_current(file, record)) &&
	    !mapped_file_read(file, record, err))
		return false;
	uint64_t key = hash_bytes(id->bytes, id->size, 0);
	uint32_t first = map_get(&known->first_names, key);
	bool has_id = build_ids_are_equal(&file->id, id);
	if (first == NO_INDEX)
		return !has_id || map_put(&known->first_names, key, file->names_hash) ||
		       FAIL_MEMORY(err);
	bool is_twin = has_id && file->names_hash != first;
	known->has_twins |= is_twin;
	if (is_twin || (known->has_twins && !(has_id && file->certainty == STAMP_MATCHES)))
		identify_by_stamp(record, file, has_id);
	return true;
}

static const char *listed_path(const struct rec_mmap *map)
{
	return text_starts_with(map->path, kernel_name) ? kernel_name : map->path;
}

/* NULL when memory runs out. */
static struct mapped_path *find_path(struct build_ids *ids, const char *path)
{
	uint32_t number = intern_add_text(&ids->paths, path);
	if (number == NO_INDEX ||
	    (number == ids->by_path.count && !ARRAY_PUSH(&ids->by_path, (struct mapped_path){ 0 })))
		return NULL;
	return &ids->by_path.items[number];
}

bool build_ids_complete(struct build_ids *ids, struct record *record, struct error *err)
{
	struct rec_mmap *map = &record->mmap;
	enum cpu_mode mode = record->raw.misc & MISC_CPU_MODE;
	if (!map->executable)
		return true;
	struct mapped_path *known = find_path(ids, listed_path(map));
	if (!known)
		return FAIL_MEMORY(err);
	known->is_recent = true;
	struct build_id id = map->build_id;
	elf_version(EV_CURRENT);
	if (!id.size && mode == MODE_USER && !identify(known, record, &id, err))
		return false;
	map->build_id = id;
	if (!id.size || record->raw.type != RECORD_MMAP2)
		return true;
	record->raw.misc |= MISC_MMAP_BUILD_ID;
	return mode != MODE_USER || !record->raw.time || map->path[0] != '/' ||
	       tell_twins_apart(known, record, err);
}

const struct mapped_file *build_ids_last_file(const struct build_ids *ids,
					      const struct record *mapping)
{
	const char *path = mapping->mmap.path;
	uint32_t number = intern_find(&ids->paths, path, strlen(path));
	const struct mapped_file *file =
		number == NO_INDEX ? NULL : &ids->by_path.items[number].last_read;
	return file && file->status.st_nlink && !file->holds_generated_code ? file : NULL;
}

bool build_ids_set_apart(struct record *record, struct buffer *out, struct error *err)
{
	struct rec_mmap *map = &record->mmap;
	enum cpu_mode mode = record->raw.misc & MISC_CPU_MODE;
	struct build_id_entry entry = { -1, mode, map->build_id, listed_path(map) };
	record->raw.type = RECORD_MMAP;
	record->raw.misc &= ~MISC_MMAP_BUILD_ID;
	return !entry.id.size || build_id_encode(&entry, out, err);
}

bool build_ids_know(const struct build_ids *ids, const char *path)
{
	return intern_find(&ids->paths, path, strlen(path)) != NO_INDEX;
}

bool build_ids_tidy(struct build_ids *ids, const struct module_set *modules, struct error *err)
{
	if (ids->by_path.count < ids->count_when_tidied + PATHS_BETWEEN_TIDYING)
		return true;
	struct build_ids kept = { 0 };
	bool ok = true;
	for (uint32_t i = 0; ok && i < ids->by_path.count; i++) {
		struct mapped_path *known = &ids->by_path.items[i], *moved;
		const char *path = intern_text(&ids->paths, i);
		if (!(known->is_recent || module_set_has_file(modules, path)))
			continue;
		if ((ok = (moved = find_path(&kept, path)))) {
			*moved = *known;
			moved->is_recent = false;
			known->first_names = (struct map){ 0 };
		}
	}
	build_ids_free(ids);
	*ids = kept;
	ids->count_when_tidied = ids->by_path.count;
	return ok || FAIL_MEMORY(err);
}
