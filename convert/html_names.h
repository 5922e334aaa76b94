/*
 * html_names: the page's names, each with the shorter forms that short_name.h gives it.
 *
 * "shorter" has a list for each of "names". It starts with the name without template arguments, or
 * 0 if that is the name. Ever shorter forms follow: a text, or a number for an ellipsis and that
 * many of the last letters of the form before.
 */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"

void html_put_names(struct buffer *json, const struct intern *names);
