/* stable_name: a function's name without what differs between builds or runs of the same source. */
#pragma once

#include "base/buffer.h"

/*
 * Leaves out the suffixes of clones, Rust's hashes, the tiers of Node.js and .NET, and the numbers
 * of Java's lambdas and of BPF programs. In Go, "main.cold" is a function of its own.
 */
void name_append_stable(struct buffer *out, const char *name, bool is_go);

/*
 * A script's function has its path in its name, and perhaps its line. This leaves only the file's
 * own name. It appends nothing, and is false, for any other function.
 */
bool name_append_placeless(struct buffer *out, const char *stable_name);
