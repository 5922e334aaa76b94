/* The languages that demangle.c has no library for. */
#pragma once

#include "base/buffer.h"

bool looks_like_java(const char *name);
bool looks_like_ocaml(const char *name);

/* Each takes a name that looks like its own, and appends to `text`. False if it is not valid. */
bool demangle_java(const char *name, struct buffer *text);
bool demangle_ocaml(const char *name, struct buffer *text);
