#include "symbols/elf/image_cache.h"

#include "base/intern.h"
#include "symbols/find/finder.h"
#include "symbols/find/remote.h"

#include <stdlib.h>

struct image_cache {
	struct symbol_options options;
	struct remote remote;
	pthread_mutex_t lock;
	struct intern keys;
	ARRAY(struct image *)
	images; /* by the number of their key; NULL if one could not be made */
};

struct image_cache *image_cache_new(const struct symbol_options *options, struct error *err)
{
	struct image_cache *cache = malloc(sizeof *cache);
	if (!cache) {
		error_set_no_memory(err);
		return NULL;
	}
	*cache = (struct image_cache){
		.options = *options,
		.remote.lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	elf_version(EV_CURRENT);
	return cache;
}

void image_cache_free(struct image_cache *cache)
{
	if (!cache)
		return;
	for (size_t i = 0; i < cache->images.count; i++)
		image_free(cache->images.items[i]);
	free(cache->images.items);
	intern_free(&cache->keys);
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

/*
 * One build id may stand for files that are stripped or not, or whose symbols were renamed. They
 * are kept apart, or a recording's names would depend on which other was read first.
 */
struct image_key {
	uint64_t identity; /* a hash of the build id and the names, or else of the inode */
	uint64_t sizes[ELF_ROLES];
	uint64_t packed;
};

static struct image_key key_of(const struct elf_files *files)
{
	const struct elf_file *binary = &files->of[ELF_BINARY];
	struct image_key key = { .packed = files->packed };
	for (size_t role = 0; role < ELF_ROLES; role++)
		key.sizes[role] =
			files->of[role].elf ? (uint64_t)files->of[role].status.st_size : 0;
	if (!binary->build_id.size) {
		uint64_t inode[] = { binary->status.st_dev, binary->status.st_ino,
				     (uint64_t)binary->status.st_mtim.tv_sec,
				     (uint64_t)binary->status.st_mtim.tv_nsec };
		key.identity = hash_bytes(inode, sizeof inode, 0);
		return key;
	}
	key.identity = hash_bytes(binary->build_id.bytes, binary->build_id.size, 0);
	for (size_t role = 0; role < ELF_ROLES; role++) {
		struct bytes names =
			elf_section_bytes(elf_file_section(&files->of[role], ".strtab"));
		if (names.size)
			key.identity = hash_bytes(names.data, names.size, key.identity);
	}
	return key;
}

static struct image *share(struct image_cache *cache, const struct image_key *key,
			   struct elf_files *files, const char *path, struct error *err)
{
	uint32_t number = NO_INDEX;
	if (ARRAY_RESERVE(&cache->images, cache->images.count + 1))
		number = intern_add(&cache->keys, key, sizeof *key);
	if (number == NO_INDEX) {
		error_set_no_memory(err);
		return NULL;
	}
	if (number == cache->images.count)
		cache->images.items[cache->images.count++] = NULL;
	struct image **image = &cache->images.items[number];
	if (!*image)
		*image = image_new(files, path, &cache->options, err);
	return *image;
}

struct image *image_cache_share(struct image_cache *cache, struct elf_files *files,
				const char *path, struct error *err)
{
	struct image_key key = key_of(files);
	pthread_mutex_lock(&cache->lock);
	struct image *image = share(cache, &key, files, path, err);
	pthread_mutex_unlock(&cache->lock);
	return image;
}
