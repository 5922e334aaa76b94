/*
 * run_names: rewrites the names in runs' summaries, so that the same code has one name in all.
 *
 * Functions get their stable names. Code without a name keeps its address only where that means the
 * same in every run, and is otherwise joined by module.
 */
#pragma once

#include "profile/runs.h"

/*
 * `mixed_module` gets the name of a module that the new side has both in the base's build and in
 * another, or NULL. It borrows from the runs.
 */
MUST_CHECK bool runs_match_names(struct runs *runs, const char **mixed_module, struct error *err);
