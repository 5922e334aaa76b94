/* short_name: shorter forms of a function's name. All of them keep the function's own name. */
#pragma once

#include "base/buffer.h"

#define ELLIPSIS "\xe2\x80\xa6"

/* Template and generic arguments become "<…>". A name whose brackets don't match stays whole. */
void name_append_short(struct buffer *out, const char *name);

/* Leaves out those arguments altogether, and lists of parameters, and the folders of paths. */
void name_append_bare(struct buffer *out, const char *name);

/*
 * The longest form that has at most `room` columns: it loses template arguments first, then
 * parameters and folders, then outer scopes, then its source file. The shortest form may be wider
 * than that.
 */
void name_append_fitted(struct buffer *out, const char *name, size_t room);
