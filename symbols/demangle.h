/* demangle: C++ and Rust names as people write them, without the final parameter list. */
#pragma once

#include "base/arena.h"

/* `name` itself if it is not mangled or is malformed; else a copy in `arena`. NULL without memory.
 */
const char *demangle(const char *name, struct arena *arena);

/* Whether `name` starts as mangled names do. */
bool is_mangled(const char *name);
