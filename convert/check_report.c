#include "convert/check_report.h"

#include "base/text.h"
#include "convert/document.h"

#include <inttypes.h>
#include <stdlib.h>

void check_report_free(struct check_report *report)
{
	free(report->findings.items);
	arena_free(&report->text);
}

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

static const char *severity(const struct notice *finding)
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
		const struct notice *finding = &report->findings.items[i];
		append_one_line(out, finding->file);
		if (finding->has_offset)
			buffer_printf(out, ": at byte %" PRIu64, finding->offset);
		buffer_printf(out, ": %s: ", severity(finding));
		append_one_line(out, finding->text);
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

static json_t *findings_json(const struct check_report *report)
{
	json_t *array = json_array();
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct notice *finding = &report->findings.items[i];
		json_t *object = json_object();
		document_set(&object, "severity", json_string(severity(finding)));
		document_set(&object, "status", json_integer(finding->status));
		document_set(&object, "file", document_text(finding->file));
		document_set(&object, "offset",
			     finding->has_offset ? document_uint(finding->offset) : json_null());
		document_set(&object, "message", document_text(finding->text));
		document_push(&array, object);
	}
	return array;
}

void check_report_json(const struct check_report *report, const char *path, struct buffer *out)
{
	json_t *object = json_object();
	document_set(&object, "file", document_text(path));
	document_set(&object, "ok", json_boolean(!report->error_count));
	document_set(&object, "verdict", json_string(status_word(report->first_error.status)));
	document_set(&object, "status", json_integer(report->first_error.status));
	document_set(&object, "records", document_uint(report->record_count));
	document_set(&object, "samples", document_uint(report->sample_count));
	document_set(&object, "checksums", json_boolean(report->checksums == CHECKSUM_SEALED));
	document_set(&object, "errors", document_uint(report->error_count));
	document_set(&object, "notes", document_uint(report->note_count));
	document_set(&object, "findings", findings_json(report));
	document_append(out, NULL, object);
	buffer_append_text(out, "\n");
}
