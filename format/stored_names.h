/*
 * stored_names: the names of sampled code, which pconv's recorder keeps in a recording.
 *
 * They are a log of texts, modules and addresses, in which an entry refers only to earlier ones. A
 * file holds it after the features, and a pipe in pieces among the records.
 * docs/file-format.md has the layouts.
 */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "format/record.h"

/* What a module's mappings say about it. Zero where they say nothing. */
struct module_key {
	const char *path;
	struct build_id build_id;
	uint32_t major, minor;
	uint64_t inode, generation;
};

static inline struct rec_mmap module_key_mapping(const struct module_key *key)
{
	return (struct rec_mmap){ .major = key->major,
				  .minor = key->minor,
				  .inode = key->inode,
				  .generation = key->generation,
				  .build_id = key->build_id,
				  .path = key->path };
}

/* The text may hold any bytes. */
struct source_frame {
	const char *function; /* demangled, without its parameter list */
	const char *file;     /* NULL when unknown */
	uint32_t line;	      /* 0 when unknown */
};

struct stored_address {
	uint64_t offset; /* in the module; for the kernel and JIT code, the address */
	uint64_t since;	 /* the time from which this code was there, or 0 */
	const struct source_frame *frames; /* innermost first */
	uint32_t frame_count;		   /* 0 if the module's file has no name for it */
	bool is_incomplete; /* a part of the module's debug information could not be read */

	/* Only without frames. */
	bool is_stripped;
	uint64_t function_address; /* where its function starts, or 0 */
};

struct stored_entry {
	struct stored_address address;
	uint32_t older, versions; /* with the same offset */
};

struct stored_module {
	struct map by_offset; /* to the newest entry */
	bool has_source;      /* the recorder had its debug information */
};

/* Reading. Zeroed is empty. Texts and frames never move. */
struct stored_names {
	struct buffer log;
	size_t parsed;	/* the rest of the log is the start of an entry */
	bool has_ended; /* in damage, which was reported */

	struct intern texts, module_keys;
	ARRAY(struct stored_module) modules;
	ARRAY(struct stored_entry) entries;
	struct arena arena;
};

void stored_names_free(struct stored_names *names);

/* Takes the next bytes of the log. They may end inside an entry. Errors have no offset. */
MUST_CHECK bool stored_names_add(struct stored_names *names, struct bytes piece, struct error *err);

/* Fails if the log ends inside an entry. */
MUST_CHECK bool stored_names_finish(struct stored_names *names, struct error *err);

/* Its number, or NO_INDEX. */
uint32_t stored_names_find_module(const struct stored_names *names, const struct module_key *key);

/* The index in `entries` of what was at the offset at that time, or NO_INDEX. */
uint32_t stored_names_find(const struct stored_names *names, uint32_t module, uint64_t offset,
			   uint64_t time);

/* Writing. Zeroed is empty; a lack of memory sticks in `log`. */
struct names_encoder {
	struct buffer log; /* the caller may take bytes from its start */
	struct intern texts, module_keys;
	struct buffer body;
};

void names_encoder_free(struct names_encoder *encoder);

/* It replaces an earlier address with the same module, offset and time. */
void names_encoder_add(struct names_encoder *encoder, const struct module_key *module,
		       const struct stored_address *address);

/* Adds all that another encoder has logged. */
void names_encoder_add_log(struct names_encoder *encoder, struct bytes log);

/* In the pipe layout: EVENT_TYPE records. */

bool is_names_record(struct bytes record);
MUST_CHECK bool stored_names_add_record(struct stored_names *names, struct bytes record,
					struct error *err);

/* Appends records for the bytes that lie at `position` in the log. */
void names_append_records(struct bytes piece, uint64_t position, struct buffer *out);

/* In the file layout: a header, and the log as one zstd frame. */

enum {
	NAMES_HEADER_SIZE = 24,
};

void names_append_header(uint64_t frame_size, struct buffer *out);

/* False if these bytes are no such header. A later version may have another kind of contents. */
bool names_read_header(const uint8_t header[static NAMES_HEADER_SIZE], uint64_t *frame_size,
		       bool *is_known_version);
