/* image_cache: the calls on the cache that only symbols/ needs. Any thread may make them. */
#pragma once

#include "symbols/module_set.h"

struct elf_files;
struct image;

const struct symbol_options *image_cache_options(const struct image_cache *cache);

/* The image of these files, which is an earlier one if they were seen before. May take them. */
struct image *image_cache_share(struct image_cache *cache, struct elf_files *files,
				const char *path, struct error *err);

/* Undoes one image_cache_share(). An image that is not given back lives as long as the cache. */
void image_cache_give_back(struct image_cache *cache, struct image *image); /* accepts NULL */

struct remote *image_cache_remote(struct image_cache *cache);
