#include "reader/identify.h"

#include <ctype.h>
#include <stdlib.h>

enum {

	HEAD_SIZE = 512,
	QUOTE_SIZE = 72,
	TAR_CHECKSUM_AT = 148,
	TAR_CHECKSUM_SIZE = 8,
	TAR_MAGIC_AT = 257,
};

#define LITERAL(text)                                     \
	{                                                 \
		(const uint8_t *)(text), sizeof(text) - 1 \
	}

static const struct {
	struct bytes start;
	enum content content;
} signatures[] = {
	{ LITERAL("PERFILE2"), CONTENT_RECORDING },
	{ LITERAL("2ELIFREP"), CONTENT_RECORDING },
	{ LITERAL("PERFFILE"), CONTENT_RECORDING },
	{ LITERAL("ELIFFREP"), CONTENT_RECORDING },
	{ LITERAL("\x1f\x8b\x08"), CONTENT_GZIP },
	{ LITERAL("\3757zXZ\0"), CONTENT_XZ },
	{ LITERAL("\x28\xb5\x2f\xfd"), CONTENT_ZSTD },
	{ LITERAL("\x50\x2a\x4d\x18"),
	  CONTENT_ZSTD }, /* pzstd starts with a skippable zstd frame */
	{ LITERAL("BZh"), CONTENT_BZIP2 },
	{ LITERAL("PK\3\4"), CONTENT_ZIP },
	{ LITERAL("PK\5\6"), CONTENT_ZIP },
};

/* The oldest tars have no magic, only a checksum of the header. */
static bool is_tar(struct bytes head)
{
	if (head.size >= TAR_MAGIC_AT + 6 && !memcmp(head.data + TAR_MAGIC_AT, "ustar", 5) &&
	    !identify_text(head))
		return true;
	if (head.size < HEAD_SIZE)
		return false;
	char stated[TAR_CHECKSUM_SIZE + 1] = "";
	memcpy(stated, head.data + TAR_CHECKSUM_AT, TAR_CHECKSUM_SIZE);
	unsigned long sum = 0;
	for (size_t i = 0; i < HEAD_SIZE; i++)
		sum += i - TAR_CHECKSUM_AT < TAR_CHECKSUM_SIZE ? ' ' : head.data[i];
	return sum == strtoul(stated, NULL, 8);
}

enum content identify(struct window *window)
{
	window_fill(window, SIGNATURE_SIZE);
	struct bytes head = window_bytes(window);
	enum content content = CONTENT_FOREIGN;
	for (size_t i = 0; head.size && !content && i < COUNT_OF(signatures); i++) {
		struct bytes start = signatures[i].start;
		if (!memcmp(head.data, start.data, MIN(head.size, start.size)))
			content = signatures[i].content;
	}
	/*
	 * A stream of records must not wait for more bytes. Anything else may be a tar, which
	 * starts with a file name that can look like a signature.
	 */
	if (content == CONTENT_RECORDING)
		return content;
	window_fill(window, HEAD_SIZE);
	return (!content || content == CONTENT_BZIP2) && is_tar(window_bytes(window)) ? CONTENT_TAR
										      : content;
}

const char *content_name(enum content content)
{
	static const char *const names[] = {
		[CONTENT_FOREIGN] = "foreign", [CONTENT_RECORDING] = "perf.data",
		[CONTENT_GZIP] = "gzip",       [CONTENT_XZ] = "xz",
		[CONTENT_ZSTD] = "zstd",       [CONTENT_BZIP2] = "bzip2",
		[CONTENT_TAR] = "tar",	       [CONTENT_ZIP] = "zip",
	};
	return names[content];
}

bool identify_text(struct bytes bytes)
{
	for (size_t i = 0; i < MIN(bytes.size, HEAD_SIZE); i++) {
		uint8_t byte = bytes.data[i];
		if (byte >= 0xf5 || (byte < ' ' && (!byte || !strchr("\t\n\r\033", byte))))
			return false;
	}
	return true;
}

int identify_quote_length(struct bytes text)
{
	size_t length = 0;
	while (length < MIN(text.size, QUOTE_SIZE) && text.data[length] != '\n')
		length++;
	return (int)length;
}

struct likeness {
	const char *name, *advice;
};

static const char name_the_recording[] = "name the perf.data file that it was made from";
static const char unpack_first[] = "unpack it first; gzip, xz, zstd, bzip2, tar and zip are read";
static const char name_a_recording[] = "name a file that `perf record` or `pconv record` wrote";

static const struct {
	struct bytes start;
	struct likeness likeness;
} foreign_signatures[] = {
	{ LITERAL("\177ELF"),
	  { "an ELF file", "to profile a program, run `pconv record -- PROGRAM`" } },
	{ LITERAL("version https://git-lfs"),
	  { "a Git LFS pointer", "`git lfs pull` fetches the file that it stands for" } },
	{ LITERAL("\x04\x22\x4d\x18"), { "lz4 data", unpack_first } },
	{ LITERAL("7z\xbc\xaf"), { "a 7-Zip archive", unpack_first } },
	{ LITERAL("Rar!"), { "a RAR archive", unpack_first } },
	{ LITERAL("DTiJ"), { "a jitdump file", name_a_recording } },
	{ LITERAL("JiTD"), { "a jitdump file", name_a_recording } },
	{ LITERAL("SIMPLEPERF"), { "a report by simpleperf", name_the_recording } },
	{ LITERAL("\x17\x08\x44tracing"), { "a trace.dat of trace-cmd", name_a_recording } },
	{ LITERAL("# ========"), { "perf script or perf report text", name_the_recording } },
	{ LITERAL("# To display"), { "perf report text", name_the_recording } },
	{ LITERAL("\0\0\0\0\0\0\0\0"),
	  { "zeros where its header should be", "its writer may have ended too early" } },
};

/* Such as " 812.503311:". */
static bool has_timestamp(const char *text)
{
	for (const char *dot = text; (dot = strchr(dot, '.')); dot++) {
		size_t digits = strspn(dot + 1, "0123456789");
		if (dot > text && isdigit((uint8_t)dot[-1]) && digits >= 6 &&
		    dot[digits + 1] == ':')
			return true;
	}
	return false;
}

/* Frames with semicolons between them, then a count, unless the line is longer than the head. */
static bool is_folded(const char *text)
{
	size_t length = strcspn(text, "\r\n"), end = length;
	while (end && isdigit((uint8_t)text[end - 1]))
		end--;
	return memchr(text, ';', length) &&
	       (length == HEAD_SIZE || (end && end < length && text[end - 1] == ' '));
}

static struct likeness guess_text(struct bytes head)
{
	char text[HEAD_SIZE + 1] = "";
	memcpy(text, head.data, MIN(head.size, HEAD_SIZE));
	char first = text[strspn(text, " \t\r\n\xef\xbb\xbf")];
	if (first == '<' && strcasestr(text, "<svg"))
		return (struct likeness){ "an SVG picture", name_the_recording };
	if (first == '<' && strchr(text, '>') && !has_timestamp(text))
		return (struct likeness){ "an HTML or XML page",
					  "a download may have saved an error or login page" };
	if (first == '{')
		return (struct likeness){ "JSON", name_the_recording };
	if (has_timestamp(text))
		return (struct likeness){ "perf script text", name_the_recording };
	if (is_folded(text))
		return (struct likeness){ "folded stacks",
					  "flamegraph.pl takes those as they are" };
	return (struct likeness){ "text", name_a_recording };
}

void identify_explain(struct bytes head, struct error *err)
{
	if (!head.size) {
		error_set(err, STATUS_MALFORMED, NO_OFFSET, "not a recording: it is empty");
		error_hint(err, "whatever was to write it may have failed");
		return;
	}
	struct likeness likeness = { 0 };
	for (size_t i = 0; i < COUNT_OF(foreign_signatures); i++) {
		struct bytes start = foreign_signatures[i].start;
		if (head.size >= start.size && !memcmp(head.data, start.data, start.size))
			likeness = foreign_signatures[i].likeness;
	}
	if (likeness.name) {
		error_set(err, STATUS_MALFORMED, NO_OFFSET, "not a recording: it looks like %s",
			  likeness.name);
	} else if (identify_text(head)) {
		likeness = guess_text(head);
		error_set(err, STATUS_MALFORMED, NO_OFFSET,
			  "not a recording: it looks like %s, starting \"%.*s\"", likeness.name,
			  identify_quote_length(head), (const char *)head.data);
	} else {
		likeness.advice = name_a_recording;
		error_set(err, STATUS_MALFORMED, NO_OFFSET,
			  "not a recording: it does not start with perf.data's magic, PERFILE2");
	}
	error_hint(err, "%s", likeness.advice);
}
