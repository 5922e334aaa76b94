/* The index is that of DWARF 5, section 7.3.5, or its GNU forerunner, which is version 2. */
#include "base/macros.h"

#if HAVE_LIBDW

#include "symbols/elf/debug_section.h"
#include "symbols/elf/dwarf_image.h"
#include "symbols/elf/dwarf_package.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	MOST_COLUMNS = 64, /* 8 are defined */
};

/* The sections of which a unit needs its share, with the DW_SECT_* numbers of their columns. */
static const struct {
	enum dwarf_section section;
	uint32_t column_id;
	uint16_t since_version;
} needed_columns[] = {
	{ DEBUG_INFO, 1, 2 },
	{ DEBUG_ABBREV, 3, 2 },
	{ DEBUG_STR_OFFSETS, 6, 2 },
	{ DEBUG_RNGLISTS, 8, 5 },
};

/* A hash table from the ids of units to rows, which have an offset and a size in each column. */
struct unit_index {
	uint32_t version, columns, rows, slots;
	struct bytes ids, row_numbers, column_ids, offsets, sizes;
};

struct dwarf_package {
	const struct elf_file *file;
	bool big_endian;

	pthread_mutex_t lock; /* for opening, and for fetching from `sections` */
	bool is_opened;
	struct debug_section index_section, sections[DEBUG_SECTIONS];
	struct unit_index index; /* zeroed if it can't be read */
};

struct dwarf_package *dwarf_package_new(const struct elf_file *file, struct error *err)
{
	struct dwarf_package *package = malloc(sizeof *package);
	if (package)
		*package = (struct dwarf_package){ file, elf_file_is_big_endian(file),
						   PTHREAD_MUTEX_INITIALIZER };
	else
		error_set_no_memory(err);
	return package;
}

static void free_section(struct debug_section *section)
{
	debug_section_close(section);
	free(section->data);
}

void dwarf_package_free(struct dwarf_package *package)
{
	if (!package)
		return;
	free_section(&package->index_section);
	for (size_t i = 0; i < DEBUG_SECTIONS; i++)
		free_section(&package->sections[i]);
	pthread_mutex_destroy(&package->lock);
	free(package);
}

static bool out_of_memory(const struct dwarf_package *package)
{
	stable_file_set_failure(package->file->stable, ENOMEM);
	return false;
}

static bool fetch(const struct dwarf_package *package, struct debug_section *section,
		  uint64_t offset, uint64_t size, struct bytes *part)
{
	*part = (struct bytes){ 0 };
	if (!size)
		return true;
	if (offset > section->size || size > section->size - offset)
		return false;
	if (!section->data && !(section->data = malloc(section->size)))
		return out_of_memory(package);
	*part = (struct bytes){ section->data + offset, (size_t)size };
	return debug_section_fetch(section, (size_t)offset, (size_t)(offset + size)) &&
	       !section->is_unreadable;
}

static bool read_index(struct cursor c, struct unit_index *index)
{
	/* Version 2 fills the first word, and version 5 its first half. */
	struct cursor half = c;
	index->version = cursor_u32(&c, "version") == 2 ? 2 : cursor_u16(&half, "version");
	index->columns = cursor_u32(&c, "columns");
	index->rows = cursor_u32(&c, "rows");
	index->slots = cursor_u32(&c, "slots");
	uint64_t cells = (uint64_t)index->rows * index->columns;
	index->ids = cursor_array(&c, index->slots, 8, "ids");
	index->row_numbers = cursor_array(&c, index->slots, 4, "row numbers");
	index->column_ids = cursor_array(&c, index->columns, 4, "column ids");
	index->offsets = cursor_array(&c, cells, 4, "offsets");
	index->sizes = cursor_array(&c, cells, 4, "sizes");
	return cursor_ok(&c) && (index->version == 2 || index->version == 5) &&
	       index->columns <= MOST_COLUMNS && !(index->slots & (index->slots - 1));
}

static void open_section(struct dwarf_package *package, enum dwarf_section section)
{
	char name[24];
	snprintf(name, sizeof name, "%s.dwo", dwarf_section_name(section));
	debug_section_open(&package->sections[section], package->file, name);
}

static void open_package(struct dwarf_package *package)
{
	struct debug_section *section = &package->index_section;
	struct bytes bytes;
	debug_section_open(section, package->file, "cu_index");
	if (!fetch(package, section, 0, section->size, &bytes) ||
	    !read_index(elf_file_cursor(package->file, bytes), &package->index))
		package->index = (struct unit_index){ 0 };
	for (size_t i = 0; i < COUNT_OF(needed_columns); i++)
		open_section(package, needed_columns[i].section);
	open_section(package, DEBUG_STR);
	package->is_opened = true;
}

static uint32_t word_at(const struct dwarf_package *package, struct bytes table, size_t number)
{
	return load_u32(table.data + 4 * number, package->big_endian);
}

/* Rows count from 1; 0 is for none. */
static uint32_t find_row(const struct dwarf_package *package, uint64_t id)
{
	const struct unit_index *index = &package->index;
	uint64_t slot = id, step = id >> 32 | 1;
	for (uint32_t i = 0; i < index->slots; i++, slot += step) {
		slot &= index->slots - 1;
		uint32_t row = word_at(package, index->row_numbers, (size_t)slot);
		if (!row || load_u64(index->ids.data + 8 * slot, package->big_endian) == id)
			return row <= index->rows ? row : 0;
	}
	return 0;
}

/* Leaves `part` as it is if the index has no such column. */
static bool fetch_cell(struct dwarf_package *package, uint32_t row, uint32_t column_id,
		       struct debug_section *section, struct bytes *part)
{
	const struct unit_index *index = &package->index;
	for (size_t column = 0; column < index->columns; column++) {
		size_t cell = (size_t)(row - 1) * index->columns + column;
		if (word_at(package, index->column_ids, column) == column_id)
			return fetch(package, section, word_at(package, index->offsets, cell),
				     word_at(package, index->sizes, cell), part);
	}
	return true;
}

/* The unit's share of each section, and all strings. Those bytes never change afterwards. */
static bool fetch_parts(struct dwarf_package *package, uint64_t id,
			struct bytes parts[DEBUG_SECTIONS])
{
	if (!package->is_opened)
		open_package(package);
	uint32_t row = find_row(package, id);
	for (size_t i = 0; row && i < COUNT_OF(needed_columns); i++) {
		enum dwarf_section section = needed_columns[i].section;
		if (package->index.version >= needed_columns[i].since_version &&
		    !fetch_cell(package, row, needed_columns[i].column_id,
				&package->sections[section], &parts[section]))
			return false;
	}
	struct debug_section *strings = &package->sections[DEBUG_STR];
	return parts[DEBUG_INFO].size &&
	       fetch(package, strings, 0, strings->size, &parts[DEBUG_STR]);
}

/* How a unit's part of .debug_str_offsets is laid out. */
struct offset_table {
	size_t header_size, width;
};

static struct offset_table offset_table_of(const struct dwarf_package *package, struct bytes unit)
{
	struct cursor c = elf_file_cursor(package->file, unit);
	size_t width = cursor_u32(&c, "length") == UINT32_MAX ? 8 : 4;
	cursor_bytes(&c, width == 8 ? 8 : 0, "length");
	return (struct offset_table){ cursor_u16(&c, "version") < 5 ? 0 : 2 * width, width };
}

/*
 * All units share one table of strings, which is far larger than any of them. This appends those
 * that the unit's offsets, at `offsets_at` in `dwo`, refer to, and points the offsets at the
 * copies. False if one is no string, or if they take more room than the whole table.
 */
static bool append_used_strings(const struct dwarf_package *package,
				const struct bytes parts[DEBUG_SECTIONS], size_t offsets_at,
				struct buffer *dwo)
{
	struct offset_table table = offset_table_of(package, parts[DEBUG_INFO]);
	struct bytes strings = parts[DEBUG_STR];
	struct cursor offsets = elf_file_cursor(package->file, parts[DEBUG_STR_OFFSETS]);
	size_t start = dwo->size;
	cursor_bytes(&offsets, table.header_size, "header");
	while (cursor_left(&offsets) >= table.width && !dwo->failed) {
		size_t used = dwo->size - start;
		store_uint(dwo->data + offsets_at + offsets.position, used, table.width,
			   package->big_endian);
		uint64_t offset = cursor_word(&offsets, table.width);
		if (offset >= strings.size)
			return false;
		const uint8_t *text = strings.data + offset;
		const uint8_t *end = memchr(text, 0, strings.size - MAX((size_t)offset, used));
		if (!end)
			return false;
		buffer_append(dwo, text, (size_t)(end - text) + 1);
	}
	return true;
}

static bool write_dwo(const struct dwarf_package *package, struct bytes parts[DEBUG_SECTIONS],
		      struct buffer *dwo)
{
	size_t starts[DEBUG_SECTIONS] = { 0 };
	buffer_append_zeros(dwo, sizeof(struct dwarf_image));
	for (size_t i = 0; i < COUNT_OF(needed_columns); i++) {
		enum dwarf_section section = needed_columns[i].section;
		starts[section] = dwo->size;
		buffer_append(dwo, parts[section].data, parts[section].size);
	}
	starts[DEBUG_STR] = dwo->size;
	if (!append_used_strings(package, parts, starts[DEBUG_STR_OFFSETS], dwo)) {
		/* Then the table goes in whole, with the offsets as they were. */
		memcpy(dwo->data + starts[DEBUG_STR_OFFSETS], parts[DEBUG_STR_OFFSETS].data,
		       parts[DEBUG_STR_OFFSETS].size);
		dwo->size = starts[DEBUG_STR];
		buffer_append(dwo, parts[DEBUG_STR].data, parts[DEBUG_STR].size);
	}
	if (dwo->failed)
		return out_of_memory(package);
	parts[DEBUG_STR].size = dwo->size - starts[DEBUG_STR];
	for (size_t i = 0; i < DEBUG_SECTIONS; i++)
		parts[i].data = dwo->data + starts[i];
	dwarf_image_init_as_dwo((struct dwarf_image *)dwo->data, package->file, parts);
	return true;
}

bool dwarf_package_extract(struct dwarf_package *package, uint64_t id, struct buffer *dwo)
{
	struct bytes parts[DEBUG_SECTIONS] = { 0 };
	pthread_mutex_lock(&package->lock);
	bool is_read = fetch_parts(package, id, parts);
	pthread_mutex_unlock(&package->lock);
	return is_read && write_dwo(package, parts, dwo);
}

#endif
