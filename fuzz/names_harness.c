/* A log of stored names: it reads the same at once and in pieces, and can be written again. */
#include "format/stored_names.h"
#include "fuzz/harness.h"

static bool read_log(struct stored_names *names, struct bytes log, size_t piece_size)
{
	struct error err;
	for (size_t at = 0; at < log.size; at += piece_size) {
		struct bytes piece = { log.data + at, MIN(piece_size, log.size - at) };
		if (!stored_names_add(names, piece, &err))
			return false;
	}
	return stored_names_finish(names, &err);
}

static bool is_same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static void expect_same(const struct stored_address *a, const struct stored_address *b)
{
	harness_expect(a->offset == b->offset && a->since == b->since &&
			       a->frame_count == b->frame_count &&
			       a->is_stripped == b->is_stripped &&
			       a->function_address == b->function_address,
		       "the addresses are the same");
	for (uint32_t i = 0; i < a->frame_count; i++)
		harness_expect(!strcmp(a->frames[i].function, b->frames[i].function) &&
				       is_same_text(a->frames[i].file, b->frames[i].file) &&
				       a->frames[i].line == b->frames[i].line,
			       "the frames are the same");
}

static void write_and_find(const struct stored_address *address)
{
	const struct module_key key = { .path = "app" };
	struct names_encoder encoder = { 0 };
	struct stored_names names = { 0 };
	names_encoder_add(&encoder, &key, address);
	harness_expect(read_log(&names, (struct bytes){ encoder.log.data, encoder.log.size }, 64),
		       "what is written can be read");
	uint32_t found = stored_names_find(&names, stored_names_find_module(&names, &key),
					   address->offset, address->since);
	harness_expect(found != NO_INDEX, "it is found again");
	expect_same(address, &names.entries.items[found].address);
	stored_names_free(&names);
	names_encoder_free(&encoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct stored_names whole = { 0 }, pieced = { 0 };
	struct bytes log = { data, size };
	harness_expect(read_log(&whole, log, size) == read_log(&pieced, log, 1 + size % 23) &&
			       whole.entries.count == pieced.entries.count,
		       "pieces make no difference");
	for (size_t i = 0; i < whole.entries.count; i++) {
		const struct stored_address *address = &whole.entries.items[i].address;
		expect_same(address, &pieced.entries.items[i].address);
		write_and_find(address);
		for (uint32_t module = 0; module < MIN(whole.modules.count, 4); module++) {
			uint32_t found = stored_names_find(&whole, module, address->offset, 1000);
			harness_expect(found == NO_INDEX ||
					       whole.entries.items[found].address.since <= 1000,
				       "nothing is named before its time");
		}
	}
	stored_names_free(&whole);
	stored_names_free(&pieced);
	return 0;
}
