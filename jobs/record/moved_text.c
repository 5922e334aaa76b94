#include "jobs/record/moved_text.h"

#include "base/scoped.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"
#include "symbols/module_set.h"

#include <sys/mman.h>

enum {
	PAGE = 4096, /* every machine's pages are multiples of it */
	PIECE_SIZE = 64 * PAGE,
	LARGEST_ALIGNMENT = 2 << 20, /* by which a segment's address runs ahead of its offset */
};

struct loaded_file {
	uint64_t start, end; /* where its code can be; empty if it has none */
	struct rec_mmap first;
};

static void clear(struct loaded_files *files)
{
	free(files->items);
	arena_free(&files->paths);
	*files = (struct loaded_files){ 0 };
}

void moved_text_free(struct moved_text *moved)
{
	for (size_t i = 0; i < MOVED_TEXT_PROCESSES; i++)
		clear(&moved->processes[i]);
}

void moved_text_forget(struct moved_text *moved, int32_t pid)
{
	/* What was read in this pass is later than all of its records. */
	struct loaded_files *files = &moved->processes[(uint32_t)pid % MOVED_TEXT_PROCESSES];
	if (files->pid == pid && files->read_in_pass != moved->pass)
		clear(files);
}

static bool add_mapping(struct loaded_files *files, const struct rec_mmap *map)
{
	if (!map->inode || map->flags & MAP_SHARED || mapping_is_generated(map))
		return true;
	struct loaded_file *last = files->count ? &files->items[files->count - 1] : NULL;
	if (last && last->first.inode == map->inode && map->file_offset) {
		last->end = map->start + map->length;
		return true;
	}
	/* The start of the file may be the very part that was moved. */
	uint64_t before = map->file_offset ? map->file_offset + LARGEST_ALIGNMENT : 0;
	struct loaded_file file = { map->start - MIN(map->start, before), map->start + map->length,
				    *map };
	file.first.path = arena_text(&files->paths, map->path, strlen(map->path));
	return file.first.path && ARRAY_PUSH(files, file);
}

static struct loaded_files *files_of(struct moved_text *moved, int32_t pid, struct error *err)
{
	struct loaded_files *files = &moved->processes[(uint32_t)pid % MOVED_TEXT_PROCESSES];
	if (files->pid == pid)
		return files;
	clear(files);
	SCOPED(process_maps) struct process_maps maps = { 0 };
	if (!process_maps_read(&maps, pid, err))
		return NULL;
	for (size_t i = 0; i < maps.count; i++) {
		if (!add_mapping(files, &maps.items[i])) {
			error_set_no_memory(err);
			return NULL;
		}
	}
	files->pid = pid;
	files->read_in_pass = moved->pass;
	return files;
}

struct comparison {
	const struct rec_mmap *anonymous;
	const struct loaded_file *loaded;
	struct elf_file file;
	struct buffer pieces; /* of the file, and of the memory */
	struct text_finds *finds;
};

static bool add_equal_range(struct comparison *comparison, uint64_t start, uint64_t size,
			    uint64_t file_offset)
{
	struct text_finds *finds = comparison->finds;
	if (finds->count) {
		struct rec_mmap *last = &finds->items[finds->count - 1];
		if (last->start + last->length == start &&
		    last->file_offset + last->length == file_offset) {
			last->length += size;
			return true;
		}
	}
	struct rec_mmap map = comparison->loaded->first;
	map.tid = comparison->anonymous->tid;
	map.start = start;
	map.length = size;
	map.file_offset = file_offset;
	map.build_id = comparison->file.build_id;
	map.protection = PROT_READ | PROT_EXEC;
	map.executable = true;
	return ARRAY_PUSH(finds, map);
}

/* The segment is loaded at `base`. Of its first and last page, only its own bytes are compared. */
static bool compare_segment(struct comparison *comparison, const GElf_Phdr *segment, uint64_t base)
{
	const struct rec_mmap *anonymous = comparison->anonymous;
	uint64_t end =
		MIN(anonymous->start + anonymous->length, add_saturating(base, segment->p_filesz));
	uint8_t *ours = comparison->pieces.data, *theirs = ours + PIECE_SIZE;
	for (uint64_t at = MAX(anonymous->start, base); at < end;) {
		size_t size = MIN(end - at, PIECE_SIZE - at % PAGE);
		uint64_t offset = segment->p_offset + (at - base);
		if (!elf_file_holds(&comparison->file, offset, size) ||
		    !stable_file_read(comparison->file.stable, offset, size, ours) ||
		    !process_read_memory(anonymous->pid, at, theirs, size))
			return true;
		for (size_t done = 0, part; done < size; done += part) {
			size_t lead = (at + done) % PAGE;
			part = MIN(size - done, PAGE - lead);
			if (memcmp(ours + done, theirs + done, part) != 0)
				comparison->finds->has_other_pages = true;
			else if (!add_equal_range(comparison, at + done - lead, PAGE,
						  offset + done - lead))
				return false;
		}
		at += size;
	}
	return true;
}

static bool compare_code(struct comparison *comparison, uint64_t bias)
{
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(&comparison->file, &i, PT_LOAD, &segment);)
		if (segment.p_flags & PF_X && !((segment.p_vaddr - segment.p_offset) % PAGE) &&
		    !compare_segment(comparison, &segment, segment.p_vaddr + bias))
			return false;
	return true;
}

/* Segments can share a page of the file, so the first mapping may be of any that has its offset. */
static bool compare_file(struct comparison *comparison)
{
	const struct rec_mmap *first = &comparison->loaded->first;
	size_t found_before = comparison->finds->count;
	GElf_Phdr segment;
	for (size_t i = 0; comparison->finds->count == found_before &&
			   elf_file_next_segment(&comparison->file, &i, PT_LOAD, &segment);) {
		uint64_t address = segment.p_vaddr + (first->file_offset - segment.p_offset);
		if (first->file_offset + first->length > segment.p_offset &&
		    first->file_offset < segment.p_offset + segment.p_filesz &&
		    !compare_code(comparison, first->start - address))
			return false;
	}
	return true;
}

static bool find_in_file(struct loaded_file *loaded, const struct rec_mmap *anonymous,
			 struct text_finds *finds, struct error *err)
{
	struct comparison comparison = { anonymous, loaded, .finds = finds };
	struct process_maps process = { .entry = provider_proc_entry(anonymous->pid) };
	int fd = -1;
	elf_version(EV_CURRENT);
	if (!process_open_mapped(&process, &loaded->first, &fd, err) ||
	    !elf_file_open(&comparison.file, fd, err))
		return false;
	if (!elf_file_is_open(&comparison.file)) {
		loaded->start = loaded->end = 0;
		return true;
	}
	bool ok = (buffer_reserve(&comparison.pieces, 2 * (size_t)PIECE_SIZE) &&
		   compare_file(&comparison)) ||
		  FAIL_MEMORY(err);
	elf_file_close(&comparison.file);
	buffer_free(&comparison.pieces);
	return ok;
}

bool moved_text_find(struct moved_text *moved, const struct rec_mmap *anonymous,
		     struct text_finds *finds, struct error *err)
{
	struct loaded_files *files = files_of(moved, anonymous->pid, err);
	for (size_t i = 0; files && i < files->count; i++) {
		struct loaded_file *file = &files->items[i];
		if (anonymous->start < file->end &&
		    file->start < anonymous->start + anonymous->length &&
		    !find_in_file(file, anonymous, finds, err))
			return false;
	}
	return files;
}
