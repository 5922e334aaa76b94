#include "jobs/check.h"

#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>

static const char *status_word(enum status status)
{
	static const char *const words[] = {
		[STATUS_OK] = "ok",
		[STATUS_SYSTEM] = "unreadable",
		[STATUS_USAGE] = "unchecked",
		[STATUS_MALFORMED] = "malformed",
		[STATUS_TRUNCATED] = "truncated",
		[STATUS_UNSUPPORTED] = "unsupported",
	};
	return words[status];
}

static const char *severity(const struct finding *finding)
{
	return finding->status ? "error" : "note";
}

static void append_one_line(struct buffer *out, const char *text)
{
	while (*text) {
		size_t length = strcspn(text, "\n");
		text_append_printable(out, text, length);
		text += length;
		if (*text && *++text)
			buffer_append_text(out, " ");
	}
}

static void append_count(struct buffer *out, uint64_t count, const char *noun)
{
	buffer_printf(out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

void check_report_text(const struct check_report *report, const char *path, struct buffer *out)
{
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct finding *finding = &report->findings.items[i];
		append_one_line(out, finding->file);
		if (finding->offset != NO_OFFSET)
			buffer_printf(out, ": at byte %" PRIu64, finding->offset);
		buffer_printf(out, ": %s: ", severity(finding));
		append_one_line(out, finding->message);
		buffer_append_text(out, "\n");
	}
	uint64_t unlisted = report->error_count + report->note_count - report->findings.count;
	if (unlisted)
		buffer_printf(out, "and %" PRIu64 " more\n", unlisted);

	append_one_line(out, path);
	buffer_printf(out, ": %s: ", status_word(report->first_error.status));
	append_count(out, report->record_count, "record");
	buffer_append_text(out, ", ");
	append_count(out, report->sample_count, "sample");
	if (report->error_count) {
		buffer_append_text(out, ", ");
		append_count(out, report->error_count, "error");
	} else if (report->checksums == CHECKSUM_SEALED) {
		buffer_append_text(out, ", checksums verified");
	}
	buffer_append_text(out, "\n");
}

void check_report_json(const struct check_report *report, const char *path, struct buffer *out)
{
	json_open_object(out, NULL);
	json_put_text(out, "file", path);
	json_put_bool(out, "ok", !report->error_count);
	json_put_text(out, "verdict", status_word(report->first_error.status));
	json_put_uint(out, "status", report->first_error.status);
	json_put_uint(out, "records", report->record_count);
	json_put_uint(out, "samples", report->sample_count);
	json_put_bool(out, "checksums", report->checksums == CHECKSUM_SEALED);
	json_put_uint(out, "errors", report->error_count);
	json_put_uint(out, "notes", report->note_count);
	json_open_array(out, "findings");
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct finding *finding = &report->findings.items[i];
		json_open_object(out, NULL);
		json_put_text(out, "severity", severity(finding));
		json_put_uint(out, "status", finding->status);
		json_put_text(out, "file", finding->file);
		if (finding->offset == NO_OFFSET)
			json_put_null(out, "offset");
		else
			json_put_uint(out, "offset", finding->offset);
		json_put_text(out, "message", finding->message);
		json_close_object(out);
	}
	json_close_array(out);
	json_close_object(out);
	buffer_append_text(out, "\n");
}
