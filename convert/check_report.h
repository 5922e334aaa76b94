/* check_report: what a check of one recording found, for people and for programs. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/notice.h"
#include "format/checksum.h"

/* Zeroed is empty. */
struct check_report {
	struct error first_error; /* its status is the verdict: the one that converting gives */
	uint64_t error_count, note_count;
	ARRAY(struct notice) findings; /* the first of them; those with a status are errors */
	uint64_t record_count, sample_count;
	enum checksum_state checksums;
	struct arena text;
};

void check_report_free(struct check_report *report);

/* A line for each finding, and one for the verdict. */
void check_report_text(const struct check_report *report, const char *path, struct buffer *out);

/* One object on one line. */
void check_report_json(const struct check_report *report, const char *path, struct buffer *out);
