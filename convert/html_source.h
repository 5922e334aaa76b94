/*
 * html_source: the source text of a page: the sampled lines and a few around each, and no others.
 *
 * "sources" has null or an object for each of the page's files: its "lines" by their numbers, and
 * the "problem" that it has, if any.
 */
#pragma once

#include "convert/html_sites.h"
#include "profile/source_set.h"

void html_put_sources(struct buffer *json, const struct source_set *sources,
		      const struct sites *sites);
