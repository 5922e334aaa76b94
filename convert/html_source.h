/*
 * html_source: the source text of a page: the sampled lines and a few around each, and no others.
 *
 * "sources" has null or an object for each of the page's files: its "lines" by their numbers, and
 * the "problem" that it has, if any.
 */
#pragma once

#include "base/intern.h"
#include "symbols/find/source_file.h"

struct html_source {
	struct source_file file;
	struct build_time built;
	ARRAY(uint32_t) sampled; /* lines, in any order and not only once */
};

/* Zeroed is empty. */
struct html_sources {
	struct intern paths; /* as the summary has them */
	ARRAY(struct html_source);
};

/* Also for SCOPED(html_sources). */
void drop_html_sources(struct html_sources *sources);

void html_put_sources(struct buffer *json, const struct html_sources *sources,
		      const struct intern *files);
