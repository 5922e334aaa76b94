#include "jobs/record/remapper.h"

#include "base/scoped.h"
#include "capture/system.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"
#include "symbols/module_set.h"

#include <sys/mman.h>

enum {
	FIRST_WAIT_NS = 25 * 1000 * 1000,
	LONGEST_WAIT_NS = 1000 * 1000 * 1000,
};

static const char anonymous_path[] = "//anon";

void remapper_free(struct remapper *remapper)
{
	moved_text_free(&remapper->moved);
}

/* Generated code in files. */

static bool maps_only_data(const struct elf_file *file, const struct rec_mmap *map)
{
	bool has_data = false;
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(file, &i, PT_LOAD, &segment);) {
		if (segment.p_offset >= map->file_offset + map->length ||
		    segment.p_offset + segment.p_filesz <= map->file_offset)
			continue;
		if (segment.p_flags & PF_X)
			return false;
		has_data = true;
	}
	return has_data;
}

/* ELF; or a zip or a script, which can hold libraries. */
static bool is_compiled(const char start[static SELFMAG])
{
	return !memcmp(start, ELFMAG, SELFMAG) || !memcmp(start, "PK\3\4", 4) ||
	       !memcmp(start, "#!", 2);
}

/* .NET lists in its jitdump the precompiled code that it runs from Windows libraries. */
static bool find_jitdump(struct remapper *remapper, int32_t pid, bool *has_dump, struct error *err)
{
	SCOPED(process_maps) struct process_maps maps = { 0 };
	if (remapper->last_with_jitdump != pid && !process_maps_read(&maps, pid, err))
		return false;
	for (size_t i = 0; i < maps.count; i++)
		if (mapping_is_jitdump(&maps.items[i]))
			remapper->last_with_jitdump = pid;
	*has_dump = remapper->last_with_jitdump == pid;
	return true;
}

static bool holds_generated_code(struct remapper *remapper, const struct rec_mmap *map,
				 bool *verdict, struct error *err)
{
	*verdict = false;
	bool is_writable = map->protection & PROT_WRITE;
	if ((map->build_id.size && !is_writable) || map->path[0] != '/' || mapping_is_jitdump(map))
		return true;
	struct process_maps process = { .entry = provider_proc_entry(map->pid) };
	SCOPED(fd) int fd = -1;
	if (!process_open_mapped(&process, map, &fd, err))
		return false;

	char start[SELFMAG];
	struct stat status;
	bool is_at_hand = fd >= 0 && !fstat(fd, &status) &&
			  (map->build_id.size || status.st_ino == map->inode);
	if (is_at_hand ? file_read_at(fd, start, sizeof start, 0) != sizeof start
		       : map->file_offset ||
				 !process_read_memory(map->pid, map->start, start, sizeof start))
		return true;
	if (!memcmp(start, "MZ", 2))
		return find_jitdump(remapper, map->pid, verdict, err);
	*verdict = !map->build_id.size && !is_compiled(start);
	if (*verdict || !is_at_hand || !is_writable)
		return true;

	SCOPED(elf_file) struct elf_file file = { 0 };
	elf_version(EV_CURRENT);
	if (!elf_file_open(&file, take_fd(&fd), err))
		return false;
	*verdict = maps_only_data(&file, map);
	return true;
}

static bool add(struct remapper *remapper, const struct record *cause, struct rec_mmap map,
		struct error *err)
{
	struct record record = *cause;
	record.mmap = map;
	record.raw.misc = MODE_USER | (map.build_id.size ? MISC_MMAP_BUILD_ID : 0);
	return remapper->add(remapper->context, &record, err);
}

static struct rec_mmap as_anonymous(const struct rec_mmap *map)
{
	return (struct rec_mmap){ .pid = map->pid,
				  .tid = map->tid,
				  .start = map->start,
				  .length = map->length,
				  .file_offset = map->start,
				  .protection = map->protection,
				  .flags = MAP_PRIVATE,
				  .executable = true,
				  .path = anonymous_path };
}

/* Moved text. */

static bool remap_text(struct remapper *remapper, const struct record *record, bool *is_unfinished,
		       struct error *err)
{
	struct text_finds finds = { 0 };
	bool ok = moved_text_find(&remapper->moved, &record->mmap, &finds, err);
	for (size_t i = 0; ok && i < finds.count; i++)
		ok = add(remapper, record, finds.items[i], err);
	free(finds.items);
	*is_unfinished = finds.has_other_pages && record->mmap.protection & PROT_WRITE;
	return ok;
}

static void look_again_later(struct remapper *remapper, const struct record *record)
{
	for (size_t i = 0; i < MOST_UNFINISHED_MOVES; i++) {
		struct unfinished_move *move = &remapper->unfinished[i];
		if (move->wait_ns)
			continue;
		*move = (struct unfinished_move){ *record, system_now_ns() + FIRST_WAIT_NS,
						  FIRST_WAIT_NS };
		move->record.mmap.path = anonymous_path;
		return;
	}
}

bool remapper_review(struct remapper *remapper, const struct record *mapping, struct error *err)
{
	const struct rec_mmap *map = &mapping->mmap;
	if (mapping->raw.type != RECORD_MMAP2 || !map->executable ||
	    (mapping->raw.misc & MISC_CPU_MODE) != MODE_USER)
		return true;
	if (!mapping_is_generated(map)) {
		bool is_generated;
		if (!holds_generated_code(remapper, map, &is_generated, err))
			return false;
		if (!is_generated) {
			moved_text_forget(&remapper->moved, map->pid);
			return true;
		}
		if (!add(remapper, mapping, as_anonymous(map), err))
			return false;
	}
	bool is_unfinished;
	if (!remap_text(remapper, mapping, &is_unfinished, err))
		return false;
	if (is_unfinished)
		look_again_later(remapper, mapping);
	return true;
}

bool remapper_end_pass(struct remapper *remapper, uint64_t time, struct error *err)
{
	remapper->moved.pass++;
	for (size_t i = 0; i < MOST_UNFINISHED_MOVES; i++) {
		struct unfinished_move *move = &remapper->unfinished[i];
		if (!move->wait_ns || system_now_ns() < move->due_ns)
			continue;
		/* Readers have no use for a record that is earlier than those before it. */
		struct record *record = &move->record;
		record->raw.time = record->trailer.time = MAX(record->raw.time, time);
		bool is_unfinished;
		if (!remap_text(remapper, record, &is_unfinished, err))
			return false;
		move->wait_ns =
			is_unfinished && move->wait_ns < LONGEST_WAIT_NS ? 2 * move->wait_ns : 0;
		move->due_ns = system_now_ns() + move->wait_ns;
	}
	return true;
}
