/*
 * reader: turns a recording, in any layout and wrapping, into whole records in file order.
 * The one exception is a description that follows the samples: see reader/tail.h.
 * One thread at a time may use a reader.
 */
#pragma once

#include "base/block.h"
#include "base/file.h"
#include "base/notice.h"
#include "format/checksum.h"
#include "format/recording.h"

struct reader;

struct reader_options {
	const char *path;   /* "-" is standard input */
	const int *copy;    /* a descriptor to read in place of `path`, at offset 0; or NULL */
	const char *member; /* which recording of an archive, or NULL */
	bool salvage;	    /* give every whole record, and warn of what is dropped */
	bool spool;	    /* copy even a stream to a temporary file, for reader_open_file() */
	bool tail_first;    /* give a file's tail before its samples, as a pipe's always is */
	bool skips_packed_files; /* unpack no more of a pack than its recording */
	const struct notifier *notifier;
	/* With `salvage`, is told of each fault and harmless quirk, instead of one warning. */
	const struct notifier *findings;
};

/* Reads the header, attrs and features. Borrows what `options` points to. */
struct reader *reader_open(const struct reader_options *options, struct error *err);
void reader_free(struct reader *reader); /* accepts NULL */

/* Lives as long as the reader. Only reader_next() changes it: see recording_is_changed_by(). */
const struct recording *reader_recording(const struct reader *reader);

/* reader_next() calls `hook` before each such change, so that another thread can stand aside. */
void reader_before_change(struct reader *reader, void (*hook)(void *context), void *context);

enum reader_step {
	READER_RECORD,
	READER_END, /* all is read, and it was whole or salvaged */
	READER_FAILED,
};

/*
 * `raw` is valid until the next call. A compressed wrapper comes before the records inside it.
 * The caller's record_decode() checks the body; when salvaging it is sure to succeed.
 * `raw` takes in the payload of AUXTRACE and TRACING_DATA, but not an AUX trace that is larger
 * than LIMIT_RECORD_BYTES.
 */
enum reader_step reader_next(struct reader *reader, struct raw_record *raw, struct error *err);

/* The block being read, or NULL. Borrow it for a record only if block_holds() that record. */
struct block *reader_block(const struct reader *reader);

/* For a check: steps over some of the next samples, if they are flawless, and counts them. */
uint64_t reader_skim(struct reader *reader);

/* Whether salvaging has got past a fault so far. */
bool reader_has_salvaged(const struct reader *reader);

/* Only when salvaging: the record that reader_next() has just given, decoded. */
const struct record *reader_decoded(const struct reader *reader);

/* Final once all is read. */
enum checksum_state reader_checksums(const struct reader *reader);

/* The name of the file being read, until the next reader_next(). A directory has several. */
const char *reader_current_file(const struct reader *reader);

/* Completes an error about a record of this reader: the file, and whether salvaging helps. */
void reader_blame(const struct reader *reader, struct error *err);

/* For progress. `total` is 0 when unknown. */
void reader_position(const struct reader *reader, uint64_t *done, uint64_t *total);

/* The other entries of a pack, or NULL if the input is not one. Safe to use from any thread. */
const struct file_source *reader_pack(const struct reader *reader);

/* One file of the recording, out of its wrappers: `size` bytes of `fd`, from `offset` on. */
struct reader_file {
	char name[24]; /* "data" for the first, and "data.N" for the others of a directory */
	int fd;	       /* the caller's to close; its position is shared, so use pread */
	uint64_t offset, size;
};

/* 0 for a stream that was not spooled. */
size_t reader_file_count(const struct reader *reader);

MUST_CHECK bool reader_open_file(const struct reader *reader, size_t index,
				 struct reader_file *file, struct error *err);
