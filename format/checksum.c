#include "format/checksum.h"

#include "format/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

/* On x86 the library can choose the widest vector instructions when the program runs. */
#if HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

/* All numbers in seals and marks are little-endian, whatever the recording's byte order. */
enum {
	VERSION = 2, /* differs from 1 only in the size of marks and of a pipe's seal */
	MAGIC_SIZE = 8,

	SEAL_VERSION = 8,
	SEAL_HEAD_SIZE = 16,
	SEAL_HEAD_HASH = 24,
	SEAL_TAIL_OFFSET = 32,
	SEAL_TAIL_SIZE = 40,
	SEAL_TAIL_HASH = 48,
	SEAL_OWN_HASH = 56,
	SEAL_END = SEAL_OFFSET + SEAL_SIZE,

	MARK_MAGIC = 8,
	MARK_MAGIC_SIZE = 6,
	MARK_VERSION = 14,
	MARK_FLAGS = 15,
	MARK_OWN_OFFSET_FROM_END = 16,
	MARK_HASH_FROM_END = 8,
	MARK_IN_PIPE = 1,
	MARK_IS_LAST = 2,

	PIPE_SEAL_TEXT_SIZE = 24,
};

static const char seal_magic[MAGIC_SIZE + 1] = "pconv\0\xf5S";
static const char mark_magic[MARK_MAGIC_SIZE] = "pconv";
/* By version, the start of an EVENT_TYPE's body: a config that no event has, and a name. */
static const char pipe_seal_texts[VERSION][PIPE_SEAL_TEXT_SIZE] = {
	"\xff\xff\xff\xff\xff\xff\xff\xffpconv seal 1",
	"\xff\xff\xff\xff\xff\xff\xff\xffpconv seal 2",
};

static uint64_t load(const uint8_t *at)
{
	return load_u64(at, false);
}

static void store(uint8_t *at, uint64_t value)
{
	store_uint(at, value, 8, false);
}

static uint64_t own_hash(const uint8_t *seal)
{
	return XXH3_64bits(seal + MAGIC_SIZE, SEAL_OWN_HASH - MAGIC_SIZE);
}

bool seal_is_of_whole_file(const uint8_t seal[static SEAL_SIZE], uint64_t file_size)
{
	uint64_t tail_offset = load(seal + SEAL_TAIL_OFFSET);
	return !memcmp(seal, seal_magic, MAGIC_SIZE) &&
	       load(seal + SEAL_OWN_HASH) == own_hash(seal) && tail_offset &&
	       add_saturating(tail_offset, load(seal + SEAL_TAIL_SIZE)) == file_size;
}

/* The head's hash is of the header, continued with what lies between the seal and the data. */
static uint64_t header_seed(const uint8_t *header)
{
	return XXH3_64bits(header, SEAL_OFFSET);
}

void seal_file(uint8_t *head, size_t head_size, struct bytes tail, uint64_t tail_offset)
{
	uint8_t *seal = head + SEAL_OFFSET;
	memcpy(seal, seal_magic, MAGIC_SIZE);
	store(seal + SEAL_VERSION, VERSION);
	store(seal + SEAL_HEAD_SIZE, head_size);
	store(seal + SEAL_HEAD_HASH,
	      XXH3_64bits_withSeed(head + SEAL_END, head_size - SEAL_END, header_seed(head)));
	store(seal + SEAL_TAIL_OFFSET, tail_offset);
	store(seal + SEAL_TAIL_SIZE, tail.size);
	store(seal + SEAL_TAIL_HASH, XXH3_64bits(tail.data, tail.size));
	store(seal + SEAL_OWN_HASH, own_hash(seal));
}

static void append_header(struct buffer *out, uint32_t type, uint16_t size)
{
	buffer_append_uint(out, type, 4);
	buffer_append_uint(out, 0, 2);
	buffer_append_uint(out, size, 2);
}

void seal_pipe(struct buffer *out)
{
	append_header(out, RECORD_EVENT_TYPE, ROUND_MARK_SIZE);
	buffer_append(out, pipe_seal_texts[VERSION - 1], PIPE_SEAL_TEXT_SIZE);
	buffer_append_zeros(out, ROUND_MARK_SIZE - RECORD_HEADER_SIZE - PIPE_SEAL_TEXT_SIZE);
}

/* That of a mark or a pipe's seal, which goes with its size; 0 if none has this size. */
static unsigned version_of(struct bytes record)
{
	return record.size == ROUND_MARK_SIZE ? VERSION : record.size == ROUND_MARK_SIZE_V1;
}

static bool is_mark(struct bytes record)
{
	return version_of(record) && record.data[MARK_VERSION] == version_of(record) &&
	       !memcmp(record.data + MARK_MAGIC, mark_magic, MARK_MAGIC_SIZE);
}

static uint64_t stated_offset(struct bytes mark)
{
	return load(mark.data + mark.size - MARK_OWN_OFFSET_FROM_END);
}

static bool holds_pipe_seal(struct bytes record)
{
	for (size_t i = 0; i < VERSION; i++)
		if (memmem(record.data, record.size, pipe_seal_texts[i], PIPE_SEAL_TEXT_SIZE))
			return true;
	return false;
}

bool is_checksum_record(struct bytes record)
{
	return is_mark(record) ||
	       (version_of(record) &&
		!memcmp(record.data + RECORD_HEADER_SIZE, pipe_seal_texts[version_of(record) - 1],
			PIPE_SEAL_TEXT_SIZE));
}

struct sealer {
	XXH3_state_t *hash;
	bool pipe_layout;
	uint64_t offset;
};

struct sealer *sealer_new(bool pipe_layout, uint64_t offset, struct error *err)
{
	struct sealer *sealer = calloc(1, sizeof *sealer);
	if (!sealer || !(sealer->hash = XXH3_createState())) {
		free(sealer);
		error_set_no_memory(err);
		return NULL;
	}
	sealer->pipe_layout = pipe_layout;
	sealer_restart(sealer, offset);
	return sealer;
}

void sealer_free(struct sealer *sealer)
{
	if (sealer)
		XXH3_freeState(sealer->hash);
	free(sealer);
}

void sealer_add(struct sealer *sealer, struct bytes bytes)
{
	XXH3_64bits_update(sealer->hash, bytes.data, bytes.size);
	sealer->offset += bytes.size;
}

void sealer_restart(struct sealer *sealer, uint64_t offset)
{
	XXH3_64bits_reset(sealer->hash);
	sealer->offset = offset;
}

void sealer_end_round(struct sealer *sealer, bool is_last, struct buffer *out)
{
	size_t start = out->size;
	append_header(out, RECORD_EVENT_TYPE, ROUND_MARK_SIZE);
	buffer_append_zeros(out, ROUND_MARK_SIZE - RECORD_HEADER_SIZE);
	if (out->failed)
		return;

	uint8_t *mark = out->data + start;
	memcpy(mark + MARK_MAGIC, mark_magic, MARK_MAGIC_SIZE);
	mark[MARK_FLAGS] = (sealer->pipe_layout ? MARK_IN_PIPE : 0) | (is_last ? MARK_IS_LAST : 0);
	mark[MARK_VERSION] = VERSION;
	store(mark + ROUND_MARK_SIZE - MARK_OWN_OFFSET_FROM_END, sealer->offset);
	size_t hashed = ROUND_MARK_SIZE - MARK_HASH_FROM_END;
	XXH3_64bits_update(sealer->hash, mark, hashed);
	store(mark + hashed, XXH3_64bits_digest(sealer->hash));
	sealer_restart(sealer, sealer->offset + ROUND_MARK_SIZE);
}

struct verifier {
	XXH3_state_t *hash;
	enum checksum_state state;
	bool pipe_layout, big_endian;
	bool in_preamble;   /* among a pipe's first records, where a seal may yet come */
	bool lacks_tail;    /* the file is shorter than its seal says */
	bool is_unfinished; /* the seal says that the writer did not finish */
	bool saw_last;
	uint64_t round_start, end;
	uint64_t displacement; /* the last mark's offset, minus the one that it states */
};

struct verifier *verifier_new(struct error *err)
{
	struct verifier *verifier = calloc(1, sizeof *verifier);
	if (!verifier || !(verifier->hash = XXH3_createState())) {
		free(verifier);
		error_set_no_memory(err);
		return NULL;
	}
	XXH3_64bits_reset(verifier->hash);
	return verifier;
}

void verifier_free(struct verifier *verifier)
{
	if (verifier)
		XXH3_freeState(verifier->hash);
	free(verifier);
}

enum checksum_state verifier_state(const struct verifier *verifier)
{
	return verifier->state;
}

static bool fail_changed(struct error *err, const char *part, uint64_t start, uint64_t end)
{
	error_set(err, STATUS_MALFORMED, start,
		  "checksum mismatch: %s changed after recording, between here and byte %" PRIu64,
		  part, end);
	error_hint(err, "copy the recording again from where it was made");
	err->name = "checksum";
	return false;
}

static bool verify_range(struct verifier *verifier, const struct checked_file *file,
			 const char *part, uint64_t start, uint64_t end, uint64_t seed,
			 uint64_t expected, struct error *err)
{
	uint8_t piece[16384];
	XXH3_64bits_reset_withSeed(verifier->hash, seed);
	bool ok = true;
	for (uint64_t at = start; ok && at < end; at += sizeof piece) {
		size_t size = MIN(sizeof piece, end - at);
		ok = file->read(file->context, at, piece, size, err);
		XXH3_64bits_update(verifier->hash, piece, ok ? size : 0);
	}
	uint64_t found = XXH3_64bits_digest(verifier->hash);
	XXH3_64bits_reset(verifier->hash);
	return ok && (found == expected || fail_changed(err, part, seed ? 0 : start, end));
}

bool verifier_start_file(struct verifier *verifier, const struct checked_file *file,
			 struct error *err)
{
	uint8_t start[SEAL_END];
	if (file->size < sizeof start)
		return true;
	if (!file->read(file->context, 0, start, sizeof start, err))
		return false;

	/* A seal has a magic and a hash of itself. If only one is right, the seal is damaged. */
	const uint8_t *seal = start + SEAL_OFFSET;
	bool has_magic = !memcmp(seal, seal_magic, MAGIC_SIZE);
	bool is_intact = load(seal + SEAL_OWN_HASH) == own_hash(seal);
	if (has_magic != is_intact)
		return fail_changed(err, "the seal", SEAL_OFFSET, SEAL_END);
	if (!has_magic || load(seal + SEAL_VERSION) > VERSION)
		return true;

	uint64_t head_size = load(seal + SEAL_HEAD_SIZE);
	uint64_t tail_offset = load(seal + SEAL_TAIL_OFFSET);
	uint64_t tail_end = add_saturating(tail_offset, load(seal + SEAL_TAIL_SIZE));
	verifier->state = CHECKSUM_SEALED;
	verifier->round_start = verifier->end = head_size;
	verifier->is_unfinished = !tail_offset;
	verifier->lacks_tail = MAX(head_size, tail_end) > file->size;
	if (head_size <= file->size &&
	    !verify_range(verifier, file, "the header or an attr", SEAL_END, head_size,
			  header_seed(start), load(seal + SEAL_HEAD_HASH), err))
		return false;
	return verifier->lacks_tail || verify_range(verifier, file, "a feature", tail_offset,
						    tail_end, 0, load(seal + SEAL_TAIL_HASH), err);
}

void verifier_start_pipe(struct verifier *verifier, struct bytes header)
{
	verifier->pipe_layout = verifier->in_preamble = true;
	verifier->big_endian = header.size && header.data[0] != 'P';
	verifier_add_payload(verifier, header);
}

void verifier_add_payload(struct verifier *verifier, struct bytes payload)
{
	if (verifier->state == CHECKSUM_SEALED || verifier->in_preamble)
		XXH3_64bits_update(verifier->hash, payload.data, payload.size);
	verifier->end += payload.size;
}

/*
 * A pipe is sealed if the seal is among its first records, even inside one whose size is damaged.
 * It is also sealed if its first mark is at the offset that the mark states. When perf rewrites a
 * pipe it drops the seal, which moves the marks.
 */
static void look_for_seal(struct verifier *verifier, struct bytes record, uint64_t offset)
{
	if (is_mark(record)) {
		bool in_place = verifier->pipe_layout && record.data[MARK_FLAGS] & MARK_IN_PIPE &&
				stated_offset(record) == offset;
		verifier->state = in_place ? CHECKSUM_SEALED : CHECKSUM_UNSEALED;
		verifier->in_preamble = false;
	} else if (verifier->in_preamble) {
		if (holds_pipe_seal(record))
			verifier->state = CHECKSUM_SEALED;
		verifier->in_preamble =
			verifier->state == CHECKSUM_ABSENT &&
			load_u32(record.data, verifier->big_endian) >= RECORD_FIRST_TOOL_TYPE;
	}
}

static bool end_round(struct verifier *verifier, struct bytes mark, uint64_t offset,
		      struct error *err)
{
	size_t hashed = mark.size - MARK_HASH_FROM_END;
	XXH3_64bits_update(verifier->hash, mark.data, hashed);
	bool matches = XXH3_64bits_digest(verifier->hash) == load(mark.data + hashed);
	XXH3_64bits_reset(verifier->hash);

	/* A whole round that is missing or repeated moves all later ones: say so once. */
	uint64_t displacement = offset - stated_offset(mark);
	bool in_place = displacement == verifier->displacement || !displacement;
	verifier->displacement = displacement;

	uint64_t start = verifier->round_start;
	verifier->round_start = verifier->end = offset + mark.size;
	verifier->saw_last = mark.data[MARK_FLAGS] & MARK_IS_LAST;
	return (matches && in_place) || fail_changed(err, "a record", start, verifier->end);
}

bool verifier_add_record(struct verifier *verifier, struct bytes record, uint64_t offset,
			 struct error *err)
{
	if (verifier->state == CHECKSUM_ABSENT)
		look_for_seal(verifier, record, offset);
	if (verifier->state == CHECKSUM_SEALED && is_mark(record))
		return end_round(verifier, record, offset, err);
	verifier->end = offset;
	verifier_add_payload(verifier, record);
	return true;
}

bool verifier_finish(struct verifier *verifier, struct error *err)
{
	if (verifier->state != CHECKSUM_SEALED)
		return true;
	bool at_mark = verifier->round_start == verifier->end;
	if (verifier->lacks_tail || verifier->is_unfinished ||
	    (verifier->pipe_layout && !verifier->saw_last))
		return FAIL_AT(err, STATUS_TRUNCATED, verifier->end,
			       "the recording lacks its closing checksum: it was cut short, or its "
			       "recorder did not finish");
	return (at_mark && verifier->saw_last) ||
	       fail_changed(err, "a record", verifier->round_start, verifier->end);
}
