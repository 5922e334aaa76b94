#include "format/stored_names.h"

#include "base/cursor.h"
#include "format/limits.h"

#include <stdlib.h>

/* All numbers are little-endian, whatever the recording's byte order. */
enum {
	VERSION = 1,

	ENTRY_TEXT = 1,
	ENTRY_MODULE,
	ENTRY_NAMED,
	ENTRY_UNNAMED,
	ENTRY_INCOMPLETE,
	ENTRY_HEADER_SIZE = 5, /* its type, and the size of the rest */
	FIRST_FRAME = 20,      /* in the body of an address */
	FRAME_SIZE = 12,
	UNNAMED_IS_STRIPPED = 1,

	/* Code that is replaced more often has no stored names, so that a search stays short. */
	MOST_VERSIONS = 1024,

	RECORD_MAGIC = 8,
	RECORD_VERSION = 15,
	RECORD_POSITION = 24,
	RECORD_PIECE_SIZE = 32,
	RECORD_PIECE = 40,
	SMALLEST_RECORD = 80, /* perf 7.2 warns of a smaller one */
	LARGEST_PIECE = 60000,

	HEADER_VERSION = 12,
	HEADER_FRAME_SIZE = 16,
};

static const char record_magic[RECORD_VERSION - RECORD_MAGIC + 1] = "pconv\0N";
static const char header_magic[HEADER_VERSION] = "pconv names";

/* A module's key without its path, whose number goes in the last four bytes. */
struct packed_key {
	uint8_t bytes[1 + 20 + 4 + 4 + 8 + 8 + 4];
};

static struct packed_key pack_key(const struct module_key *key, uint32_t path)
{
	struct packed_key packed = { { (uint8_t)MIN(key->build_id.size, 20) } };
	memcpy(packed.bytes + 1, key->build_id.bytes, packed.bytes[0]);
	store_uint(packed.bytes + 21, key->major, 4, false);
	store_uint(packed.bytes + 25, key->minor, 4, false);
	store_uint(packed.bytes + 29, key->inode, 8, false);
	store_uint(packed.bytes + 37, key->generation, 8, false);
	store_uint(packed.bytes + 45, path, 4, false);
	return packed;
}

/* Reading. */

void stored_names_free(struct stored_names *names)
{
	buffer_free(&names->log);
	intern_free(&names->texts);
	intern_free(&names->module_keys);
	for (size_t i = 0; i < names->modules.count; i++)
		map_free(&names->modules.items[i].by_offset);
	free(names->modules.items);
	free(names->entries.items);
	arena_free(&names->arena);
	*names = (struct stored_names){ 0 };
}

uint32_t stored_names_find_module(const struct stored_names *names, const struct module_key *key)
{
	uint32_t path = intern_find(&names->texts, key->path, strlen(key->path));
	struct packed_key packed = pack_key(key, path + 1);
	return path == NO_INDEX ? NO_INDEX
				: intern_find(&names->module_keys, &packed, sizeof packed);
}

uint32_t stored_names_find(const struct stored_names *names, uint32_t module, uint64_t offset,
			   uint64_t time)
{
	const struct stored_entry *entries = names->entries.items;
	uint32_t best = NO_INDEX, at = map_get(&names->modules.items[module].by_offset, offset);
	if (at != NO_INDEX && entries[at].versions > MOST_VERSIONS)
		return NO_INDEX;
	for (; at != NO_INDEX; at = entries[at].older)
		if (entries[at].address.since <= time &&
		    (best == NO_INDEX || entries[at].address.since > entries[best].address.since))
			best = at;
	return best;
}

/* Each of these fails only when memory runs out. The cursor tells of damage. */

static bool add_new(struct intern *intern, struct cursor *c, struct bytes entry, const char *field)
{
	size_t count = intern->entries.count;
	uint32_t number = cursor_ok(c) ? intern_add(intern, entry.data, entry.size) : 0;
	if (number < count)
		cursor_fail(c, field, "repeats an earlier one");
	return number != NO_INDEX;
}

static bool read_text(struct stored_names *names, struct cursor *c)
{
	struct bytes text = cursor_bytes(c, cursor_left(c), "text");
	if (memchr(text.data, 0, text.size))
		cursor_fail(c, "text", "holds a NUL");
	return add_new(&names->texts, c, text, "text");
}

static const char *read_text_number(const struct stored_names *names, struct cursor *c,
				    bool is_optional, const char *field)
{
	uint32_t number = cursor_u32(c, field);
	if (number && number <= names->texts.entries.count)
		return intern_text(&names->texts, number - 1);
	if (number || !is_optional)
		cursor_fail(c, field, "is no earlier text");
	return NULL;
}

static bool read_module(struct stored_names *names, struct cursor *c)
{
	struct bytes key = { c->data, sizeof(struct packed_key) };
	cursor_bytes(c, key.size - 4, "module");
	read_text_number(names, c, false, "path");
	return ARRAY_RESERVE(&names->modules, names->modules.count + 1) &&
	       add_new(&names->module_keys, c, key, "module") &&
	       (!cursor_ok(c) || ARRAY_PUSH(&names->modules, (struct stored_module){ 0 }));
}

static bool read_frames(struct stored_names *names, struct cursor *c,
			struct stored_address *address)
{
	address->frame_count = (uint32_t)MAX(cursor_left(c) / FRAME_SIZE, 1);
	struct source_frame *frames =
		arena_alloc(&names->arena, address->frame_count * sizeof *frames);
	for (uint32_t i = 0; frames && i < address->frame_count; i++) {
		frames[i].function = read_text_number(names, c, false, "function");
		frames[i].file = read_text_number(names, c, true, "file");
		frames[i].line = cursor_u32(c, "line");
	}
	return (address->frames = frames);
}

static bool put_address(struct stored_names *names, struct stored_module *module,
			struct stored_address address)
{
	struct stored_entry *entries = names->entries.items;
	module->has_source |= address.frame_count && address.frames[0].file;
	uint32_t newest = map_get(&module->by_offset, address.offset);
	uint32_t versions = newest == NO_INDEX ? 0 : entries[newest].versions;
	if (versions > MOST_VERSIONS)
		return true;
	for (uint32_t at = newest; at != NO_INDEX; at = entries[at].older) {
		if (entries[at].address.since == address.since) {
			entries[at].address = address;
			return true;
		}
	}
	return ARRAY_PUSH(&names->entries,
			  (struct stored_entry){ address, newest, versions + 1 }) &&
	       map_put(&module->by_offset, address.offset, (uint32_t)names->entries.count - 1);
}

static bool read_address(struct stored_names *names, struct cursor *c, uint8_t type)
{
	bool is_named = type != ENTRY_UNNAMED;
	uint32_t module = cursor_u32(c, "module");
	if (module >= names->modules.count)
		cursor_fail(c, "module", "is no earlier one");
	struct stored_address address = { .offset = cursor_u64(c, "offset") };
	address.since = cursor_u64(c, "since");
	address.is_incomplete = type == ENTRY_INCOMPLETE;
	if (is_named && !read_frames(names, c, &address))
		return false;
	if (!is_named) {
		address.function_address = cursor_u64(c, "function");
		address.is_stripped = cursor_u8(c, "flags") & UNNAMED_IS_STRIPPED;
	}
	return !cursor_ok(c) || put_address(names, &names->modules.items[module], address);
}

/* Entries of other types are skipped, so that a later writer can add some. */
static bool read_entry(struct stored_names *names, uint8_t type, struct cursor *c)
{
	if (type == ENTRY_TEXT)
		return read_text(names, c);
	if (type == ENTRY_MODULE)
		return read_module(names, c);
	return type < ENTRY_NAMED || type > ENTRY_INCOMPLETE || read_address(names, c, type);
}

static bool fail_damaged(struct stored_names *names, const char *field, const char *reason,
			 struct error *err)
{
	names->has_ended = true;
	return FAIL(err, STATUS_MALFORMED, "the stored names are damaged at their byte %zu: %s %s",
		    names->parsed, field, reason);
}

bool stored_names_add(struct stored_names *names, struct bytes piece, struct error *err)
{
	struct buffer *log = &names->log;
	if (names->has_ended)
		return true;
	if (piece.size > LIMIT_STORED_NAMES_BYTES - log->size) {
		names->has_ended = true;
		return FAIL(err, STATUS_UNSUPPORTED,
			    "the stored names are larger than the limit of %d MB",
			    LIMIT_STORED_NAMES_BYTES >> 20);
	}
	buffer_append(log, piece.data, piece.size);
	while (!log->failed && log->size - names->parsed >= ENTRY_HEADER_SIZE) {
		const uint8_t *entry = log->data + names->parsed;
		uint32_t size = load_u32(entry + 1, false);
		if (size > log->size - names->parsed - ENTRY_HEADER_SIZE)
			break;
		struct cursor c = cursor_over(entry + ENTRY_HEADER_SIZE, size, false);
		if (!read_entry(names, entry[0], &c))
			return FAIL_MEMORY(err);
		if (!cursor_ok(&c))
			return fail_damaged(names, c.bad_field, c.bad_reason, err);
		names->parsed += ENTRY_HEADER_SIZE + (size_t)size;
	}
	return !log->failed || FAIL_MEMORY(err);
}

bool stored_names_finish(struct stored_names *names, struct error *err)
{
	return names->has_ended || names->parsed == names->log.size ||
	       fail_damaged(names, "the last entry", "is cut short", err);
}

/* Writing. */

void names_encoder_free(struct names_encoder *encoder)
{
	buffer_free(&encoder->log);
	buffer_free(&encoder->body);
	intern_free(&encoder->texts);
	intern_free(&encoder->module_keys);
}

static void start_entry(struct buffer *log, uint8_t type, size_t size)
{
	buffer_append_uint(log, type, 1);
	buffer_append_uint(log, size, 4);
}

/* Its number, from 0. */
static uint32_t define(struct buffer *log, struct intern *known, uint8_t type, const void *data,
		       size_t size)
{
	size_t count = known->entries.count;
	uint32_t number = intern_add(known, data, size);
	log->failed |= number == NO_INDEX;
	if (number == count) {
		start_entry(log, type, size);
		buffer_append(log, data, size);
	}
	return number;
}

static uint32_t text_number(struct names_encoder *encoder, const char *text)
{
	return text ? define(&encoder->log, &encoder->texts, ENTRY_TEXT, text, strlen(text)) + 1
		    : 0;
}

void names_encoder_add(struct names_encoder *encoder, const struct module_key *module,
		       const struct stored_address *address)
{
	struct buffer *log = &encoder->log, *body = &encoder->body;
	struct packed_key key = pack_key(module, text_number(encoder, module->path));
	uint32_t number = define(log, &encoder->module_keys, ENTRY_MODULE, &key, sizeof key);
	body->size = 0;
	buffer_append_uint(body, number, 4);
	buffer_append_uint(body, address->offset, 8);
	buffer_append_uint(body, address->since, 8);
	for (uint32_t i = 0; i < address->frame_count; i++) {
		buffer_append_uint(body, text_number(encoder, address->frames[i].function), 4);
		buffer_append_uint(body, text_number(encoder, address->frames[i].file), 4);
		buffer_append_uint(body, address->frames[i].line, 4);
	}
	if (!address->frame_count) {
		buffer_append_uint(body, address->function_address, 8);
		buffer_append_uint(body, address->is_stripped ? UNNAMED_IS_STRIPPED : 0, 1);
	}
	uint8_t type = address->is_incomplete ? ENTRY_INCOMPLETE : ENTRY_NAMED;
	start_entry(log, address->frame_count ? type : ENTRY_UNNAMED, body->size);
	buffer_append(log, body->data, body->size);
	log->failed |= body->failed;
}

/* What the texts and modules of another log are numbered in this one. */
struct log_numbers {
	ARRAY(uint32_t) texts, modules;
};

static void renumber(uint8_t *field, const uint32_t *numbers, size_t count)
{
	uint32_t number = load_u32(field, false);
	if (number < count)
		store_uint(field, numbers[number], 4, false);
}

static bool add_entry(struct names_encoder *encoder, struct log_numbers *to, uint8_t type,
		      uint8_t *body, size_t size)
{
	struct buffer *log = &encoder->log;
	if (type == ENTRY_TEXT)
		return ARRAY_PUSH(&to->texts, define(log, &encoder->texts, type, body, size) + 1);
	if (type == ENTRY_MODULE) {
		renumber(body + size - 4, to->texts.items, to->texts.count);
		return ARRAY_PUSH(&to->modules,
				  define(log, &encoder->module_keys, type, body, size));
	}
	renumber(body, to->modules.items, to->modules.count);
	for (size_t at = FIRST_FRAME; type != ENTRY_UNNAMED && at < size; at += FRAME_SIZE) {
		renumber(body + at, to->texts.items, to->texts.count);
		renumber(body + at + 4, to->texts.items, to->texts.count);
	}
	start_entry(log, type, size);
	buffer_append(log, body, size);
	return true;
}

void names_encoder_add_log(struct names_encoder *encoder, struct bytes log)
{
	struct log_numbers to = { 0 };
	struct buffer *body = &encoder->body;
	bool ok = ARRAY_PUSH(&to.texts, 0); /* stands for none */
	for (size_t at = 0; ok && at < log.size; at += ENTRY_HEADER_SIZE + body->size) {
		body->size = 0;
		buffer_append(body, log.data + at + ENTRY_HEADER_SIZE,
			      load_u32(log.data + at + 1, false));
		ok = !body->failed && add_entry(encoder, &to, log.data[at], body->data, body->size);
	}
	encoder->log.failed |= !ok;
	free(to.texts.items);
	free(to.modules.items);
}

/* Around the log. */

bool is_names_record(struct bytes record)
{
	return record.size >= SMALLEST_RECORD &&
	       !memcmp(record.data + RECORD_MAGIC, record_magic, RECORD_VERSION - RECORD_MAGIC);
}

bool stored_names_add_record(struct stored_names *names, struct bytes record, struct error *err)
{
	if (record.data[RECORD_VERSION] != VERSION || names->has_ended)
		return true;
	uint64_t size = load_u64(record.data + RECORD_PIECE_SIZE, false);
	if (load_u64(record.data + RECORD_POSITION, false) != names->log.size)
		return fail_damaged(names, "the next piece", "is missing", err);
	if (size > record.size - RECORD_PIECE)
		return fail_damaged(names, "the next piece", "is larger than its record", err);
	return stored_names_add(names, (struct bytes){ record.data + RECORD_PIECE, (size_t)size },
				err);
}

void names_append_records(struct bytes piece, uint64_t position, struct buffer *out)
{
	for (size_t done = 0; done < piece.size; done += LARGEST_PIECE) {
		size_t size = MIN(piece.size - done, LARGEST_PIECE);
		size_t whole = MAX(align_up(RECORD_PIECE + size, 8), SMALLEST_RECORD);
		uint8_t start[RECORD_PIECE] = { [RECORD_VERSION] = VERSION };
		store_uint(start, RECORD_EVENT_TYPE, 4, out->big_endian);
		store_uint(start + 6, whole, 2, out->big_endian);
		memcpy(start + RECORD_MAGIC, record_magic, RECORD_VERSION - RECORD_MAGIC);
		store_uint(start + RECORD_POSITION, position + done, 8, false);
		store_uint(start + RECORD_PIECE_SIZE, size, 8, false);
		buffer_append(out, start, sizeof start);
		buffer_append(out, piece.data + done, size);
		buffer_append_zeros(out, whole - sizeof start - size);
	}
}

void names_append_header(uint64_t frame_size, struct buffer *out)
{
	uint8_t header[NAMES_HEADER_SIZE];
	memcpy(header, header_magic, sizeof header_magic);
	store_uint(header + HEADER_VERSION, VERSION, 4, false);
	store_uint(header + HEADER_FRAME_SIZE, frame_size, 8, false);
	buffer_append(out, header, sizeof header);
}

bool names_read_header(const uint8_t header[static NAMES_HEADER_SIZE], uint64_t *frame_size,
		       bool *is_known_version)
{
	*frame_size = load_u64(header + HEADER_FRAME_SIZE, false);
	*is_known_version = load_u32(header + HEADER_VERSION, false) == VERSION;
	return !memcmp(header, header_magic, sizeof header_magic);
}
