#include "symbols/elf/image_cache.h"

#include "base/intern.h"
#include "symbols/find/finder.h"
#include "symbols/find/remote.h"

#include <stdlib.h>

struct symbolizer {
	struct symbol_options options;
	struct remote remote;
	pthread_mutex_t lock;
	struct intern keys;
	ARRAY(struct image *)
	images; /* by the number of their key; NULL if one could not be made */
};

struct symbolizer *symbolizer_new(const struct symbol_options *options, struct error *err)
{
	struct symbolizer *symbolizer = malloc(sizeof *symbolizer);
	if (!symbolizer) {
		error_set_no_memory(err);
		return NULL;
	}
	*symbolizer = (struct symbolizer){
		.options = *options,
		.remote.lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	elf_version(EV_CURRENT);
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	for (size_t i = 0; i < symbolizer->images.count; i++)
		image_free(symbolizer->images.items[i]);
	free(symbolizer->images.items);
	intern_free(&symbolizer->keys);
	remote_free(&symbolizer->remote);
	pthread_mutex_destroy(&symbolizer->lock);
	free(symbolizer);
}

const struct symbol_options *symbolizer_options(const struct symbolizer *symbolizer)
{
	return &symbolizer->options;
}

struct remote *symbolizer_remote(struct symbolizer *symbolizer)
{
	return &symbolizer->remote;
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

static struct image *share(struct symbolizer *symbolizer, const struct image_key *key,
			   struct elf_files *files, const char *path, struct error *err)
{
	uint32_t number = NO_INDEX;
	if (ARRAY_RESERVE(&symbolizer->images, symbolizer->images.count + 1))
		number = intern_add(&symbolizer->keys, key, sizeof *key);
	if (number == NO_INDEX) {
		error_set_no_memory(err);
		return NULL;
	}
	if (number == symbolizer->images.count)
		symbolizer->images.items[symbolizer->images.count++] = NULL;
	struct image **image = &symbolizer->images.items[number];
	if (!*image)
		*image = image_new(files, path, &symbolizer->options, err);
	return *image;
}

struct image *symbolizer_share(struct symbolizer *symbolizer, struct elf_files *files,
			       const char *path, struct error *err)
{
	struct image_key key = key_of(files);
	pthread_mutex_lock(&symbolizer->lock);
	struct image *image = share(symbolizer, &key, files, path, err);
	pthread_mutex_unlock(&symbolizer->lock);
	return image;
}
