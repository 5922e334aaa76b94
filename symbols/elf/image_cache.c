#include "symbols/elf/image_cache.h"

#include "base/map.h"
#include "symbols/backend.h"
#include "symbols/find/finder.h"
#include "symbols/find/remote.h"

#include <stdlib.h>

enum {
	MOST_CANDIDATES = 8, /* of the images with one key, so that comparing stays linear */
};

/* Ends a list of images. A map has no room for NO_INDEX. */
#define NO_IMAGE (NO_INDEX - 1)

struct cached_image {
	struct image *image; /* NULL in a free slot */
	uint32_t earlier;    /* with the same key, or the next free slot */
	size_t users;
};

struct image_cache {
	struct symbol_options options;
	struct remote remote;
	struct file_pool *pool;

	pthread_mutex_t lock; /* for the members below */
	ARRAY(struct cached_image) images;
	struct map latest_by_key;
	uint32_t free_slot;
};

struct image_cache *image_cache_new(const struct symbol_options *options, struct error *err)
{
	struct image_cache *cache = malloc(sizeof *cache);
	struct file_pool *pool = cache ? file_pool_new() : NULL;
	if (!pool) {
		free(cache);
		error_set_no_memory(err);
		return NULL;
	}
	*cache = (struct image_cache){
		.options = *options,
		.pool = pool,
		.remote.lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.free_slot = NO_IMAGE,
	};
	if (options->live)
		file_pool_copy_new_files(pool);
	elf_version(EV_CURRENT);
	return cache;
}

void image_cache_free(struct image_cache *cache)
{
	if (!cache)
		return;
	for (size_t i = 0; i < cache->images.count; i++)
		image_free(cache->images.items[i].image);
	free(cache->images.items);
	map_free(&cache->latest_by_key);
	file_pool_free(cache->pool);
	remote_free(&cache->remote);
	pthread_mutex_destroy(&cache->lock);
	free(cache);
}

const struct symbol_options *image_cache_options(const struct image_cache *cache)
{
	return &cache->options;
}

struct remote *image_cache_remote(struct image_cache *cache)
{
	return &cache->remote;
}

/* Files that may share an image have the same key. */
static uint64_t key_of(const struct elf_files *files)
{
	const struct elf_file *binary = &files->of[ELF_BINARY];
	uint64_t size = (uint64_t)binary->status.st_size;
	if (binary->build_id.size)
		return hash_bytes(binary->build_id.bytes, binary->build_id.size, size);
	uint64_t inode[] = { binary->status.st_dev, binary->status.st_ino };
	return hash_bytes(inode, sizeof inode, size);
}

/* The files of a pack are temporary copies, whose inodes say nothing. */
static bool are_same_file(const struct elf_file *a, const struct elf_file *b, bool packed)
{
	const struct stat *x = &a->status, *y = &b->status;
	return !packed && x->st_dev == y->st_dev && x->st_ino == y->st_ino &&
	       !memcmp(&x->st_mtim, &y->st_mtim, sizeof x->st_mtim) &&
	       !memcmp(&x->st_ctim, &y->st_ctim, sizeof x->st_ctim);
}

static bool have_same_names(const struct elf_file *a, const struct elf_file *b)
{
	struct bytes x = elf_section_bytes(a, elf_file_section(a, ".strtab"));
	struct bytes y = elf_section_bytes(b, elf_file_section(b, ".strtab"));
	return x.size == y.size && (!x.size || !memcmp(x.data, y.data, x.size));
}

/*
 * One build id may stand for files that are stripped or not, or whose symbols were renamed. They
 * are kept apart, or a recording's names would depend on which other was read first.
 */
static bool can_stand_for(const struct image *image, const struct elf_files *files)
{
	const struct elf_files *own = image_files(image);
	if (own->packed != files->packed || !elf_files_have_same_sizes(own, files))
		return false;
	const struct build_id *id = &files->of[ELF_BINARY].build_id;
	bool has_same_id = build_id_matches(image_build_id(image), id);
	if (!has_same_id && (id->size || image_build_id(image)->size))
		return false;
	for (size_t role = 0; role < ELF_ROLES; role++) {
		const struct elf_file *a = &own->of[role], *b = &files->of[role];
		if (elf_file_is_open(a) && !are_same_file(a, b, files->packed) &&
		    !(has_same_id && have_same_names(a, b) && elf_file_is_unchanged(a)))
			return false;
	}
	return !image_has_changed(image);
}

static uint32_t latest_with(const struct image_cache *cache, uint64_t key)
{
	return MIN(map_get(&cache->latest_by_key, key), NO_IMAGE);
}

static bool add(struct image_cache *cache, uint64_t key, struct image *image)
{
	if (cache->free_slot == NO_IMAGE) {
		if (!ARRAY_PUSH(&cache->images, (struct cached_image){ .earlier = NO_IMAGE }))
			return false;
		cache->free_slot = (uint32_t)cache->images.count - 1;
	}
	uint32_t slot = cache->free_slot, earlier = latest_with(cache, key);
	if (!map_put(&cache->latest_by_key, key, slot))
		return false;
	cache->free_slot = cache->images.items[slot].earlier;
	cache->images.items[slot] = (struct cached_image){ image, earlier, 1 };
	return true;
}

static struct image *share(struct image_cache *cache, struct elf_files *files, const char *path,
			   struct error *err)
{
	uint64_t key = key_of(files);
	uint32_t at = latest_with(cache, key);
	for (size_t i = 0; at != NO_IMAGE && i < MOST_CANDIDATES; i++) {
		struct cached_image *candidate = &cache->images.items[at];
		if (can_stand_for(candidate->image, files)) {
			candidate->users++;
			return candidate->image;
		}
		at = candidate->earlier;
	}
	struct image *image = image_new(files, cache->pool, path, &cache->options, err);
	if (!image || add(cache, key, image))
		return image;
	image_free(image);
	error_set_no_memory(err);
	return NULL;
}

struct image *image_cache_share(struct image_cache *cache, struct elf_files *files,
				const char *path, struct error *err)
{
	pthread_mutex_lock(&cache->lock);
	struct image *image = share(cache, files, path, err);
	pthread_mutex_unlock(&cache->lock);
	return image && elf_files_check(files, err) && elf_files_check(image_files(image), err)
		       ? image
		       : NULL;
}

void image_cache_give_back(struct image_cache *cache, struct image *image)
{
	if (!image)
		return;
	uint64_t key = key_of(image_files(image));
	pthread_mutex_lock(&cache->lock);
	struct cached_image *slots = cache->images.items, *later = NULL;
	uint32_t at = latest_with(cache, key);
	for (; slots[at].image != image; at = slots[at].earlier)
		later = &slots[at];
	bool is_unused = !--slots[at].users;
	if (is_unused) {
		if (later)
			later->earlier = slots[at].earlier;
		else if (slots[at].earlier == NO_IMAGE)
			map_remove(&cache->latest_by_key, key);
		else
			map_probe(&cache->latest_by_key, key)->value_plus_one =
				slots[at].earlier + 1;
		slots[at] = (struct cached_image){ .earlier = cache->free_slot };
		cache->free_slot = at;
	}
	pthread_mutex_unlock(&cache->lock);
	if (is_unused)
		image_free(image);
}
