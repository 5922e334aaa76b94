/* annotation_view: what `annotate` shows, as text or as JSON, and what it warns of. */
#pragma once

#include "convert/text_table.h"
#include "profile/source_set.h"

struct annotation_view {
	const struct annotation *annotation;
	const struct ranking *functions;
	const struct listing *listing; /* NULL unless instructions are asked for */
	struct source_set *sources;    /* both forms mark the files that they show */
	const struct code_files *files;
};

struct annotation_layout {
	struct text_style style;
	bool has_context; /* else it follows from what is shown */
	uint32_t context; /* lines or instructions on each side of a hot one */
	bool shows_all;
};

void annotation_write_text(const struct annotation_view *view, struct annotation_layout layout,
			   struct buffer *out);
void annotation_write_json(const struct annotation_view *view, struct buffer *out);

/* For a recording without samples. */
void annotation_write_empty(const char *function, bool as_json, struct buffer *out);

/* After the text or JSON: tells of lines that are not known, and of source that is missing or
 * newer. */
MUST_CHECK bool annotation_diagnose(const struct annotation_view *view,
				    const struct notifier *notifier, struct error *err);
