#include "symbols/elf/debug_section.h"

#include "base/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
	SMALLEST_PREFAULTED = 32 << 10,
	SMALLEST_IN_HUGE_PAGES = 4 << 20,
	COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
	EXPANSION_LIMIT = 1032,	  /* the most that zlib can do; zstd does far less on DWARF */
	BLOCK_SIZE = 4096,
	ZLIB_INPUT_STEP = 32 << 10,
	ZLIB_OUTPUT_STEP = 32 << 10,
};

static bool out_of_memory(struct debug_section *section)
{
	stable_file_set_failure(section->file->stable, ENOMEM);
	return false;
}

/* The header is an Elf32_Chdr or Elf64_Chdr; in ".zdebug_" sections, "ZLIB" and a size. */
static bool read_compression_header(struct debug_section *section, bool is_zdebug, uint64_t *size)
{
	const struct elf_file *file = section->file;
	uint8_t header[sizeof(Elf64_Chdr)];
	size_t length = MIN(section->stored_size, sizeof header), word = elf_file_word_size(file);
	if (!stable_file_read(file->stable, section->stored_offset, length, header))
		return false;
	struct cursor c = cursor_over(header, length, is_zdebug || elf_file_is_big_endian(file));
	uint32_t type = cursor_u32(&c, "type");
	if (is_zdebug) {
		type = cursor_ok(&c) && !memcmp(header, "ZLIB", 4) ? ELFCOMPRESS_ZLIB : 0;
		*size = cursor_u64(&c, "size");
	} else {
		cursor_bytes(&c, word - 4, "padding");
		*size = cursor_word(&c, word);
		cursor_word(&c, word); /* the alignment */
	}
	section->compression = type == ELFCOMPRESS_ZLIB ? SECTION_ZLIB : SECTION_ZSTD;
	section->stored_offset += c.position;
	section->stored_size -= c.position;
	return cursor_ok(&c) && (type == ELFCOMPRESS_ZLIB || type == COMPRESSED_WITH_ZSTD) &&
	       *size / EXPANSION_LIMIT <= section->stored_size;
}

static GElf_Shdr find_header(const struct elf_file *file, const char *prefix, const char *name)
{
	char full_name[32];
	snprintf(full_name, sizeof full_name, "%s%s", prefix, name);
	GElf_Shdr header = elf_file_section(file, full_name).header;
	return header.sh_type == SHT_NOBITS ? (GElf_Shdr){ 0 } : header;
}

void debug_section_open(struct debug_section *section, const struct elf_file *file,
			const char *name)
{
	GElf_Shdr header = find_header(file, ".debug_", name);
	bool is_zdebug = !header.sh_size;
	if (is_zdebug)
		header = find_header(file, ".zdebug_", name);
	*section = (struct debug_section){ .file = file,
					   .stored_offset = header.sh_offset,
					   .stored_size = header.sh_size };
	uint64_t size = header.sh_size;
	if (!size)
		return;
	bool is_compressed = is_zdebug || (header.sh_flags & SHF_COMPRESSED);
	section->is_unreadable =
		!elf_file_holds(file, header.sh_offset, size) ||
		(is_compressed && !read_compression_header(section, is_zdebug, &size)) ||
		size > SIZE_MAX / 16;
	section->size = section->is_unreadable ? 0 : size;
}

static void end_zlib(struct debug_section *section)
{
	if (section->zlib)
		inflateEnd(section->zlib);
	free(section->zlib);
	section->zlib = NULL;
}

void debug_section_close(struct debug_section *section)
{
	end_zlib(section);
	free(section->has_block);
	section->has_block = NULL;
}

/* Getting fresh pages one fault at a time takes longer than filling them. This is only advice. */
static void prefault(uint8_t *memory, size_t size)
{
	size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
	if (size >= SMALLEST_IN_HUGE_PAGES)
		madvise(memory - into_page, into_page + size, MADV_HUGEPAGE);
	if (size >= SMALLEST_PREFAULTED)
		madvise(memory - into_page, into_page + size, MADV_POPULATE_WRITE);
}

static bool read_blocks(struct debug_section *section, size_t start, size_t end)
{
	if (!section->has_block &&
	    !(section->has_block = calloc(section->size / BLOCK_SIZE + 1, sizeof(bool))))
		return out_of_memory(section);
	size_t past_last = align_up(end, BLOCK_SIZE) / BLOCK_SIZE;
	for (size_t first = start / BLOCK_SIZE, next; first < past_last; first = next + 1) {
		for (next = first; next < past_last && !section->has_block[next];)
			next++;
		if (next == first)
			continue;
		size_t from = first * BLOCK_SIZE;
		size_t size = MIN(next * BLOCK_SIZE, section->size) - from;
		prefault(section->data + from, size);
		if (!stable_file_read(section->file->stable, section->stored_offset + from, size,
				      section->data + from))
			return false;
		memset(section->has_block + first, true, next - first);
	}
	return true;
}

static bool begin_zlib(struct debug_section *section)
{
	section->zlib = calloc(1, sizeof *section->zlib);
	if (section->zlib && inflateInit(section->zlib) == Z_OK)
		return true;
	end_zlib(section);
	return out_of_memory(section);
}

/* Most profiles touch only the start of libc's .debug_info, so this stops soon after `end`. */
static void inflate_up_to(struct debug_section *section, size_t end)
{
	if (!section->zlib && !begin_zlib(section))
		return;
	z_stream *zlib = section->zlib;
	uint8_t input[ZLIB_INPUT_STEP];
	end = MIN(align_up(end, ZLIB_OUTPUT_STEP), section->size);
	prefault(section->data + section->decompressed, end - section->decompressed);
	int result = Z_OK;
	/* The checksum follows the last byte, so a whole section is read until the stream ends. */
	while (result == Z_OK && (section->decompressed < end || end == section->size)) {
		size_t size = MIN(section->stored_size - zlib->total_in, sizeof input);
		if (!stable_file_read(section->file->stable,
				      section->stored_offset + zlib->total_in, size, input))
			return;
		zlib->next_in = input;
		zlib->avail_in = (unsigned)size;
		zlib->next_out = section->data + section->decompressed;
		zlib->avail_out = (unsigned)MIN(end - section->decompressed, UINT32_MAX);
		result = inflate(zlib, Z_SYNC_FLUSH);
		section->decompressed = (size_t)(zlib->next_out - section->data);
	}
	if (result == Z_OK)
		return;
	if (result == Z_MEM_ERROR)
		out_of_memory(section);
	section->is_unreadable = result != Z_STREAM_END || section->decompressed < section->size;
	end_zlib(section);
}

static void decompress_zstd(struct debug_section *section)
{
	uint8_t *input = array_new_table(size_in_memory(section->stored_size + 1), 1);
	if (!input) {
		out_of_memory(section);
	} else if (stable_file_read(section->file->stable, section->stored_offset,
				    section->stored_size, input)) {
		size_t result =
			ZSTD_decompress(section->data, section->size, input, section->stored_size);
		if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
			out_of_memory(section);
		section->is_unreadable = result != section->size;
		section->decompressed = section->is_unreadable ? 0 : result;
	}
	free(input);
}

bool debug_section_fetch(struct debug_section *section, size_t start, size_t end)
{
	if (start >= end || end > section->size)
		return start == end;
	if (section->compression == SECTION_PLAIN)
		return read_blocks(section, start, end);
	if (section->decompressed < end && !section->is_unreadable) {
		if (section->compression == SECTION_ZLIB)
			inflate_up_to(section, end);
		else
			decompress_zstd(section);
	}
	return section->decompressed >= end;
}
