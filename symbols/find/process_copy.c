/* Puts the mapped parts of a file back at their offsets, and undoes what the loader changed. */
#include "base/scoped.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"

#include <sys/mman.h>

enum {
	LARGEST_COPY = 1 << 30,
};

static bool is_of_same_file(const struct rec_mmap *a, const struct rec_mmap *b)
{
	return a->inode == b->inode && a->major == b->major && a->minor == b->minor;
}

/* The mappings that the loader made for one file: the first holds its header. */
struct loaded_file {
	const struct rec_mmap *first, *last;
	uint64_t size;
};

static struct loaded_file find_loaded(const struct process_maps *maps, const struct rec_mmap *code)
{
	struct loaded_file loaded = { code, code };
	const struct rec_mmap *end = maps->items + maps->count;
	/* Some linkers start several segments in the file's first page. */
	while (loaded.first > maps->items && is_of_same_file(loaded.first - 1, code) &&
	       (loaded.first->file_offset || !loaded.first[-1].file_offset))
		loaded.first--;
	while (loaded.last + 1 < end && is_of_same_file(loaded.last + 1, code) &&
	       (loaded.last[1].file_offset || !loaded.last->file_offset))
		loaded.last++;
	for (const struct rec_mmap *map = loaded.first; map <= loaded.last; map++)
		if (map->protection & PROT_READ)
			loaded.size =
				MAX(loaded.size, add_saturating(map->file_offset, map->length));
	return loaded;
}

/* Two segments may share a page of the file. The earlier one has it as it was, so it goes last. */
static bool read_segments(int memory, struct loaded_file loaded, uint8_t *image)
{
	for (size_t i = (size_t)(loaded.last - loaded.first) + 1; i--;) {
		const struct rec_mmap *map = loaded.first + i;
		if (map->protection & PROT_READ &&
		    file_read_at(memory, image + map->file_offset, map->length, map->start) !=
			    (ssize_t)map->length)
			return false;
	}
	return true;
}

#define CLEAR_FIELD(type, field) memset(image + offsetof(type, field), 0, sizeof((type *)0)->field)

static void forget_sections(uint8_t *image)
{
	if (image[EI_CLASS] == ELFCLASS32) {
		CLEAR_FIELD(Elf32_Ehdr, e_shoff);
		CLEAR_FIELD(Elf32_Ehdr, e_shnum);
		CLEAR_FIELD(Elf32_Ehdr, e_shstrndx);
	} else {
		CLEAR_FIELD(Elf64_Ehdr, e_shoff);
		CLEAR_FIELD(Elf64_Ehdr, e_shnum);
		CLEAR_FIELD(Elf64_Ehdr, e_shstrndx);
	}
}

/* glibc adds the load address to the dynamic segment's pointers. musl does not. */
static void undo_relocation(const struct elf_file *file, uint64_t start, struct buffer *image)
{
	GElf_Phdr first, dynamic;
	if (!elf_file_next_segment(file, &(size_t){ 0 }, PT_LOAD, &first) ||
	    !elf_file_next_segment(file, &(size_t){ 0 }, PT_DYNAMIC, &dynamic) ||
	    add_saturating(dynamic.p_offset, dynamic.p_filesz) > image->size)
		return;
	uint64_t bias = start - (first.p_vaddr - first.p_offset);
	size_t word = elf_file_word_size(file);
	uint8_t *entries = image->data + dynamic.p_offset;
	struct cursor c = elf_file_cursor(file, (struct bytes){ entries, dynamic.p_filesz });
	for (uint64_t tag; (tag = cursor_word(&c, word)) != DT_NULL;) {
		uint64_t value = cursor_word(&c, word);
		if ((tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH ||
		     tag == DT_GNU_HASH) &&
		    value >= start && cursor_ok(&c))
			store_uint(entries + c.position - word, value - bias, word,
				   elf_file_is_big_endian(file));
	}
}

bool process_copy_mapped(const struct process_maps *maps, const struct rec_mmap *map,
			 struct elf_file *file, struct error *err)
{
	struct loaded_file loaded = find_loaded(maps, map);
	SCOPED(fd) int memory = -1;
	char magic[SELFMAG];
	if (loaded.first->file_offset || loaded.size < sizeof(Elf64_Ehdr) ||
	    loaded.size > LARGEST_COPY)
		return true;
	if (!provider_open_path(&memory, err, "/proc/%d/mem", maps->entry))
		return false;
	if (memory < 0 || file_read_at(memory, magic, SELFMAG, loaded.first->start) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return true;

	SCOPED(buffer) struct buffer image = { 0 };
	buffer_append_zeros(&image, loaded.size);
	if (image.failed)
		return FAIL_MEMORY(err);
	if (!read_segments(memory, loaded, image.data))
		return true;
	forget_sections(image.data);
	if (!elf_file_open_copy(file, (struct bytes){ image.data, image.size }, err))
		return false;
	undo_relocation(file, loaded.first->start, &image);
	elf_file_close(file);
	return elf_file_open_copy(file, (struct bytes){ image.data, image.size }, err);
}
