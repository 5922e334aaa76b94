#include "base/macros.h"

#if HAVE_LIBDW

#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"
#include "symbols/elf/dwarf_split.h"
#include "symbols/elf/dwo_bundle.h"

#include <dwarf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

struct split_unit {
	struct dwarf_view stand_in;
	Dwarf_Die root;
};

void split_units_free(struct split_units *units)
{
	for (size_t i = 0; i < units->count; i++)
		dwarf_view_close(&units->items[i].stand_in);
	free(units->items);
	map_free(&units->by_skeleton);
}

/* NULL unless the unit is a skeleton. */
static const char *split_file_of(Dwarf_Die *root)
{
	Dwarf_Attribute name;
	bool has_name = dwarf_attr(root, DW_AT_dwo_name, &name) ||
			dwarf_attr(root, DW_AT_GNU_dwo_name, &name);
	return has_name ? dwarf_formstring(&name) : NULL;
}

struct copy {
	int fd;
	bool is_whole;
};

static void append_to_copy(void *context, struct bytes piece)
{
	struct copy *copy = context;
	copy->is_whole = copy->is_whole && file_write(copy->fd, piece.data, piece.size);
}

/* `fd` stays -1 if `path` is no readable ELF file. False, with errno set, when the system fails. */
static bool copy_file(const char *path, int *fd)
{
	int original = file_open_regular(path);
	if (original < 0)
		return !file_lacks_resources(errno);
	SCOPED(elf_file) struct elf_file file = { 0 };
	struct error ignored;
	if (!elf_file_open(&file, original, &ignored)) {
		errno = ENOMEM;
		return false;
	}
	if (!elf_file_is_open(&file))
		return true;
	SCOPED(fd) int memory = memfd_create("pconv-dwo", MFD_CLOEXEC);
	struct copy copy = { memory, true };
	bool is_read = memory >= 0 && elf_file_scan(&file, append_to_copy, &copy);
	if (is_read && copy.is_whole)
		*fd = take_fd(&memory);
	return *fd >= 0 || elf_file_has_changed(&file);
}

/* The stand-in's one entry, and the abbreviation that describes it. */
struct stand_in {
	struct buffer entry, abbreviation;
};

static void add_attribute(struct stand_in *unit, unsigned name, uint8_t form)
{
	for (; name > 0x7f; name >>= 7)
		buffer_append_uint(&unit->abbreviation, 0x80 | (name & 0x7f), 1);
	buffer_append_uint(&unit->abbreviation, name, 1);
	buffer_append_uint(&unit->abbreviation, form, 1);
}

static void copy_offset(struct stand_in *unit, Dwarf_Die *skeleton, unsigned name)
{
	Dwarf_Word offset;
	if (dwarf_formudata(dwarf_attr(skeleton, name, &(Dwarf_Attribute){ 0 }), &offset))
		return;
	add_attribute(unit, name, DW_FORM_sec_offset);
	buffer_append_uint(&unit->entry, offset, 4);
}

/* Copies what a full unit inherits from its skeleton, but for the line table. */
static void write_entry(struct stand_in *unit, Dwarf_Die *skeleton, bool is_gnu, uint64_t id,
			uint8_t address_size, int fd)
{
	const uint8_t code = 1;
	const uint8_t start[] = { code, is_gnu ? DW_TAG_compile_unit : DW_TAG_skeleton_unit,
				  DW_CHILDREN_no };
	buffer_append(&unit->abbreviation, start, sizeof start);
	buffer_append_uint(&unit->entry, code, 1);

	add_attribute(unit, is_gnu ? DW_AT_GNU_dwo_name : DW_AT_dwo_name, DW_FORM_string);
	buffer_printf(&unit->entry, "/proc/self/fd/%d", fd);
	buffer_append_zeros(&unit->entry, 1);
	if (is_gnu) {
		add_attribute(unit, DW_AT_GNU_dwo_id, DW_FORM_data8);
		buffer_append_uint(&unit->entry, id, 8);
	}
	Dwarf_Addr base;
	if (!dwarf_entrypc(skeleton, &base)) {
		add_attribute(unit, DW_AT_low_pc, DW_FORM_addr);
		buffer_append_uint(&unit->entry, base, address_size);
	}
	copy_offset(unit, skeleton, is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base);
	copy_offset(unit, skeleton, is_gnu ? DW_AT_GNU_ranges_base : DW_AT_rnglists_base);
	buffer_append_zeros(&unit->abbreviation, 3); /* ends the attributes, and then the table */
}

/* DWARF 5 has the id in the unit's header, and GNU's extension to DWARF 4 in an attribute. */
static void write_unit(struct buffer *info, const struct buffer *entry, bool is_gnu, uint64_t id,
		       uint8_t address_size)
{
	buffer_append_uint(info, (is_gnu ? 7 : 16) + entry->size, 4);
	buffer_append_uint(info, is_gnu ? 4 : 5, 2);
	if (is_gnu) {
		buffer_append_uint(info, 0, 4); /* the offset of the abbreviations */
		buffer_append_uint(info, address_size, 1);
	} else {
		buffer_append_uint(info, DW_UT_skeleton, 1);
		buffer_append_uint(info, address_size, 1);
		buffer_append_uint(info, 0, 4);
		buffer_append_uint(info, id, 8);
	}
	buffer_append(info, entry->data, entry->size);
}

static bool open_stand_in(struct dwarf_store *store, Dwarf_Die *skeleton, int fd,
			  struct dwarf_view *view)
{
	Dwarf_Half version;
	uint64_t id;
	uint8_t address_size;
	if (dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, &address_size, NULL))
		return true;
	SCOPED(buffer)
	struct buffer info = { .big_endian = elf_file_is_big_endian(dwarf_store_file(store)) };
	struct stand_in unit = { .entry.big_endian = info.big_endian };
	write_entry(&unit, skeleton, version < 5, id, address_size, fd);
	write_unit(&info, &unit.entry, version < 5, id, address_size);
	bool ok = !info.failed && !unit.entry.failed && !unit.abbreviation.failed;
	if (ok)
		*view = dwarf_store_view_of_stand_in(
			store, (struct bytes){ info.data, info.size },
			(struct bytes){ unit.abbreviation.data, unit.abbreviation.size });
	drop_buffer(&unit.entry);
	drop_buffer(&unit.abbreviation);
	return ok;
}

/* The search for one skeleton's full unit. Its steps return false when memory runs out. */
struct search {
	struct split_units *units;
	Dwarf_Die *skeleton;
	struct split_unit *unit;
	int *file; /* if set, takes the copy of the .dwo file in which the unit is found */
};

static bool is_found(const struct search *search)
{
	return search->unit->root.addr;
}

static bool note_failure_to_copy(struct search *search)
{
	if (errno == EFBIG)
		search->units->has_met_size_limit = true;
	else
		stable_file_set_failure(dwarf_store_file(search->units->store)->stable, errno);
	return true;
}

static bool try_copy(struct search *search, int fd)
{
	struct split_unit *unit = search->unit;
	dwarf_view_close(&unit->stand_in);
	if (!open_stand_in(search->units->store, search->skeleton, fd, &unit->stand_in))
		return false;
	Dwarf_Die root;
	errno = 0;
	if (dwarf_view_root(&unit->stand_in, 0, &root))
		dwarf_cu_info(root.cu, NULL, NULL, NULL, &unit->root, NULL, NULL, NULL);
	return errno != ENOMEM;
}

static bool id_of(Dwarf_Die *skeleton, uint64_t *id)
{
	return !dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, id, NULL, NULL);
}

static bool try_bytes(struct search *search, const struct buffer *dwo)
{
	SCOPED(fd) int fd = memfd_create("pconv-dwo", MFD_CLOEXEC);
	return fd >= 0 && file_write(fd, dwo->data, dwo->size) ? try_copy(search, fd)
							       : note_failure_to_copy(search);
}

static bool try_package(struct search *search)
{
	struct dwarf_package *package = search->units->sources->package;
	SCOPED(buffer) struct buffer dwo = { 0 };
	uint64_t id;
	return !package || !id_of(search->skeleton, &id) ||
	       !dwarf_package_extract(package, id, &dwo) || try_bytes(search, &dwo);
}

static bool try_bundle(struct search *search)
{
	SCOPED(buffer) struct buffer dwo = { 0 };
	uint64_t id;
	return is_found(search) || !id_of(search->skeleton, &id) ||
	       !dwo_bundle_extract(search->units->sources->bundle, id, &dwo) ||
	       try_bytes(search, &dwo);
}

/* Tries ROOT/FOLDER/NAME, with the first `length` bytes of `folder`. */
static bool try_file(struct search *search, const char *root, const char *folder, int length,
		     const char *name)
{
	char path[PATH_MAX];
	if (is_found(search) ||
	    snprintf(path, sizeof path, "%s/%.*s/%s", root, length, folder, name) >= PATH_MAX)
		return true;
	SCOPED(fd) int fd = -1;
	if (!copy_file(path, &fd))
		return note_failure_to_copy(search);
	if (fd >= 0 && !try_copy(search, fd))
		return false;
	if (is_found(search) && search->file)
		*search->file = take_fd(&fd);
	return true;
}

/*
 * A relative path starts at the folder in which the build ran. Nothing records which that was, but
 * binaries tend to stay in it or below it. One that was moved may have its .dwo files beside it.
 */
static bool try_under(struct search *search, const char *root, const char *path)
{
	const char *binary = search->units->sources->binary;
	int folder_length = (int)MIN(text_base_name(binary) - binary, PATH_MAX);
	bool ok = path[0] != '/' || try_file(search, root, "", 0, path);
	for (int length = folder_length; ok && path[0] != '/' && length > 0; length--)
		ok = binary[length - 1] != '/' || try_file(search, root, binary, length, path);
	return ok && try_file(search, root, binary, folder_length, text_base_name(path));
}

static bool try_files(struct search *search, const char *name)
{
	const struct split_sources *sources = search->units->sources;
	const char *folder = dwarf_formstring(
		dwarf_attr(search->skeleton, DW_AT_comp_dir, &(Dwarf_Attribute){ 0 }));
	/* Bazel gives this folder, to make its builds the same everywhere. */
	if (!folder || !folder[0] || !strcmp(folder, "/proc/self/cwd"))
		folder = ".";
	char path[PATH_MAX];
	if (!sources->binary ||
	    snprintf(path, sizeof path, "%s/%s", name[0] == '/' ? "" : folder, name) >= PATH_MAX)
		return true;
	return (!sources->symfs || try_under(search, sources->symfs, path)) &&
	       try_under(search, "", path) &&
	       (path[0] == '/' || try_file(search, ".", "", 0, path));
}

static bool try_everywhere(struct search *search, const char *name)
{
	bool ok = try_package(search) && try_bundle(search) && try_files(search, name);
	search->units->lacks_unit |= !is_found(search);
	return ok;
}

bool split_units_find(struct split_units *units, Dwarf_Die *root, Dwarf_Die *full)
{
	const char *name = split_file_of(root);
	*full = *root;
	if (!name)
		return true;
	uint32_t number = map_get(&units->by_skeleton, (uintptr_t)root->addr);
	if (number == NO_INDEX) {
		number = (uint32_t)units->count;
		if (!ARRAY_PUSH(units, (struct split_unit){ 0 }))
			return false;
		struct search search = { units, root, &units->items[number] };
		if (!try_everywhere(&search, name) ||
		    !map_put(&units->by_skeleton, (uintptr_t)root->addr, number))
			return false;
	}
	if (units->items[number].root.addr)
		*full = units->items[number].root;
	return true;
}

bool split_units_copy_file(struct split_units *units, Dwarf_Die *root, uint64_t *id, int *fd)
{
	const char *name = split_file_of(root);
	if (!name || !id_of(root, id))
		return true;
	struct split_unit unit = { 0 };
	bool ok = try_everywhere(&(struct search){ units, root, &unit, fd }, name);
	dwarf_view_close(&unit.stand_in);
	return ok;
}

#endif
