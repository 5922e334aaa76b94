/* check: validates a whole recording, converts nothing, and lists what it finds. */
#pragma once

#include "reader/reader.h"

struct finding {
	enum status status; /* STATUS_OK for a harmless quirk */
	uint64_t offset;    /* or NO_OFFSET */
	const char *file, *message;
};

enum {
	CHECK_MOST_FINDINGS = 1000, /* further ones are only counted */
};

/* Zeroed is empty. */
struct check_report {
	struct error first_error; /* its status is the verdict: the one that converting gives */
	uint64_t error_count, note_count;
	ARRAY(struct finding) findings;
	uint64_t record_count, sample_count;
	enum checksum_state checksums;
	bool is_out_of_memory;
	struct arena text;
};

void check_report_free(struct check_report *report);

/* Fails only when memory runs out: all else, even a file that can't be opened, is a finding. */
MUST_CHECK bool check_recording(struct reader_options options, struct check_report *report,
				struct error *err);

/* A line for each finding, and one for the verdict. */
void check_report_text(const struct check_report *report, const char *path, struct buffer *out);

/* One object on one line. */
void check_report_json(const struct check_report *report, const char *path, struct buffer *out);
