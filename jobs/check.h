/* check: validates a whole recording, converts nothing, and lists what it finds. */
#pragma once

#include "convert/check_report.h"
#include "reader/reader.h"

/* Fails only when memory runs out: all else, even a file that can't be opened, is a finding. */
MUST_CHECK bool check_recording(struct reader_options options, struct check_report *report,
				struct error *err);
