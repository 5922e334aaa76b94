#include "symbols/elf/elf_file.h"

#include "base/file.h"
#include "base/scoped.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static bool find_build_id_note(Elf_Data *notes, struct build_id *id)
{
	GElf_Nhdr note;
	size_t name_at, value_at;
	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name_at, &value_at));) {
		const uint8_t *base = notes->d_buf;
		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
		    memcmp(base + name_at, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
			continue;
		/* Recordings hold only the start of a longer id. */
		id->size = (uint8_t)MIN(note.n_descsz, sizeof id->bytes);
		memcpy(id->bytes, base + value_at, id->size);
		return true;
	}
	return false;
}

/* Sections go first, because the segments of a debug file may point anywhere. */
static void read_build_id(struct elf_file *file)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
		if (section.header.sh_type == SHT_NOTE &&
		    find_build_id_note(elf_getdata(section.handle, NULL), &file->build_id))
			return;
	GElf_Phdr segment;
	for (size_t i = 0; elf_file_next_segment(file, &i, PT_NOTE, &segment);) {
		Elf_Data *notes =
			elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset, segment.p_filesz,
					     segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
		if (find_build_id_note(notes, &file->build_id))
			return;
	}
}

bool elf_file_open(struct elf_file *file, int fd, struct error *err)
{
	SCOPED(fd) int owned = fd;
	*file = (struct elf_file){ 0 };
	char magic[SELFMAG];
	if (fd < 0 || fstat(fd, &file->status) || file->status.st_size < EI_NIDENT ||
	    file_read_at(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return true;

	errno = 0;
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!elf || !gelf_getehdr(elf, &file->header) || elf_cntl(elf, ELF_C_FDREAD)) {
		bool out_of_memory = errno == ENOMEM;
		elf_end(elf);
		return !out_of_memory || FAIL_MEMORY(err);
	}
	file->elf = elf;
	file->fd = take_fd(&owned);
	errno = 0;
	read_build_id(file);
	if (errno == ENOMEM) {
		elf_file_close(file);
		return FAIL_MEMORY(err);
	}
	return true;
}

bool elf_file_open_copy(struct elf_file *file, struct bytes image, struct error *err)
{
	SCOPED(fd) int fd = memfd_create("pconv-elf", MFD_CLOEXEC);
	if (fd < 0 || !file_write_at(fd, image.data, image.size, 0))
		return FAIL_OS(err, errno, "can't copy an ELF image into memory");
	return elf_file_open(file, take_fd(&fd), err);
}

void elf_file_release_fd(struct elf_file *file)
{
	if (file->elf)
		drop_fd(&file->fd);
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
	elf_file_release_fd(file);
	elf_end(file->elf);
	arena_free(&file->inflated);
	*file = (struct elf_file){ 0 };
}

void elf_file_move(struct elf_file *to, struct elf_file *from)
{
	elf_file_close(to);
	*to = *from;
	*from = (struct elf_file){ 0 };
}

struct bytes elf_file_contents(const struct elf_file *file)
{
	size_t size = 0;
	const char *data = elf_rawfile(file->elf, &size);
	return (struct bytes){ (const uint8_t *)data, size };
}

static struct elf_section describe(const struct elf_file *file, Elf_Scn *handle)
{
	struct elf_section section = { .handle = handle };
	size_t names;
	if (!handle || !gelf_getshdr(handle, &section.header))
		return (struct elf_section){ .name = "" };
	if (!elf_getshdrstrndx(file->elf, &names))
		section.name = elf_strptr(file->elf, names, section.header.sh_name);
	if (!section.name)
		section.name = "";
	return section;
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
	*section = describe(file, elf_nextscn(file->elf, section->handle));
	return section->handle;
}

bool elf_file_next_segment(const struct elf_file *file, size_t *index, uint32_t type,
			   GElf_Phdr *segment)
{
	while (*index < PN_XNUM && gelf_getphdr(file->elf, (int)(*index)++, segment))
		if (segment->p_type == type)
			return true;
	return false;
}

struct elf_section elf_file_section_at(const struct elf_file *file, size_t index)
{
	return describe(file, elf_getscn(file->elf, index));
}

struct elf_section elf_file_section(const struct elf_file *file, const char *name)
{
	struct elf_section section = { 0 };
	while (elf_file_next_section(file, &section) && strcmp(section.name, name) != 0)
		continue;
	return section;
}

struct bytes elf_section_bytes(struct elf_section section)
{
	Elf_Data *data = elf_rawdata(section.handle, NULL);
	if (!data || !data->d_buf)
		return (struct bytes){ 0 };
	return (struct bytes){ data->d_buf, data->d_size };
}

const char *elf_string_at(struct bytes strings, uint64_t offset)
{
	if (offset >= strings.size || strings.data[strings.size - 1])
		return "";
	return (const char *)strings.data + offset;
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

bool elf_file_is_cut(const struct elf_file *file)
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
