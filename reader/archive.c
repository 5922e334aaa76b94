#include "reader/archive.h"

#include "base/libarchive.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

enum {
	ZIP_END_SIZE = 22,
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

static bool fail_truncated(const struct archive_producer *self, struct error *err)
{
	return window_ended_well(self->from, err) &&
	       FAIL(err, STATUS_TRUNCATED, "the %s data is cut short", content_name(self->content));
}

static bool fail_nesting(struct error *err)
{
	return FAIL(err, STATUS_UNSUPPORTED, "bzip2 is nested past the limit of %u layers",
		    LIMIT_NESTING);
}

static bool fail(const struct archive_producer *self, struct error *err)
{
	const char *why = self->lib.archive_error_string(self->archive),
		   *kind = content_name(self->content);
	if (self->lib.archive_errno(self->archive) == ENOMEM)
		return FAIL_MEMORY(err);
	if (why && strstr(why, "too many filters"))
		return fail_nesting(err);
	if (self->ran_dry)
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
	return window_ended_well(self->from, err);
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

static bool start(struct archive_producer *self, struct error *err)
{
	if (!libarchive_load(&self->lib, err))
		return false;
	self->archive = self->lib.archive_read_new();
	if (!self->archive)
		return FAIL_MEMORY(err);
	if (self->content == CONTENT_BZIP2)
		return start_bzip2(self, err);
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
	};
	if (start(self, err))
		return &self->producer;
	free_archive(&self->producer);
	return NULL;
}
