/*
 * reader: turns a recording, in any layout and wrapping, into framed records in file order.
 * One thread at a time may use a reader.
 */
#pragma once

#include "base/file.h"
#include "base/notice.h"
#include "format/recording.h"

struct reader;

struct reader_options {
	const char *path;   /* "-" is standard input */
	const char *member; /* which recording of an archive, or NULL */
	bool salvage;	    /* give every whole record, and warn of what is dropped */
	const struct notifier *notifier;
};

/* Reads the header, attrs and features. Borrows what `options` points to. */
struct reader *reader_open(const struct reader_options *options, struct error *err);
void reader_free(struct reader *reader); /* accepts NULL */

/* Lives as long as the reader. Only reader_next() changes it: see recording_is_changed_by(). */
const struct recording *reader_recording(const struct reader *reader);

enum reader_step {
	READER_RECORD,
	READER_END, /* all is read, and it was whole or salvaged */
	READER_FAILED,
};

/*
 * `raw` is valid until the next call. A compressed wrapper comes before the records inside it.
 * The caller's record_decode() checks the body; when salvaging it is sure to succeed.
 */
enum reader_step reader_next(struct reader *reader, struct raw_record *raw, struct error *err);

/* Completes an error about a record of this reader: the file, and whether salvaging helps. */
void reader_blame(const struct reader *reader, struct error *err);

/* For progress. `total` is 0 when unknown. */
void reader_position(const struct reader *reader, uint64_t *done, uint64_t *total);

/* The other entries of a pack, or NULL if the input is not one. Safe to use from any thread. */
const struct file_source *reader_pack(const struct reader *reader);
