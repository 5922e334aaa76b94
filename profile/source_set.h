/* source_set: the source files of an annotation or a summary, each read once and checked against
 * its build. */
#pragma once

#include "profile/listing.h"
#include "symbols/find/source_file.h"

struct annotated_source {
	const char *name;	 /* as the debug information has it */
	struct build_time built; /* of the oldest module that has code from it */
	uint32_t last_line;
	bool is_shown; /* for whoever shows it to set, so that only those are warned of */
	struct source_file file;
};

/* Zeroed is empty. */
struct source_set {
	ARRAY(struct annotated_source); /* the most important first */
	struct intern names;
};

/* Also for SCOPED(source_set). */
void drop_source_set(struct source_set *sources);

/*
 * `listing` may be empty. `recorded_ns` is as in source_build_time(). It stops once it holds
 * 256 MB. Drop `sources` also after a failure.
 */
MUST_CHECK bool source_set_read(struct source_set *sources, const struct annotation *annotation,
				const struct listing *listing, const struct source_search *search,
				uint64_t recorded_ns, struct error *err);

/* The same for every frame of a summary. */
MUST_CHECK bool source_set_read_all(struct source_set *sources, const struct summary *summary,
				    const struct source_search *search, uint64_t recorded_ns,
				    struct error *err);

/* NULL for a NULL name, and for a file that was not sought. */
struct annotated_source *source_set_find(const struct source_set *sources, const char *name);

/* A line's text, or NULL. A file that is known to be another has none. Accepts NULL. */
const char *annotated_source_line(const struct annotated_source *source, uint32_t line);
