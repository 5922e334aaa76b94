#include "writer/pack.h"

#include "base/file.h"
#include "base/libarchive.h"

#include <errno.h>
#include <stdlib.h>

static const char version[] = "1\n";

struct pack {
	struct libarchive lib;
	struct archive *archive;
	struct output *out; /* NULL once the pack is given up */
	struct error write_failure;
	uint64_t size;
	uint8_t piece[256 << 10];
};

/* Never fails: libarchive leaks its filters if it is freed after a failed write. */
static la_ssize_t write_out(struct archive *archive, void *context, const void *data, size_t size)
{
	(void)archive;
	struct pack *pack = context;
	if (pack->out && !output_write(pack->out, data, size, &pack->write_failure))
		pack->out = NULL;
	pack->size += size;
	return (la_ssize_t)size;
}

static bool check(struct pack *pack, bool succeeded, struct error *err)
{
	if (!pack->out) {
		*err = pack->write_failure;
		return false;
	}
	if (succeeded)
		return true;
	const char *cause = pack->lib.archive_error_string(pack->archive);
	return FAIL(err, STATUS_SYSTEM, "can't write the pack: %s",
		    cause ? cause : "out of memory");
}

struct pack *pack_open(struct output *out, struct error *err)
{
	struct libarchive lib;
	if (!libarchive_load(&lib, err))
		return NULL;
	struct pack *pack = calloc(1, sizeof *pack);
	if (!pack || !(pack->archive = lib.archive_write_new())) {
		free(pack);
		error_set_no_memory(err);
		return NULL;
	}
	pack->lib = lib;
	pack->out = out;

	/* GNU's format has no limit on sizes, and no padding may follow the zstd frame. */
	struct archive *archive = pack->archive;
	bool ok = lib.archive_write_set_format_gnutar(archive) == ARCHIVE_OK &&
		  lib.archive_write_add_filter_zstd(archive) == ARCHIVE_OK &&
		  lib.archive_write_set_bytes_in_last_block(archive, 1) == ARCHIVE_OK &&
		  lib.archive_write_open(archive, pack, NULL, write_out, NULL) == ARCHIVE_OK;
	struct bytes marker = { (const uint8_t *)version, strlen(version) };
	if (check(pack, ok, err) && pack_add_bytes(pack, "pconv-pack", marker, err))
		return pack;
	pack_free(pack);
	return NULL;
}

/* What libarchive writes on closing is dropped, so that a pack that failed never looks whole. */
void pack_free(struct pack *pack)
{
	if (!pack)
		return;
	pack->out = NULL;
	pack->lib.archive_write_free(pack->archive);
	free(pack);
}

/* Entries have no owner and no time, and are as private as perf makes a recording. */
static bool start_entry(struct pack *pack, const char *name, uint64_t size, struct error *err)
{
	struct archive_entry *entry = pack->lib.archive_entry_new();
	if (!entry)
		return FAIL_MEMORY(err);
	pack->lib.archive_entry_set_pathname(entry, name);
	pack->lib.archive_entry_set_filetype(entry, AE_IFREG);
	pack->lib.archive_entry_set_perm(entry, 0600);
	pack->lib.archive_entry_set_size(entry, (la_int64_t)size);
	bool ok = pack->lib.archive_write_header(pack->archive, entry) >= ARCHIVE_WARN;
	pack->lib.archive_entry_free(entry);
	return check(pack, ok, err);
}

static bool add_data(struct pack *pack, const void *data, size_t size, struct error *err)
{
	return check(pack,
		     !size || pack->lib.archive_write_data(pack->archive, data, size) ==
				      (la_ssize_t)size,
		     err);
}

bool pack_add_bytes(struct pack *pack, const char *name, struct bytes contents, struct error *err)
{
	return start_entry(pack, name, contents.size, err) &&
	       add_data(pack, contents.data, contents.size, err);
}

bool pack_add_file(struct pack *pack, const char *name, int fd, uint64_t offset, uint64_t size,
		   struct error *err)
{
	if (!start_entry(pack, name, size, err))
		return false;
	for (uint64_t done = 0; done < size; done += sizeof pack->piece) {
		size_t wanted = MIN(sizeof pack->piece, size - done);
		ssize_t got = file_read_at(fd, pack->piece, wanted, offset + done);
		if (got < 0)
			return FAIL_OS(err, errno, "can't read the file for the pack's %s", name);
		if ((size_t)got < wanted)
			return FAIL(err, STATUS_SYSTEM,
				    "the file for the pack's %s shrank while it was read", name);
		if (!add_data(pack, pack->piece, wanted, err))
			return false;
	}
	return true;
}

bool pack_finish(struct pack *pack, struct error *err)
{
	return check(pack, pack->lib.archive_write_close(pack->archive) == ARCHIVE_OK, err);
}

uint64_t pack_size(const struct pack *pack)
{
	return pack->size;
}
