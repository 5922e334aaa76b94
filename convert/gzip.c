#include "convert/gzip.h"

#include <archive.h>
#include <archive_entry.h>

/* Only gathers, so that the output's failures are reported by the output. */
static la_ssize_t gather(struct archive *archive, void *context, const void *data, size_t size)
{
	(void)archive;
	struct gzip *gzip = context;
	if (gzip->out)
		buffer_append(&gzip->out->buffer, data, size);
	return (la_ssize_t)size;
}

static bool fail_gzip(struct gzip *gzip, struct error *err)
{
	const char *cause = archive_error_string(gzip->archive);
	return FAIL(err, STATUS_SYSTEM, "can't compress: %s", cause ? cause : "out of memory");
}

static bool start_only_entry(struct archive *archive)
{
	struct archive_entry *entry = archive_entry_new();
	if (!entry)
		return false;
	archive_entry_set_filetype(entry, AE_IFREG);
	bool ok = archive_write_header(archive, entry) == ARCHIVE_OK;
	archive_entry_free(entry);
	return ok;
}

bool gzip_open(struct gzip *gzip, struct output *out, struct error *err)
{
	struct archive *archive = archive_write_new();
	*gzip = (struct gzip){ archive, out };
	if (!archive)
		return FAIL_MEMORY(err);
	if (archive_write_set_format_raw(archive) || archive_write_add_filter_gzip(archive) ||
	    archive_write_set_filter_option(archive, "gzip", "timestamp", NULL) ||
	    archive_write_set_filter_option(archive, "gzip", "compression-level", "2") ||
	    archive_write_set_bytes_per_block(archive, 0) ||
	    archive_write_open(archive, gzip, NULL, gather, NULL) || !start_only_entry(archive))
		return fail_gzip(gzip, err);
	return true;
}

bool gzip_write(struct gzip *gzip, struct buffer *pending, struct error *err)
{
	if (pending->failed)
		return FAIL_MEMORY(err);
	if (pending->size && archive_write_data(gzip->archive, pending->data, pending->size) !=
				     (la_ssize_t)pending->size)
		return fail_gzip(gzip, err);
	pending->size = 0;
	return output_drain(gzip->out, err);
}

bool gzip_finish(struct gzip *gzip, struct error *err)
{
	if (archive_write_close(gzip->archive))
		return fail_gzip(gzip, err);
	return output_drain(gzip->out, err);
}

void gzip_close(struct gzip *gzip)
{
	/* Freeing writes the trailer, which would make an abandoned stream look whole. */
	gzip->out = NULL;
	if (gzip->archive)
		archive_write_free(gzip->archive);
	gzip->archive = NULL;
}
