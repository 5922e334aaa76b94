#include "symbols/elf/elf_file.h"

#include "base/array.h"
#include "base/file.h"
#include "base/scoped.h"
#include "symbols/elf/notes.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
	NOTES_READ = 4096, /* from the start of each section or segment; a build id comes early */
	SCAN_STEP = 256 << 10,
};

/* A range of the file that has been read. */
struct piece {
	struct piece *next;
	uint64_t offset, size;
	uint8_t data[];
};

struct elf_tables {
	size_t section_count, segment_count;
	GElf_Shdr *sections;
	GElf_Phdr *segments;
	struct bytes section_names;
	_Atomic(struct piece *) pieces;
};

bool elf_file_check(const struct elf_file *file, struct error *err)
{
	int failure = file->stable ? stable_file_failure(file->stable) : 0;
	if (failure == ENOMEM)
		return FAIL_MEMORY(err);
	return !failure || FAIL_OS(err, failure, "can't open a binary or its debug file");
}

bool elf_file_has_changed(const struct elf_file *file)
{
	return file->stable && stable_file_has_changed(file->stable);
}

bool elf_file_is_unchanged(const struct elf_file *file)
{
	return stable_file_read(file->stable, 0, 1, &(char){ 0 });
}

bool elf_file_holds(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return file->stable && add_saturating(offset, size) <= (uint64_t)file->status.st_size;
}

struct bytes elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	if (!size || !elf_file_holds(file, offset, size))
		return (struct bytes){ 0 };
	struct piece *piece;
	for (piece = file->tables->pieces; piece; piece = piece->next)
		if (piece->offset <= offset && offset + size <= piece->offset + piece->size)
			return (struct bytes){ piece->data + (offset - piece->offset), size };
	if (elf_file_has_changed(file))
		return (struct bytes){ 0 };

	piece = size < SIZE_MAX / 2 ? array_new_table(1, sizeof *piece + size) : NULL;
	if (!piece)
		stable_file_set_failure(file->stable, ENOMEM);
	if (!piece || !stable_file_read(file->stable, offset, size, piece->data)) {
		free(piece);
		return (struct bytes){ 0 };
	}
	piece->offset = offset;
	piece->size = size;
	while (!atomic_compare_exchange_weak(&file->tables->pieces, &piece->next, piece))
		continue;
	return (struct bytes){ piece->data, size };
}

struct bytes elf_section_bytes(const struct elf_file *file, struct elf_section section)
{
	if (section.header.sh_type == SHT_NOBITS)
		return (struct bytes){ 0 };
	return elf_file_bytes(file, section.header.sh_offset, section.header.sh_size);
}

bool elf_file_scan(const struct elf_file *file, void (*take)(void *context, struct bytes piece),
		   void *context)
{
	uint64_t total = (uint64_t)file->status.st_size;
	uint8_t *window = malloc(MIN(total, SCAN_STEP));
	bool ok = window;
	if (!ok)
		stable_file_set_failure(file->stable, ENOMEM);
	for (uint64_t at = 0; ok && at < total; at += SCAN_STEP) {
		size_t size = MIN(total - at, SCAN_STEP);
		ok = stable_file_read(file->stable, at, size, window);
		if (ok)
			take(context, (struct bytes){ window, size });
	}
	free(window);
	return ok;
}

static bool find_build_id(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment)
{
	uint8_t notes[NOTES_READ];
	size = MIN(size, sizeof notes);
	if (!stable_file_read(file->stable, offset, size, notes))
		return false;
	struct bytes id = notes_find_build_id(elf_file_cursor(file, (struct bytes){ notes, size }),
					      alignment == 8 ? 8 : 4);
	if (!id.size)
		return false;
	/* Recordings hold only the start of a longer id. */
	file->build_id.size = (uint8_t)MIN(id.size, sizeof file->build_id.bytes);
	memcpy(file->build_id.bytes, id.data, file->build_id.size);
	stable_file_set_fingerprint(file->stable, offset + (uint64_t)(id.data - notes), id);
	return true;
}

/* Sections go first, because the segments of a debug file may point anywhere. */
static void read_build_id(struct elf_file *file)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
		if (section.header.sh_type == SHT_NOTE &&
		    find_build_id(file, section.header.sh_offset, section.header.sh_size,
				  section.header.sh_addralign))
			return;
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(file, &i, PT_NOTE, &segment);)
		if (find_build_id(file, segment.p_offset, segment.p_filesz, segment.p_align))
			return;
}

/* libelf has checked both counts against the file's size. False when memory runs out. */
static bool read_tables(struct elf_file *file, Elf *elf)
{
	size_t sections, segments, names;
	if (elf_getshdrnum(elf, &sections))
		sections = 0;
	if (elf_getphdrnum(elf, &segments) || segments > INT_MAX)
		segments = 0;
	struct elf_tables *tables = file->tables = calloc(1, sizeof *tables);
	if (!tables || !(tables->sections = calloc(sections + 1, sizeof *tables->sections)) ||
	    !(tables->segments = calloc(segments + 1, sizeof *tables->segments)))
		return false;
	errno = 0;
	for (size_t i = 0; i < sections && gelf_getshdr(elf_getscn(elf, i), &tables->sections[i]);)
		tables->section_count = ++i;
	for (size_t i = 0; i < segments && gelf_getphdr(elf, (int)i, &tables->segments[i]);)
		tables->segment_count = ++i;
	if (errno == ENOMEM)
		return false;
	if (!elf_getshdrstrndx(elf, &names))
		tables->section_names = elf_section_bytes(file, elf_file_section_at(file, names));
	return true;
}

/* Leaves `tables` NULL if libelf refuses the file. False when memory runs out. */
static bool read_headers(struct elf_file *file)
{
	errno = 0;
	Elf *elf = elf_begin(stable_file_fd(file->stable), ELF_C_READ, NULL);
	bool ok =
		elf && gelf_getehdr(elf, &file->header) ? read_tables(file, elf) : errno != ENOMEM;
	elf_end(elf);
	if (ok && file->tables)
		read_build_id(file);
	return ok;
}

bool elf_file_has_magic(int fd)
{
	char magic[SELFMAG];
	return file_read_at(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

bool elf_file_open(struct elf_file *file, int fd, struct error *err)
{
	SCOPED(fd) int owned = fd;
	*file = (struct elf_file){ 0 };
	struct stat status;
	if (fd < 0 || fstat(fd, &status) || status.st_size < EI_NIDENT || !elf_file_has_magic(fd))
		return true;
	file->status = status;
	file->stable = stable_file_new(fd, &status);
	if (!file->stable)
		return FAIL_MEMORY(err);
	take_fd(&owned);

	bool ok = read_headers(file) ? elf_file_check(file, err) : FAIL_MEMORY(err);
	/* libelf read without checking for changes, so that is done now. */
	if (!ok || !file->tables || !elf_file_is_unchanged(file))
		elf_file_close(file);
	return ok;
}

bool elf_file_open_copy(struct elf_file *file, struct bytes image, struct error *err)
{
	SCOPED(fd) int fd = memfd_create("pconv-elf", MFD_CLOEXEC);
	if (fd < 0 || !file_write_at(fd, image.data, image.size, 0))
		return FAIL_OS(err, errno, "can't copy an ELF image into memory");
	bool ok = elf_file_open(file, take_fd(&fd), err);
	file->is_copy = true;
	return ok;
}

bool elf_file_open_own_vdso(struct elf_file *file, struct error *err)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return true;
	struct bytes image = { (const uint8_t *)header,
			       header->e_shoff + (size_t)header->e_shnum * header->e_shentsize };
	return elf_file_open_copy(file, image, err);
}

void elf_file_close(struct elf_file *file)
{
	struct elf_tables *tables = file->tables;
	if (tables) {
		for (struct piece *piece = tables->pieces, *next; piece; piece = next) {
			next = piece->next;
			free(piece);
		}
		free(tables->sections);
		free(tables->segments);
		free(tables);
	}
	stable_file_free(file->stable);
	*file = (struct elf_file){ 0 };
}

void elf_file_move(struct elf_file *to, struct elf_file *from)
{
	elf_file_close(to);
	*to = *from;
	*from = (struct elf_file){ 0 };
}

struct elf_section elf_file_section_at(const struct elf_file *file, size_t index)
{
	const struct elf_tables *tables = file->tables;
	if (!tables || !index || index >= tables->section_count)
		return (struct elf_section){ .name = "" };
	const GElf_Shdr *header = &tables->sections[index];
	return (struct elf_section){ index, *header,
				     elf_string_at(tables->section_names, header->sh_name) };
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
	*section = elf_file_section_at(file, section->index + 1);
	return section->index;
}

struct elf_section elf_file_section(const struct elf_file *file, const char *name)
{
	struct elf_section section = { 0 };
	while (elf_file_next_section(file, &section) && strcmp(section.name, name) != 0)
		continue;
	return section;
}

bool elf_file_next_segment(const struct elf_file *file, size_t *index, uint32_t type,
			   GElf_Phdr *segment)
{
	while (file->tables && *index < file->tables->segment_count) {
		*segment = file->tables->segments[(*index)++];
		if (segment->p_type == type)
			return true;
	}
	return false;
}

bool elf_file_locate(const struct elf_file *file, uint64_t address, uint64_t *offset,
		     uint64_t *left)
{
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(file, &i, PT_LOAD, &segment);) {
		uint64_t distance = address - segment.p_vaddr;
		if (distance >= segment.p_filesz)
			continue;
		*offset = add_saturating(segment.p_offset, distance);
		if (!elf_file_holds(file, *offset, 1))
			return false;
		*left = MIN(segment.p_filesz - distance, (uint64_t)file->status.st_size - *offset);
		return true;
	}
	return false;
}

static bool has_contents(const struct elf_file *file, const char *name)
{
	struct elf_section section = elf_file_section(file, name);
	return section.header.sh_size && section.header.sh_type != SHT_NOBITS;
}

bool elf_file_has_symtab(const struct elf_file *file)
{
	return has_contents(file, ".symtab");
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return has_contents(file, ".debug_info") || has_contents(file, ".zdebug_info");
}

bool elf_file_is_debug_only(const struct elf_file *file)
{
	return elf_file_section(file, ".text").header.sh_type == SHT_NOBITS;
}

bool elf_file_is_truncated(const struct elf_file *file)
{
	const GElf_Ehdr *header = &file->header;
	uint64_t size = (uint64_t)file->status.st_size;
	if (add_saturating(header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize) > size)
		return true;
	if (elf_file_is_debug_only(file))
		return false;
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(file, &i, PT_LOAD, &segment);)
		if (segment.p_filesz && add_saturating(segment.p_offset, segment.p_filesz) > size)
			return true;
	return false;
}
