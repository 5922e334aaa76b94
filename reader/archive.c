#include "reader/archive.h"

#include "base/libarchive.h"
#include "base/scoped.h"
#include "reader/extent.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

enum {
	ZIP_END_SIZE = 22,
	ZIP_FLAGS_AT = 6, /* in the header of an entry */
	ZIP_METHOD_AT = 8,
	ZIP_STORED_SIZE_AT = 18,
	ZIP_NAME_SIZE_AT = 26,
	ZIP_EXTRA_SIZE_AT = 28,
	ZIP_HEADER_SIZE = 30,
	ZIP_SIZE_FOLLOWS = 8, /* a flag */
	ZIP_DEFLATED = 8,
	ZIP_FARTHEST_LOOK = 1 << 20,
	BZIP2_FILTERS = 2, /* libarchive counts its source as one */
};

struct archive_producer {
	struct producer producer;
	enum content content;
	struct libarchive lib;
	struct archive *archive;
	struct window *from;
	struct budget *budget;
	locale_t utf8;	     /* or 0 */
	bool ran_dry;	     /* libarchive asked for more than there is */
	uint32_t last_four;  /* bytes of a zip */
	uint64_t zip_end_at; /* where the central directory ends, or 0 */
	struct archive_entry *entry;

	/* For a zip that is read through its central directory. `from` is then `in_copy`. */
	struct spool spool;
	struct extent copy;
	struct extent_producer copy_input;
	struct window in_copy;
	struct window *origin; /* what `from` was at first */
};

/*
 * Read front to back, a zip that lacks its central directory looks whole. So watch for the
 * signature that ends the directory.
 */
static void watch_for_zip_end(struct archive_producer *self, struct bytes bytes, uint64_t offset)
{
	static const uint32_t signature = 0x504b0506;
	uint32_t last_four = self->last_four;
	for (size_t i = 0; i < bytes.size; i++) {
		last_four = last_four << 8 | bytes.data[i];
		if (UNLIKELY(last_four == signature))
			self->zip_end_at = offset + i - 3 + ZIP_END_SIZE;
	}
	self->last_four = last_four;
}

static la_ssize_t feed(struct archive *archive, void *context, const void **data)
{
	(void)archive;
	struct archive_producer *self = context;
	self->ran_dry = !window_fill(self->from, 1);
	struct bytes bytes = window_bytes(self->from);
	if (self->content == CONTENT_ZIP)
		watch_for_zip_end(self, bytes, window_offset(self->from));
	self->from->start += bytes.size;
	*data = bytes.data;
	return (la_ssize_t)bytes.size;
}

static la_int64_t seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
	(void)archive;
	struct archive_producer *self = context;
	uint64_t base = whence == SEEK_END   ? self->copy.size
			: whence == SEEK_CUR ? window_offset(&self->in_copy)
					     : 0;
	uint64_t target = base + (uint64_t)offset;
	if (target > self->copy.size || self->in_copy.failure.status)
		return ARCHIVE_FATAL;
	self->copy_input = extent_producer_over(extent_part(self->copy, target, UNKNOWN_SIZE));
	window_reset(&self->in_copy, &self->copy_input.producer, target);
	return (la_int64_t)target;
}

static bool input_ended_well(const struct archive_producer *self, struct error *err)
{
	return window_ended_well(self->origin, err) && window_ended_well(self->from, err);
}

static bool fail_truncated(const struct archive_producer *self, struct error *err)
{
	return input_ended_well(self, err) &&
	       FAIL(err, STATUS_TRUNCATED, "the %s data is cut short", content_name(self->content));
}

static bool fail_nesting(struct error *err)
{
	return FAIL(err, STATUS_UNSUPPORTED, "bzip2 is nested past the limit of %u layers",
		    LIMIT_NESTING);
}

/* Whether the entry is read front to back, and states its size only after its data. */
static bool lacks_size(const struct archive_producer *self)
{
	return self->content == CONTENT_ZIP && self->from == self->origin && self->entry &&
	       !self->lib.archive_entry_size_is_set(self->entry);
}

static bool fail(const struct archive_producer *self, struct error *err)
{
	const char *why = self->lib.archive_error_string(self->archive),
		   *kind = content_name(self->content);
	if (self->lib.archive_errno(self->archive) == ENOMEM)
		return FAIL_MEMORY(err);
	if (why && strstr(why, "too many filters"))
		return fail_nesting(err);
	if (why && lacks_size(self) && (strcasestr(why, "bzip2") || strcasestr(why, "lzma"))) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
			  "can't unpack a zip that was written to a pipe and mixes deflate with "
			  "other methods");
		error_hint(err, "unpack it first");
		return false;
	}
	/* In a copy, libarchive has looked at the end first. */
	bool has_zip_end = self->zip_end_at && self->zip_end_at <= self->copy.size;
	if (self->from == self->origin ? self->ran_dry : !has_zip_end)
		return fail_truncated(self, err);
	if (why && (strcasestr(why, "unsupported") || strcasestr(why, "passphrase"))) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET, "can't unpack this %s: %s", kind,
			  why);
		error_hint(err, "unpack it first");
		return false;
	}
	return FAIL(err, STATUS_MALFORMED, "the %s data is corrupt: %s", kind,
		    why ? why : "it can't be decoded");
}

/* Reads to the very end, which makes the outer layers verify their checksums too. */
static bool check_end(struct archive_producer *self, struct error *err)
{
	la_int64_t used = self->lib.archive_filter_bytes(self->archive, 0);
	bool has_end_mark = used > self->lib.archive_read_header_position(self->archive);
	for (const void *rest; feed(self->archive, self, &rest);)
		;
	if (self->content == CONTENT_ZIP)
		has_end_mark = self->zip_end_at > (uint64_t)used &&
			       self->zip_end_at <= window_offset(self->from);
	if (self->content != CONTENT_BZIP2 && !has_end_mark)
		return fail_truncated(self, err);
	return input_ended_well(self, err);
}

static ssize_t read_entry(struct producer *producer, void *data, size_t size, struct error *err)
{
	struct archive_producer *self = (struct archive_producer *)producer;
	la_ssize_t got = self->lib.archive_read_data(self->archive, data, size);
	bool ok = got >= 0 ? budget_spend(self->budget, (size_t)got, err) : fail(self, err);
	if (ok && !got && self->content == CONTENT_BZIP2)
		ok = check_end(self, err);
	return ok ? got : -1;
}

/* libarchive drops a name that the locale can't spell. */
static int next_header(struct archive_producer *self, const char **name)
{
	locale_t before = uselocale(self->utf8);
	int result = self->lib.archive_read_next_header(self->archive, &self->entry);
	if (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
		const char *path = self->lib.archive_entry_pathname(self->entry);
		*name = path ? path : "";
		result = ARCHIVE_OK;
	}
	uselocale(before);
	return result;
}

bool archive_producer_next(struct producer *producer, const char **name, struct error *err)
{
	struct archive_producer *self = (struct archive_producer *)producer;
	for (;;) {
		*name = NULL;
		int result = next_header(self, name);
		if (result == ARCHIVE_EOF)
			return check_end(self, err);
		if (result != ARCHIVE_OK)
			return fail(self, err);
		if (++self->budget->entries > LIMIT_ARCHIVE_ENTRIES) {
			error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
				  "the archive has more entries than the limit of %u",
				  LIMIT_ARCHIVE_ENTRIES);
			error_hint(err, "unpack the recording first");
			return false;
		}
		if (self->lib.archive_entry_filetype(self->entry) == AE_IFREG &&
		    !self->lib.archive_entry_hardlink(self->entry))
			return true;
	}
}

static void free_archive(struct producer *producer)
{
	struct archive_producer *self = (struct archive_producer *)producer;
	if (self->archive)
		self->lib.archive_read_free(self->archive);
	if (self->utf8)
		freelocale(self->utf8);
	drop_window(&self->in_copy);
	drop_fd(&self->spool.fd);
	free(self);
}

static bool start_bzip2(struct archive_producer *self, struct error *err)
{
	/* ARCHIVE_WARN means that libarchive would run an external bzip2. */
	if (self->lib.archive_read_support_filter_bzip2(self->archive) != ARCHIVE_OK)
		return FAIL(err, STATUS_UNSUPPORTED, "this system's libarchive can't read bzip2");
	if (self->lib.archive_read_support_format_raw(self->archive) ||
	    self->lib.archive_read_support_format_empty(self->archive) ||
	    self->lib.archive_read_open(self->archive, self, NULL, feed, NULL))
		return fail(self, err);
	int filters = self->lib.archive_filter_count(self->archive);
	if (filters < BZIP2_FILTERS)
		return self->ran_dry
			       ? fail_truncated(self, err)
			       : FAIL(err, STATUS_MALFORMED, "the bzip2 data has a corrupt header");
	if (self->budget->depth + (unsigned)filters - BZIP2_FILTERS > LIMIT_NESTING)
		return fail_nesting(err);
	const char *name;
	int result = next_header(self, &name);
	if (result == ARCHIVE_EOF)
		return FAIL(err, STATUS_MALFORMED, "not a recording: its bzip2 data is empty");
	return result == ARCHIVE_OK || fail(self, err);
}

/*
 * A zip that was written to a pipe states each entry's size only after its data. libarchive needs
 * it sooner for bzip2 and LZMA. The first entry that is not empty tells how the zip was made, and a
 * stored one, such as a folder, leaves the method of the others open.
 */
static bool needs_central_directory(struct window *zip)
{
	for (size_t at = 0; at < ZIP_FARTHEST_LOOK && window_fill(zip, at + ZIP_HEADER_SIZE);) {
		const uint8_t *header = window_bytes(zip).data + at;
		if (memcmp(header, "PK\3\4", 4) != 0)
			break;
		uint16_t method = load_u16(header + ZIP_METHOD_AT, false);
		bool size_follows = load_u16(header + ZIP_FLAGS_AT, false) & ZIP_SIZE_FOLLOWS;
		if (size_follows || load_u32(header + ZIP_STORED_SIZE_AT, false))
			return size_follows && method != ZIP_DEFLATED;
		at += ZIP_HEADER_SIZE + load_u16(header + ZIP_NAME_SIZE_AT, false) +
		      load_u16(header + ZIP_EXTRA_SIZE_AT, false);
	}
	return false;
}

/* A copy that has lost its directory is still read front to back. */
static bool read_from_copy(struct archive_producer *self, struct error *err)
{
	if (!spool_add(&self->spool, self->origin, &self->copy, err))
		return false;
	self->from = &self->in_copy;
	seek(self->archive, self, 0, SEEK_SET);
	return (!self->lib.archive_read_support_format_zip_seekable(self->archive) &&
		!self->lib.archive_read_set_seek_callback(self->archive, seek)) ||
	       fail(self, err);
}

static bool start(struct archive_producer *self, struct error *err)
{
	if (!libarchive_load(&self->lib, err))
		return false;
	self->archive = self->lib.archive_read_new();
	if (!self->archive)
		return FAIL_MEMORY(err);
	if (self->content == CONTENT_BZIP2)
		return start_bzip2(self, err);
	if (self->content == CONTENT_ZIP && needs_central_directory(self->from) &&
	    !read_from_copy(self, err))
		return false;
	self->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	int result = self->content == CONTENT_TAR
			     ? self->lib.archive_read_support_format_tar(self->archive)
			     : self->lib.archive_read_support_format_zip_streamable(self->archive);
	return (!result && !self->lib.archive_read_open(self->archive, self, NULL, feed, NULL)) ||
	       fail(self, err);
}

struct producer *archive_producer_open(enum content content, struct window *from,
				       struct budget *budget, struct error *err)
{
	struct archive_producer *self = malloc(sizeof *self);
	if (!self) {
		error_set_no_memory(err);
		return NULL;
	}
	*self = (struct archive_producer){
		.producer = { read_entry, free_archive },
		.content = content,
		.from = from,
		.budget = budget,
		.spool.fd = -1,
		.origin = from,
	};
	if (start(self, err))
		return &self->producer;
	free_archive(&self->producer);
	return NULL;
}
