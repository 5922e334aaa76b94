/* code_files: the files that hold the code of a summary's modules, kept past their recordings. */
#pragma once

#include "profile/profile.h"
#include "symbols/code_file.h"
#include "symbols/module_set.h"

/* Zeroed is empty. */
struct code_files {
	struct image_cache *images; /* which the recordings must be opened with */
	struct intern keys;
	ARRAY(struct code_file);
};

/* Also for SCOPED(code_files). */
void drop_code_files(struct code_files *files);

/* Adds those of a recording whose modules are still there. `files` may be NULL. */
MUST_CHECK bool code_files_add(struct code_files *files, const struct profile *profile,
			       struct error *err);

/* NULL when memory runs out. */
const struct code_file *code_files_find(const struct code_files *files,
					const struct summary_module *module);
