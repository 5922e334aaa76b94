/* symbolizer: what recordings share, as the rest of symbols/ sees it. Any thread may call these. */
#pragma once

#include "symbols/module_set.h"

struct elf_files;
struct image;

const struct symbol_options *symbolizer_options(const struct symbolizer *symbolizer);

/* The image of these files, which is an earlier one if they were seen before. Empties `files`. */
struct image *symbolizer_share(struct symbolizer *symbolizer, struct elf_files *files,
			       struct error *err);

/* The debuginfod client, or NULL if it was not asked for. */
struct remote *symbolizer_remote(struct symbolizer *symbolizer);
