#include "symbols/elf/debug_sections.h"

#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
	COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	EXPANSION_LIMIT = 1032,	  /* the most that zlib can do, and far more than DWARF allows */
};

static unsigned content_of(const char *section_name)
{
	static const struct {
		const char *suffix;
		unsigned content;
	} sections[] = {
		{ "frame", DEBUG_FRAMES },     { "info", DEBUG_ENTRIES },
		{ "abbrev", DEBUG_ENTRIES },   { "str", DEBUG_ENTRIES },
		{ "line_str", DEBUG_ENTRIES }, { "str_offsets", DEBUG_ENTRIES },
		{ "addr", DEBUG_ENTRIES },     { "ranges", DEBUG_ENTRIES },
		{ "rnglists", DEBUG_ENTRIES }, { "aranges", DEBUG_ENTRIES },
		{ "line", DEBUG_LINES },
	};
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (!strcmp(strchr(section_name, '_') + 1, sections[i].suffix))
			return sections[i].content;
	return 0;
}

static bool is_for_libdw(const char *name)
{
	return text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_") ||
	       text_starts_with(name, ".gnu.debuglto_") || !strcmp(name, ".gnu_debugaltlink");
}

struct inflation {
	z_stream stream;
	uint64_t size;
	bool damaged;
	size_t workspace_used;
	uint64_t workspace[8192]; /* zlib's state and window, so that going on can't fail */
};

static void *allocate_for_zlib(void *context, unsigned count, unsigned size)
{
	struct inflation *inflation = context;
	size_t words = ((size_t)count * size + 7) / 8;
	if (words > COUNT_OF(inflation->workspace) - inflation->workspace_used)
		return NULL;
	inflation->workspace_used += words;
	return inflation->workspace + inflation->workspace_used - words;
}

static void free_for_zlib(void *context, void *memory)
{
	(void)context, (void)memory;
}

static void *allocate(struct elf_file *file, size_t size)
{
	void *memory = arena_alloc(&file->inflated, size);
	if (!memory)
		errno = ENOMEM;
	return memory;
}

static bool begin_inflation(struct elf_file *file, struct bytes from, void *to, uint64_t size)
{
	struct inflation *inflation = allocate(file, sizeof *inflation);
	if (!inflation)
		return false;
	inflation->stream = (z_stream){
		.next_in = from.data,
		.avail_in = (unsigned)from.size,
		.next_out = to,
		.zalloc = allocate_for_zlib,
		.zfree = free_for_zlib,
		.opaque = inflation,
	};
	inflation->size = size;
	inflation->workspace_used = 0;
	inflation->damaged = inflateInit(&inflation->stream) != Z_OK;
	file->inflation = inflation;
	return !inflation->damaged;
}

bool debug_sections_reach(struct elf_file *file, uint64_t size)
{
	struct inflation *inflation = file->inflation;
	if (!inflation)
		return true;
	z_stream *stream = &inflation->stream;
	size = MIN(size, inflation->size);
	if (!inflation->damaged && stream->total_out < size) {
		stream->avail_out = (unsigned)(size - stream->total_out);
		inflation->damaged = inflate(stream, Z_SYNC_FLUSH) < 0 || stream->avail_out;
	}
	return !inflation->damaged;
}

/* Makes libelf hand out a buffer of ours as the section's contents. */
static bool substitute(struct elf_file *file, struct elf_section *section,
		       const GElf_Chdr *compression)
{
	Elf_Data *data = elf_getdata(section->handle, NULL);
	size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	uint64_t size = compression->ch_size;
	if (!data || data->d_size < skip || !size || size / EXPANSION_LIMIT > data->d_size)
		return false;
	struct bytes from = { (const uint8_t *)data->d_buf + skip, data->d_size - skip };
	void *to = allocate(file, size);
	if (!to)
		return false;
	if (compression->ch_type == COMPRESSED_WITH_ZSTD
		    ? ZSTD_decompress(to, size, from.data, from.size) != size
		    : !begin_inflation(file, from, to, size))
		return false;
	data->d_buf = to;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
	section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return true;
}

static bool inflate_section(struct elf_file *file, struct elf_section *section, unsigned content)
{
	GElf_Chdr compression;
	if (!(section->header.sh_flags & SHF_COMPRESSED))
		return true;
	if (!gelf_getchdr(section->handle, &compression))
		return false;
	bool on_demand = (content & DEBUG_ON_DEMAND) && !strcmp(section->name, ".debug_info") &&
			 compression.ch_type == ELFCOMPRESS_ZLIB && !file->inflation &&
			 MAX(compression.ch_size, section->header.sh_size) <= UINT_MAX;
	if (on_demand || compression.ch_type == COMPRESSED_WITH_ZSTD)
		return substitute(file, section, &compression);
	return elf_compress(section->handle, 0, 0) >= 0 &&
	       gelf_getshdr(section->handle, &section->header);
}

struct bytes debug_sections_bytes(const struct elf_file *file, const char *name)
{
	struct elf_section section = elf_file_section(file, name);
	Elf_Data *data = elf_getdata(section.handle, NULL);
	if (!data || !data->d_buf || (section.header.sh_flags & SHF_COMPRESSED))
		return (struct bytes){ 0 };
	return (struct bytes){ data->d_buf, data->d_size };
}

bool debug_sections_show(struct elf_file *file, unsigned content, bool *intact, struct error *err)
{
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);) {
		if (!is_for_libdw(section.name) || section.header.sh_type == SHT_NOBITS)
			continue;
		bool shown = content_of(section.name) & content;
		errno = 0;
		if (shown && !inflate_section(file, &section, content)) {
			if (errno == ENOMEM)
				return FAIL_MEMORY(err);
			shown = *intact = false;
		}
		/* libdw passes over the members of section groups. */
		section.header.sh_flags &= ~(uint64_t)SHF_GROUP;
		section.header.sh_flags |= shown ? 0 : SHF_GROUP;
		gelf_update_shdr(section.handle, &section.header);
	}
	return true;
}
