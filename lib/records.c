#include "convert/records_json.h"
#include "lib/boundary.h"
#include "reader/reader.h"

#include <stdlib.h>

struct pconv_reader {
	struct arena text;
	struct boundary_notifier notifier;
	struct reader *reader;
	enum reader_step step;
	bool has_begun;
	struct error failure;
	struct boundary_record record;
	struct records_json *json;
	struct buffer line;
};

static bool open_reader(struct pconv_reader *self, const char *path,
			const struct pconv_reader_options *given, struct error *err)
{
	struct pconv_reader_options options;
	if (!boundary_need(path, "path", err) ||
	    !boundary_load_options(&options, sizeof options, given, PCONV_SALVAGE, err) ||
	    !boundary_keep(&self->text, &path, err) ||
	    !boundary_keep(&self->text, &options.member, err))
		return false;
	struct reader_options reading = {
		.path = path,
		.member = options.member,
		.salvage = options.flags & PCONV_SALVAGE,
		.notifier =
			boundary_notifier(&self->notifier, options.notice, options.notice_context),
	};
	return (self->reader = reader_open(&reading, err)) &&
	       (self->json = records_json_new(reader_recording(self->reader), err));
}

enum pconv_status pconv_reader_open(const char *path, const struct pconv_reader_options *options,
				    struct pconv_reader **reader, struct pconv_error *error)
{
	struct error err;
	*reader = calloc(1, sizeof **reader);
	bool ok = *reader ? open_reader(*reader, path, options, &err) : FAIL_MEMORY(&err);
	if (!ok)
		pconv_reader_close(reader);
	return boundary_status(ok, &err, error);
}

enum pconv_status pconv_reader_next(struct pconv_reader *reader, const struct pconv_record **record,
				    struct pconv_error *error)
{
	struct raw_record raw;
	reader->has_begun = true;
	if (reader->step == READER_RECORD)
		reader->step = reader_next(reader->reader, &raw, &reader->failure);
	if (reader->step == READER_RECORD &&
	    !boundary_show_record(&reader->record, &raw,
				  reader_recording(reader->reader)->big_endian, &reader->failure)) {
		reader_blame(reader->reader, &reader->failure);
		reader->step = READER_FAILED;
	}
	*record = reader->step == READER_RECORD ? &reader->record.shown : NULL;
	return boundary_status(reader->step != READER_FAILED, &reader->failure, error);
}

static bool render_line(struct pconv_reader *reader, struct error *err)
{
	reader->line.size = 0;
	if (!reader->has_begun)
		return records_json_header(reader->json, &reader->line, err);
	if (reader->step != READER_RECORD)
		return FAIL(err, STATUS_USAGE, "the reader is past its last record");
	return records_json_record(reader->json, &reader->record.decoded, &reader->line, err);
}

enum pconv_status pconv_reader_json(struct pconv_reader *reader, const char **line,
				    struct pconv_error *error)
{
	struct error err;
	bool ok = render_line(reader, &err);
	*line = ok ? buffer_text(&reader->line) : NULL;
	return boundary_status(ok && (!reader->line.failed || FAIL_MEMORY(&err)), &err, error);
}

void pconv_reader_close(struct pconv_reader **reader)
{
	struct pconv_reader *self = *reader;
	if (!self)
		return;
	records_json_free(self->json);
	reader_free(self->reader);
	free(self->record.callchain.items);
	buffer_free(&self->line);
	arena_free(&self->text);
	free(self);
	*reader = NULL;
}
