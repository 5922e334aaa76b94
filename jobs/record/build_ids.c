#include "jobs/record/build_ids.h"

#include "base/scoped.h"
#include "base/text.h"
#include "symbols/elf/elf_file.h"
#include "symbols/find/provider.h"
#include "writer/features.h"

static const char kernel_name[] = "[kernel.kallsyms]", vdso_name[] = "[vdso]";

void build_ids_free(struct build_ids *ids)
{
	intern_free(&ids->paths);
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

/* The inode tells whether it is still the mapped file. The device can't: overlays change it. */
static bool read_file_id(const struct rec_mmap *map, struct build_id *id, struct error *err)
{
	int fd;
	if (!provider_open_in_container(map->pid, map->path, &fd, err) ||
	    (fd < 0 && !provider_open_path(&fd, err, "%s", map->path)))
		return false;
	SCOPED(elf_file) struct elf_file file = { 0 };
	if (!elf_file_open(&file, fd, err))
		return false;
	if (!map->inode || file.status.st_ino == map->inode)
		*id = file.build_id;
	return true;
}

static bool find_id(struct mapped_path *known, const struct rec_mmap *map, struct build_id *id,
		    struct error *err)
{
	/* A 32-bit process has another vdso than this one's. */
	bool is_vdso = !strcmp(map->path, vdso_name);
	if (is_vdso ? (map->start > UINT32_MAX) != (sizeof(void *) == 8)
		    : map->path[0] != '/' || map->path[1] == '/')
		return true;
	if (!known->was_read || known->inode != map->inode ||
	    known->generation != map->generation) {
		elf_version(EV_CURRENT);
		known->was_read = true;
		known->inode = map->inode;
		known->generation = map->generation;
		known->read_id = (struct build_id){ 0 };
		if (!(is_vdso ? read_vdso_id(&known->read_id, err)
			      : read_file_id(map, &known->read_id, err)))
			return false;
	}
	*id = known->read_id;
	return true;
}

static bool are_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

static const char *listed_path(const struct rec_mmap *map)
{
	return text_starts_with(map->path, kernel_name) ? kernel_name : map->path;
}

bool build_ids_complete(struct build_ids *ids, struct record *record, struct error *err)
{
	struct rec_mmap *map = &record->mmap;
	enum cpu_mode mode = record->raw.misc & MISC_CPU_MODE;
	if (!map->executable)
		return true;
	uint32_t number = intern_add_text(&ids->paths, listed_path(map));
	bool is_new = number == ids->by_path.count;
	if (number == NO_INDEX ||
	    (is_new && !ARRAY_PUSH(&ids->by_path, (struct mapped_path){ mode })))
		return FAIL_MEMORY(err);

	struct mapped_path *known = &ids->by_path.items[number];
	struct build_id id = map->build_id;
	if (!id.size && mode == MODE_USER && !find_id(known, map, &id, err))
		return false;
	if (is_new)
		known->id = id;
	known->is_ambiguous |= !are_equal(&known->id, &id);
	if (id.size && record->raw.type == RECORD_MMAP2) {
		map->build_id = id;
		record->raw.misc |= MISC_MMAP_BUILD_ID;
	}
	return true;
}

bool build_ids_set_apart(struct record *record, struct buffer *out, struct error *err)
{
	struct rec_mmap *map = &record->mmap;
	struct build_id_entry entry = { -1, MODE_KERNEL, map->build_id, listed_path(map) };
	record->raw.type = RECORD_MMAP;
	record->raw.misc = MODE_KERNEL;
	return !entry.id.size || build_id_encode(&entry, out, err);
}

bool build_ids_list(const struct build_ids *ids, struct recording *recording, struct error *err)
{
	for (uint32_t i = 0; i < ids->by_path.count; i++) {
		const struct mapped_path *known = &ids->by_path.items[i];
		struct build_id_entry entry = { -1, known->mode, known->id,
						intern_text(&ids->paths, i) };
		/* Finding the vdso here, perf would look for it in its cache and nowhere else. */
		if (known->id.size && !known->is_ambiguous && strcmp(entry.path, vdso_name) != 0 &&
		    !ARRAY_PUSH(&recording->build_ids, entry))
			return FAIL_MEMORY(err);
	}
	return true;
}
