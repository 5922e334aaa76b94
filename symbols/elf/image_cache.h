/* symbolizer: what recordings share, as the rest of symbols/ sees it. Any thread may call these. */
#pragma once

#include "symbols/module_set.h"

struct elf_files;
struct image;

const struct symbol_options *symbolizer_options(const struct symbolizer *symbolizer);

/* The image of these files, which is an earlier one if they were seen before. May take them. */
struct image *symbolizer_share(struct symbolizer *symbolizer, struct elf_files *files,
			       const char *path, struct error *err);

struct remote *symbolizer_remote(struct symbolizer *symbolizer);
