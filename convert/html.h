/* html: writes a summary, or two to compare, as a page that needs nothing but a browser. */
#pragma once

#include "base/notice_log.h"
#include "base/output.h"
#include "convert/html_source.h"
#include "convert/label.h"
#include "profile/filter.h"
#include "profile/shaper.h"
#include "profile/summary.h"

struct html_recordings {
	const struct summary *summary;
	const char *const *paths; /* only the last part of each is shown */
	size_t path_count;
};

struct html_page {
	const char *title;		   /* NULL for the files' names */
	struct html_recordings main, base; /* the base's summary is NULL unless comparing */
	bool normalize;
	const struct sample_filter *filter; /* what the summaries went through, as is the next */
	const struct shape_options *shape;
	const struct source_set *sources; /* NULL for a page without source text */
	const struct label *labels;
	size_t label_count;
	const struct notice *notices;
	size_t notice_count;
};

MUST_CHECK bool html_write(const struct html_page *page, struct output *out, struct error *err);
