#include "base/macros.h"

#if HAVE_LIBDW

#include "base/array.h"
#include "base/map.h"
#include "base/parallel.h"
#include "symbols/elf/debug_section.h"
#include "symbols/elf/dwarf_store.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
	SLICE_SIZE = 16 << 10, /* smaller units share a slice, and larger ones have their own */
	ROOT_SIZE = 8 << 10,   /* far more than a unit's header and root entry take */
	LONGEST_UNIT_LENGTH = 12,
	SMALLEST_FOR_THREADS = 512 << 10,
};

struct slice {
	size_t start, end;
	bool has_image;
};

struct stand_in_image {
	struct dwarf_image image;
	uint8_t contents[128];
};

struct stand_in_block {
	struct stand_in_block *earlier;
	struct bytes sections[DEBUG_SECTIONS];
	size_t unused;
	struct stand_in_image images[];
};

struct dwarf_store {
	const struct elf_file *file;
	bool one_slice;
	atomic_bool is_damaged;

	/* One allocation holds, in this order: */
	struct dwarf_image *images; /* one for a view of roots, and then one for each slice */
	uint8_t *root_copy;
	struct debug_section sections[DEBUG_SECTIONS];

	pthread_mutex_t lock; /* for sections[DEBUG_INFO], `images`, and the members below */
	ARRAY(size_t) units;
	ARRAY(struct slice) slices; /* the last may still grow, unless all units are listed */
	bool has_all_units;
	struct stand_in_block *stand_ins;
};

static bool out_of_memory(struct dwarf_store *store)
{
	stable_file_set_failure(store->file->stable, ENOMEM);
	return false;
}

static bool allocate(struct dwarf_store *store)
{
	/* Any two slices in a row are larger than SLICE_SIZE together. */
	size_t info_size = store->sections[DEBUG_INFO].size;
	size_t images = 2 + (store->one_slice ? 0 : 2 * (info_size / SLICE_SIZE));
	size_t root_size = info_size > SLICE_SIZE ? ROOT_SIZE : 0;
	size_t size = images * sizeof *store->images + root_size;
	for (size_t i = 0; i < DEBUG_SECTIONS; i++)
		size += store->sections[i].size;
	store->images = malloc(size);
	if (!store->images)
		return false;
	store->root_copy = (uint8_t *)(store->images + images);
	uint8_t *next = store->root_copy + root_size;
	for (size_t i = 0; i < DEBUG_SECTIONS; i++) {
		store->sections[i].data = next;
		next += store->sections[i].size;
	}
	return true;
}

/* The largest goes first. */
static bool read_shared_section(void *context, size_t task, struct error *err)
{
	struct dwarf_store *store = context;
	struct debug_section *section = &store->sections[DEBUG_INFO - 1 - task];
	if (!debug_section_fetch(section, 0, section->size) || section->is_unreadable)
		section->size = 0;
	debug_section_close(section);
	return elf_file_check(store->file, err);
}

struct dwarf_store *dwarf_store_new(const struct elf_file *file, struct dwarf_store_options options,
				    struct error *err)
{
	struct dwarf_store *store = malloc(sizeof *store);
	if (!store) {
		error_set_no_memory(err);
		return NULL;
	}
	*store = (struct dwarf_store){ .file = file,
				       .one_slice = options.one_slice,
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	size_t shared_size = 0;
	for (size_t i = 0; i < DEBUG_SECTIONS; i++) {
		if (i != DEBUG_LINE || options.lines)
			debug_section_open(&store->sections[i], file,
					   dwarf_section_name((enum dwarf_section)i));
		shared_size += i == DEBUG_INFO ? 0 : store->sections[i].size;
	}
	unsigned jobs = shared_size < SMALLEST_FOR_THREADS ? 1 : options.jobs;
	if (!(allocate(store) || FAIL_MEMORY(err)) ||
	    !parallel_for(jobs, DEBUG_INFO, read_shared_section, store, err)) {
		dwarf_store_free(store);
		return NULL;
	}
	/* With some sections missing, the others would give wrong frames. */
	store->has_all_units = elf_file_has_changed(file);
	return store;
}

void dwarf_store_free(struct dwarf_store *store)
{
	if (!store)
		return;
	debug_section_close(&store->sections[DEBUG_INFO]);
	free(store->images);
	for (struct stand_in_block *block = store->stand_ins, *earlier; block; block = earlier) {
		earlier = block->earlier;
		free(block);
	}
	free(store->units.items);
	free(store->slices.items);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

const struct elf_file *dwarf_store_file(const struct dwarf_store *store)
{
	return store->file;
}

bool dwarf_store_is_damaged(struct dwarf_store *store)
{
	bool is_damaged = store->is_damaged;
	pthread_mutex_lock(&store->lock);
	for (size_t i = 0; i < DEBUG_SECTIONS; i++)
		is_damaged |= store->sections[i].is_unreadable;
	pthread_mutex_unlock(&store->lock);
	return is_damaged;
}

void dwarf_store_note_damage(struct dwarf_store *store)
{
	store->is_damaged = true;
}

struct cursor dwarf_store_section(const struct dwarf_store *store, enum dwarf_section which)
{
	const struct debug_section *section = &store->sections[which];
	return elf_file_cursor(store->file, (struct bytes){ section->data, section->size });
}

/* Where the unit at `start` ends, or 0 if there is none. */
static size_t find_unit_end(struct dwarf_store *store, size_t start)
{
	struct debug_section *info = &store->sections[DEBUG_INFO];
	size_t left = info->size - start, size = MIN(left, LONGEST_UNIT_LENGTH);
	if (!left || !debug_section_fetch(info, start, start + size))
		return 0;
	struct cursor c = elf_file_cursor(store->file, (struct bytes){ info->data + start, size });
	uint64_t length = cursor_u32(&c, "length");
	if (length == UINT32_MAX)
		length = cursor_u64(&c, "length");
	if (length && length <= left - c.position)
		return start + c.position + length;
	store->is_damaged = true;
	return length ? info->size : 0;
}

/* Lists one more unit. False past the last. */
static bool list_unit(struct dwarf_store *store)
{
	struct slice *last =
		store->slices.count ? &store->slices.items[store->slices.count - 1] : NULL;
	size_t start = last ? last->end : 0;
	size_t end = store->has_all_units ? 0 : find_unit_end(store, start);
	bool joins_last = last && (store->one_slice || end - last->start <= SLICE_SIZE);
	if (end && !(ARRAY_PUSH(&store->units, start) &&
		     (joins_last || ARRAY_PUSH(&store->slices, (struct slice){ start, end }))))
		end = out_of_memory(store);
	if (end && joins_last)
		last->end = end;
	store->has_all_units = !end;
	return end;
}

bool dwarf_store_unit(struct dwarf_store *store, size_t number, uint64_t *offset)
{
	pthread_mutex_lock(&store->lock);
	while (store->units.count <= number && list_unit(store))
		continue;
	bool exists = number < store->units.count;
	if (exists)
		*offset = store->units.items[number];
	pthread_mutex_unlock(&store->lock);
	return exists;
}

/* Whether the slice at `offset` is listed, and no further unit can join it. */
static bool has_whole_slice_at(const struct dwarf_store *store, uint64_t offset)
{
	if (!store->slices.count)
		return false;
	const struct slice *last = &store->slices.items[store->slices.count - 1];
	return offset < last->start ||
	       (offset < last->end && last->end - last->start >= SLICE_SIZE && !store->one_slice);
}

uint32_t dwarf_store_slice_at(struct dwarf_store *store, uint64_t offset)
{
	pthread_mutex_lock(&store->lock);
	while (!has_whole_slice_at(store, offset) && list_unit(store))
		continue;
	size_t low = 0, high = store->slices.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (store->slices.items[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	uint32_t number = low < store->slices.count ? (uint32_t)low : NO_INDEX;
	pthread_mutex_unlock(&store->lock);
	return number;
}

static void init_image(const struct dwarf_store *store, struct dwarf_image *image,
		       struct bytes info)
{
	struct bytes sections[DEBUG_SECTIONS];
	for (size_t i = 0; i < DEBUG_INFO; i++)
		sections[i] = (struct bytes){ store->sections[i].data, store->sections[i].size };
	sections[DEBUG_INFO] = info;
	dwarf_image_init(image, store->file, sections);
}

static void open_view(struct dwarf_store *store, struct dwarf_image *image, struct dwarf_view *view)
{
	if (!dwarf_view_open(view, image))
		out_of_memory(store);
	else if (!view->handle)
		store->is_damaged = true;
}

struct dwarf_view dwarf_store_view(struct dwarf_store *store, uint32_t slice)
{
	struct debug_section *info = &store->sections[DEBUG_INFO];
	struct dwarf_image *image = &store->images[1 + slice];
	pthread_mutex_lock(&store->lock);
	struct slice *own = &store->slices.items[slice];
	struct dwarf_view view = { .start = own->start, .end = own->end };
	if (!own->has_image && debug_section_fetch(info, own->start, own->end)) {
		init_image(store, image,
			   (struct bytes){ info->data + own->start, own->end - own->start });
		own->has_image = true;
	}
	bool is_ready = own->has_image;
	pthread_mutex_unlock(&store->lock);
	if (is_ready)
		open_view(store, image, &view);
	return view;
}

static void store_number(uint8_t *to, uint64_t value, size_t size, bool big_endian)
{
	for (size_t i = 0; i < size; i++)
		to[big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

/* Copies the start of a unit, and gives it the length of the copy. */
static void copy_root(struct dwarf_store *store, size_t start)
{
	bool big_endian = elf_file_is_big_endian(store->file);
	uint8_t *copy =
		memcpy(store->root_copy, store->sections[DEBUG_INFO].data + start, ROOT_SIZE);
	if (load_u32(copy, big_endian) == UINT32_MAX)
		store_number(copy + 4, ROOT_SIZE - 12, 8, big_endian);
	else
		store_number(copy, ROOT_SIZE - 4, 4, big_endian);
}

struct dwarf_view dwarf_store_view_of_roots(struct dwarf_store *store, uint32_t slice)
{
	pthread_mutex_lock(&store->lock);
	struct slice own = store->slices.items[slice];
	bool is_large = own.end - own.start > SLICE_SIZE && !store->one_slice;
	bool is_read = is_large && debug_section_fetch(&store->sections[DEBUG_INFO], own.start,
						       own.start + ROOT_SIZE);
	pthread_mutex_unlock(&store->lock);
	if (!is_large)
		return dwarf_store_view(store, slice);
	struct dwarf_view view = { .start = own.start, .end = own.end };
	if (is_read) {
		copy_root(store, own.start);
		init_image(store, store->images, (struct bytes){ store->root_copy, ROOT_SIZE });
		open_view(store, store->images, &view);
	}
	return view;
}

/*
 * Sections must follow their images in memory, and nothing tells how many stand-ins there will be.
 * So each block has its own copy of the sections, and about as much room again for stand-ins.
 */
static bool add_stand_in_block(struct dwarf_store *store)
{
	static const enum dwarf_section inherited[] = { DEBUG_ADDR, DEBUG_RANGES, DEBUG_RNGLISTS };
	size_t size = 0;
	for (size_t i = 0; i < COUNT_OF(inherited); i++)
		size += store->sections[inherited[i]].size;
	size_t count = 1 + size / sizeof(struct stand_in_image);
	struct stand_in_block *block =
		malloc(sizeof *block + count * sizeof block->images[0] + size);
	if (!block)
		return out_of_memory(store);
	*block = (struct stand_in_block){ .earlier = store->stand_ins, .unused = count };
	uint8_t *next = (uint8_t *)(block->images + count);
	for (size_t i = 0; i < COUNT_OF(inherited); i++) {
		const struct debug_section *section = &store->sections[inherited[i]];
		block->sections[inherited[i]] = (struct bytes){ next, section->size };
		next = mempcpy(next, section->data, section->size);
	}
	store->stand_ins = block;
	return true;
}

struct dwarf_view dwarf_store_view_of_stand_in(struct dwarf_store *store, struct bytes info,
					       struct bytes abbreviations)
{
	struct dwarf_view view = { 0 };
	struct stand_in_image *own = NULL;
	pthread_mutex_lock(&store->lock);
	if (info.size + abbreviations.size <= sizeof own->contents &&
	    ((store->stand_ins && store->stand_ins->unused) || add_stand_in_block(store))) {
		struct stand_in_block *block = store->stand_ins;
		own = &block->images[--block->unused];
		uint8_t *after_info = mempcpy(own->contents, info.data, info.size);
		memcpy(after_info, abbreviations.data, abbreviations.size);
		block->sections[DEBUG_INFO] = (struct bytes){ own->contents, info.size };
		block->sections[DEBUG_ABBREV] = (struct bytes){ after_info, abbreviations.size };
		dwarf_image_init(&own->image, store->file, block->sections);
	}
	pthread_mutex_unlock(&store->lock);
	if (own)
		open_view(store, &own->image, &view);
	return view;
}

#endif
