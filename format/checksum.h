/*
 * checksum: lets a reader notice any changed byte of a recording that pconv wrote.
 *
 * After each FINISHED_ROUND comes a mark, with a hash of the bytes since the mark before. A seal
 * says that the recording has marks, and in the file layout covers all that is not data. perf drops
 * both when it rewrites a recording, which is then unverified rather than damaged.
 * docs/file-format.md has the layouts.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
	SEAL_OFFSET = 104, /* in the file layout: right after the header, in no section */
	SEAL_SIZE = 64,
	/* A mark is a record of the obsolete type EVENT_TYPE. perf 7.2 warns of a shorter one. */
	ROUND_MARK_SIZE = 80,
	ROUND_MARK_SIZE_V1 = 32,
};

/* Whether marks of some version have this size. */
static inline bool is_size_of_mark(size_t size)
{
	return size == ROUND_MARK_SIZE || size == ROUND_MARK_SIZE_V1;
}

enum checksum_state {
	CHECKSUM_ABSENT,
	CHECKSUM_SEALED,   /* every byte is being verified */
	CHECKSUM_UNSEALED, /* pconv's, but rewritten by another tool: nothing is verified */
};

/* Whether these bytes are the seal of a finished file of that size. Nothing else is verified. */
bool seal_is_of_whole_file(const uint8_t seal[static SEAL_SIZE], uint64_t file_size);

/* Verifying. Failures of a hash are STATUS_MALFORMED, named "checksum"; feeding may go on. */
struct verifier;

struct verifier *verifier_new(struct error *err);
void verifier_free(struct verifier *verifier); /* accepts NULL */

struct checked_file {
	uint64_t size;
	/* Reads exactly `size` bytes, all of which are inside the file. */
	bool (*read)(void *context, uint64_t offset, void *data, size_t size, struct error *err);
	void *context;
};

/* Call one of these first. For a file, it verifies the header, the attrs and the features. */
MUST_CHECK bool verifier_start_file(struct verifier *verifier, const struct checked_file *file,
				    struct error *err);
void verifier_start_pipe(struct verifier *verifier, struct bytes header);

/*
 * Takes each record as it is stored, so compressed wrappers and not what is inside them.
 * Fails at the end of a round whose bytes have changed; the error's offset is the round's start.
 */
MUST_CHECK bool verifier_add_record(struct verifier *verifier, struct bytes record, uint64_t offset,
				    struct error *err);

/* Takes bytes that hold no mark, in any pieces: records, or the payload after one. */
void verifier_add_payload(struct verifier *verifier, struct bytes payload);

/* After the last record. STATUS_TRUNCATED if a sealed recording lacks its end. */
MUST_CHECK bool verifier_finish(struct verifier *verifier, struct error *err);

enum checksum_state verifier_state(const struct verifier *verifier);

/* Writing. */
struct sealer;

/* The first round starts at `offset`: that of the data in a file, 0 in a pipe. */
struct sealer *sealer_new(bool pipe_layout, uint64_t offset, struct error *err);
void sealer_free(struct sealer *sealer); /* accepts NULL */

/* Takes the bytes of a round, in any pieces. */
void sealer_add(struct sealer *sealer, struct bytes bytes);

/* Forgets the round so far, and starts one at `offset`. */
void sealer_restart(struct sealer *sealer, uint64_t offset);

/* Appends the mark that ends the round, and starts the next after it. */
void sealer_end_round(struct sealer *sealer, bool is_last, struct buffer *out);

/* Appends the record that seals a pipe. It goes after the attrs and features. */
void seal_pipe(struct buffer *out);

/* Whether a record is a mark or the seal of a pipe, and so no true EVENT_TYPE. */
bool is_checksum_record(struct bytes record);

/*
 * Fills in the seal of a file. `head` is all that precedes the data, and `tail`, at `tail_offset`,
 * all that follows it. An unfinished file has a `tail_offset` of 0.
 */
void seal_file(uint8_t *head, size_t head_size, struct bytes tail, uint64_t tail_offset);
