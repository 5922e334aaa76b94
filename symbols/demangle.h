/*
 * demangle: C++, Rust, OCaml and Java names as people write them. As in perf, only Java's keep
 * their final parameter list.
 */
#pragma once

#include "base/arena.h"

/* The result is in `arena`, or is `name` if that can't be demangled. NULL when memory runs out. */
const char *demangle(const char *name, struct arena *arena);

/* Whether `name` starts as mangled names do. */
bool is_mangled(const char *name);
