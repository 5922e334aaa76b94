#include "reader/reader.h"

#include "base/scoped.h"
#include "reader/scanner.h"
#include "reader/source.h"
#include "reader/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

struct reader {
	struct scanner scanner;
	struct reader_options options;
	struct damage damage;
	struct recording recording;
	struct source source;

	/* The file being read, unless the source is a stream. */
	struct extent_producer input;
	struct window window;
	struct data_span before_tail; /* yet to be read, unless its end is 0 */
	int part_fd;
	struct buffer part_name;
	size_t next_part;
	bool has_ended;

	uint64_t done, total; /* bytes of the files before this one, and of all */
	uint64_t size_on_disk;
};

static void scan_file(struct reader *reader, struct extent file, struct data_span span)
{
	reader->done += reader->input.done;
	reader->input = extent_producer_over(extent_part(file, span.start, span.end - span.start));
	window_reset(&reader->window, &reader->input.producer, span.start);
	scanner_start(&reader->scanner, &reader->window, span);
}

/* Leaves only the tail in `span`, if there is one to be read first. */
static bool split_off_tail(struct reader *reader, struct data_span *span, struct error *err)
{
	enum layout layout = reader->recording.layout;
	bool big_endian = reader->recording.big_endian;
	bool is_whole_file =
		layout == LAYOUT_FILE && span->end != UNKNOWN_SIZE && !span->is_truncated;
	if (reader_checksums(reader) != CHECKSUM_ABSENT ||
	    !(layout == LAYOUT_PIPE || (is_whole_file && reader->options.tail_first)))
		return true;
	struct extent_producer input = extent_producer_over(
		extent_part(reader->source.file, span->start, span->end - span->start));
	SCOPED(window) struct window window = { .producer = &input.producer, .base = span->start };
	uint64_t tail = tail_is_likely(&window, 0, layout, big_endian)
				? tail_find(&window, layout, big_endian)
				: 0;
	if (window.failure.status == STATUS_SYSTEM) {
		*err = window.failure;
		return false;
	}
	if (tail) {
		reader->before_tail = (struct data_span){ span->start, tail };
		span->start = tail;
	}
	return true;
}

static bool start_file(struct reader *reader, struct error *err)
{
	struct source *source = &reader->source;
	struct data_span span;
	if (!header_read(source->file, &reader->recording, reader->scanner.checksums.verifier,
			 &reader->damage, &span, err) ||
	    !split_off_tail(reader, &span, err))
		return false;
	scan_file(reader, source->file, span);
	if (reader->recording.layout == LAYOUT_DIRECTORY &&
	    !source_find_parts(source, &reader->damage, err))
		return false;

	reader->total =
		reader->input.extent.size + (reader->before_tail.end - reader->before_tail.start);
	for (size_t i = 0; i < source->parts.count; i++)
		reader->total += source->parts.items[i].size;
	reader->size_on_disk = source->spool.fd >= 0 ? source->input.done : reader->total;
	reader->scanner.unpacker.given = &reader->size_on_disk;
	return true;
}

static void start_stream(struct reader *reader)
{
	struct source *source = &reader->source;
	struct data_span span = header_read_pipe(window_bytes(source->live), &reader->recording,
						 reader->scanner.checksums.verifier);
	source->live->start += span.start;
	scanner_start(&reader->scanner, source->live, span);
	reader->scanner.unpacker.given = &source->input.done;
}

static bool start(struct reader *reader, struct error *err)
{
	struct scanner *scanner = &reader->scanner;
	scanner->recording = &reader->recording;
	scanner->damage = &reader->damage;
	scanner->salvage = reader->options.salvage;
	scanner->drops_suspects = scanner->checksums.holds_rounds =
		damage_drops_suspects(&reader->damage);
	if (!source_open(&reader->source, &reader->damage, err))
		return false;
	scanner->checksums.verifier = verifier_new(err);
	if (!scanner->checksums.verifier)
		return false;
	if (reader->source.live)
		start_stream(reader);
	else if (!start_file(reader, err))
		return false;
	checksum_walk_start(&scanner->checksums, &reader->recording);
	return true;
}

struct reader *reader_open(const struct reader_options *options, struct error *err)
{
	struct reader *reader = calloc(1, sizeof *reader);
	if (!reader) {
		error_set_no_memory(err);
		return NULL;
	}
	reader->options = *options;
	reader->part_fd = -1;
	reader->damage = (struct damage){ .options = &reader->options, .file = options->path };
	if (start(reader, err))
		return reader;
	error_in_file(err, reader->damage.file);
	reader_free(reader);
	return NULL;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	scanner_free(&reader->scanner);
	drop_window(&reader->window);
	drop_fd(&reader->part_fd);
	buffer_free(&reader->part_name);
	source_close(&reader->source);
	recording_free(&reader->recording);
	buffer_free(&reader->damage.summary);
	free(reader);
}

const struct recording *reader_recording(const struct reader *reader)
{
	return &reader->recording;
}

void reader_before_change(struct reader *reader, void (*hook)(void *context), void *context)
{
	reader->scanner.before_change = hook;
	reader->scanner.change_context = context;
}

static bool start_next_part(struct reader *reader, struct error *err)
{
	struct extent part;
	drop_fd(&reader->part_fd);
	bool ok = source_open_part(&reader->source, reader->next_part++, &part, &reader->part_name,
				   err);
	reader->damage.file = buffer_text(&reader->part_name);
	if (!ok)
		return damage_tolerate(&reader->damage, err);
	reader->part_fd = part.fd;
	scan_file(reader, part, (struct data_span){ .end = UNKNOWN_SIZE });
	return true;
}

static bool finish(struct reader *reader, struct error *err)
{
	if (reader->recording.layout == LAYOUT_PIPE && !reader->recording.events.all.count &&
	    !reader->damage.count) {
		error_set(err, STATUS_TRUNCATED, window_offset(reader->scanner.file),
			  "the stream ends before it describes any event");
		error_hint(err, "its recorder may have failed to start");
		if (!damage_tolerate(&reader->damage, err))
			return false;
	}
	if (!stored_names_finish(&reader->recording.names, err)) {
		err->offset = window_offset(reader->scanner.file);
		if (!damage_tolerate(&reader->damage, err))
			return false;
	}
	reader->has_ended = true;
	return checksum_walk_finish(&reader->scanner.checksums, &reader->damage, err) &&
	       damage_summarize(&reader->damage, err);
}

/* Out of line, to keep the path of a sample short. */
static __attribute__((noinline)) enum reader_step
next_of_any_kind(struct reader *reader, struct raw_record *raw, struct error *err)
{
	enum reader_step step = scanner_next(&reader->scanner, raw, err);
	if (step == READER_END && reader->before_tail.end) {
		scan_file(reader, reader->source.file, reader->before_tail);
		reader->before_tail.end = 0;
		step = scanner_next(&reader->scanner, raw, err);
	}
	while (step == READER_END && reader->next_part < reader->source.parts.count)
		step = start_next_part(reader, err) ? scanner_next(&reader->scanner, raw, err)
						    : READER_FAILED;
	if (step == READER_END && !reader->has_ended && !finish(reader, err))
		step = READER_FAILED;
	if (step == READER_FAILED)
		error_in_file(err, reader->damage.file);
	return step;
}

enum reader_step reader_next(struct reader *reader, struct raw_record *raw, struct error *err)
{
	if (LIKELY(scanner_take_sample(&reader->scanner, raw)))
		return READER_RECORD;
	return next_of_any_kind(reader, raw, err);
}

struct block *reader_block(const struct reader *reader)
{
	return reader->scanner.current->block;
}

uint64_t reader_skim(struct reader *reader)
{
	return scanner_skim(&reader->scanner);
}

const struct record *reader_decoded(const struct reader *reader)
{
	return &reader->scanner.decoded;
}

enum checksum_state reader_checksums(const struct reader *reader)
{
	return verifier_state(reader->scanner.checksums.verifier);
}

const char *reader_current_file(const struct reader *reader)
{
	return reader->damage.file;
}

void reader_blame(const struct reader *reader, struct error *err)
{
	if (err->status == STATUS_SYSTEM || err->status == STATUS_USAGE)
		return;
	error_in_file(err, reader->damage.file);
	err->salvageable = error_is_damage(err) && !reader->options.salvage;
}

void reader_position(const struct reader *reader, uint64_t *done, uint64_t *total)
{
	const struct extent_producer *input = &reader->source.input;
	if (reader->source.live) {
		*done = input->done;
		*total = input->extent.size == UNKNOWN_SIZE ? 0 : input->extent.size;
	} else {
		*done = reader->done + reader->input.done;
		*total = reader->total;
	}
}

const struct file_source *reader_pack(const struct reader *reader)
{
	return reader->source.pack.open ? &reader->source.pack : NULL;
}

size_t reader_file_count(const struct reader *reader)
{
	return reader->source.live ? 0 : 1 + reader->source.parts.count;
}

bool reader_open_file(const struct reader *reader, size_t index, struct reader_file *file,
		      struct error *err)
{
	const struct source *source = &reader->source;
	struct extent extent = source->file;
	if (index) {
		SCOPED(buffer) struct buffer name = { 0 };
		if (!source_open_part(source, index - 1, &extent, &name, err))
			return false;
	} else {
		extent.fd = fcntl(extent.fd, F_DUPFD_CLOEXEC, 0);
		if (extent.fd < 0)
			return FAIL_OS(err, errno, "can't open the recording again");
	}
	*file = (struct reader_file){ "data", extent.fd, extent.offset, extent.size };
	if (index)
		snprintf(file->name, sizeof file->name, "data.%u",
			 source->parts.items[index - 1].number);
	return true;
}

bool reader_has_salvaged(const struct reader *reader)
{
	return reader->damage.count;
}
