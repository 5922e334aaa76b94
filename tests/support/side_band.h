/* side_band: decoded records, and modules whose files are all missing, for tests of the profile. */
#pragma once

#include "symbols/module_set.h"

struct missing_modules {
	struct symbol_options options;
	struct recording recording; /* of two events, whose samples have a period and a chain */
	struct image_cache *images;
	struct module_set *set;
};

void missing_modules_open(struct missing_modules *modules);
void missing_modules_close(struct missing_modules *modules);

struct record comm_record(int32_t pid, int32_t tid, const char *name, bool is_exec);
struct record mmap_record(int32_t pid, uint64_t start, const char *path); /* of one page */
struct record fork_record(int32_t pid, int32_t parent);
struct record exit_record(int32_t pid);
