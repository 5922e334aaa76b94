/* What the reader offers beside records: the entries of a pack, and the recording's own files. */
#include "base/scoped.h"
#include "tests/support/reading.h"

#include <criterion/criterion.h>
#include <errno.h>

static struct reader *open_bytes(const struct buffer *bytes, size_t size, bool spool)
{
	static char path[32];
	SCOPED(fd) int fd = -1;
	struct reader_options options = { path_of_bytes((struct bytes){ bytes->data, size }, &fd,
							path),
					  .salvage = true, .spool = spool };
	struct error err;
	struct reader *reader = reader_open(&options, &err);
	cr_assert(reader, "%s", err.message);
	return reader;
}

Test(packs, serve_entries_by_their_exact_names)
{
	SCOPED(buffer) struct buffer tar = load_source_file("fuzz/seeds/archive/pack");
	struct reader *reader = open_bytes(&tar, tar.size, false);
	const struct file_source *pack = reader_pack(reader);
	for (int again = 0; again < 2; again++) {
		SCOPED(fd) int fd = pack->open(pack->context, "files/bin/app");
		SCOPED(buffer) struct buffer contents = { 0 };
		cr_assert(file_read_rest(fd, SIZE_MAX, &contents));
		cr_expect_str_eq(buffer_text(&contents), "\177ELF");
	}
	cr_expect(pack->open(pack->context, "files/bin/../bin/app") < 0 && errno == ENOENT);
	cr_expect(pack->open(pack->context, "/bin/sh") < 0 && errno == ENOENT);
	reader_free(reader);
}

Test(packs, keep_back_an_entry_that_is_truncated)
{
	SCOPED(buffer) struct buffer tar = load_source_file("fuzz/seeds/archive/pack");
	const uint8_t *entry = memmem(tar.data, tar.size, "\177ELF", 4);
	struct reader *reader = open_bytes(&tar, (size_t)(entry - tar.data) + 2, false);
	const struct file_source *pack = reader_pack(reader);
	cr_expect(pack->open(pack->context, "files/bin/app") < 0 && errno == ENOENT);
	reader_free(reader);
}

Test(files, of_a_directory_in_a_tar)
{
	static const char *const names[] = { "data", "data.0", "data.1" };
	SCOPED(buffer) struct buffer tar = load_source_file("fuzz/seeds/archive/directory");
	struct reader *reader = open_bytes(&tar, tar.size, false);
	cr_expect_null(reader_pack(reader));
	cr_assert_eq(reader_file_count(reader), COUNT_OF(names));
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct reader_file file;
		struct error err;
		char magic[9] = "";
		cr_assert(reader_open_file(reader, i, &file, &err));
		cr_expect_str_eq(file.name, names[i]);
		cr_expect_geq(file_read_at(file.fd, magic, MIN(file.size, 8), file.offset), 0);
		cr_expect_eq(!strcmp(magic, "PERFILE2"), i == 0);
		cr_expect_eq(!file.size, i == 2);
		close(file.fd);
	}
	reader_free(reader);
}

Test(files, of_a_stream_exist_only_if_it_is_spooled)
{
	SCOPED(buffer) struct buffer gzip = load_source_file("fuzz/seeds/archive/gzip");
	SCOPED(buffer) struct buffer plain = load_source_file("fuzz/seeds/pipe/processes");
	for (size_t spool = 0; spool < 2; spool++) {
		struct reader *reader = open_bytes(&gzip, gzip.size, spool);
		cr_expect_eq(reader_file_count(reader), spool);
		uint64_t done, total;
		reader_position(reader, &done, &total);
		cr_expect_eq(total, spool ? plain.size - 16 : gzip.size);
		reader_free(reader);
	}
}
