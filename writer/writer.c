#include "writer/writer.h"

#include "base/file.h"
#include "base/scoped.h"
#include "format/checksum.h"
#include "writer/compressor.h"
#include "writer/features.h"
#include "writer/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
	FLUSH_SIZE = 256 << 10,
	PIPE_STEP = 16 << 10, /* small enough to tell a slow reader from one that has stalled */
	RECORD_END_SPACING = 1 << 10,
	RECORD_END_COUNT = 1 << 12,
};

/* A place between two records, where the data can end if the disk fills up. */
struct record_end {
	uint64_t offset, round_start;
};

struct writer {
	struct writer_options options;
	const struct recording *recording;
	struct file_layout layout;
	struct compressor *compressor; /* or NULL */
	struct sealer *sealer;	       /* or NULL */

	struct buffer staged;  /* records that wait to be compressed */
	struct buffer pending; /* what follows `written` in the file */
	size_t hashed;	       /* how much of `pending` the sealer has seen */
	uint64_t written;
	uint64_t payload_left; /* of the last record that was added */
	uint64_t round_start;
	size_t build_ids_sent;
	atomic_uint steps;
	bool is_whole;

	int os_error;					 /* of the first failed write */
	struct record_end record_ends[RECORD_END_COUNT]; /* a ring of the latest */
	size_t record_end_count;
};

static uint64_t position(const struct writer *w)
{
	return w->written + w->pending.size;
}

uint64_t writer_size(const struct writer *writer)
{
	return writer->os_error ? writer->written : position(writer);
}

bool writer_is_whole(const struct writer *writer)
{
	return writer->is_whole;
}

unsigned writer_steps(const struct writer *writer)
{
	return writer->steps;
}

static bool fail_write(struct writer *w, int os_error, struct error *err)
{
	if (!w->os_error)
		w->os_error = os_error;
	return FAIL_OS(err, w->os_error, "can't write %s", w->options.name);
}

static void hash_pending(struct writer *w)
{
	if (w->sealer && w->pending.size > w->hashed)
		sealer_add(w->sealer, (struct bytes){ w->pending.data + w->hashed,
						      w->pending.size - w->hashed });
	w->hashed = w->pending.size;
}

static bool write_in_steps(struct writer *w)
{
	bool ok = true;
	for (size_t done = 0; ok && done < w->pending.size; done += PIPE_STEP) {
		w->steps++;
		ok = file_write(w->options.fd, w->pending.data + done,
				MIN(w->pending.size - done, PIPE_STEP));
		w->steps++;
	}
	return ok;
}

static bool write_at(const struct writer *w, const struct buffer *bytes, uint64_t offset)
{
	const struct writer_options *options = &w->options;
	while (!file_write_at(options->fd, bytes->data, bytes->size, offset)) {
		int cause = errno;
		if (!file_is_out_of_room(cause) || !options->make_room ||
		    !options->make_room(options->context)) {
			errno = cause;
			return false;
		}
	}
	return true;
}

static bool flush(struct writer *w, struct error *err)
{
	if (w->pending.failed)
		return FAIL_MEMORY(err);
	hash_pending(w);
	if (w->options.pipe_layout ? !write_in_steps(w) : !write_at(w, &w->pending, w->written))
		return fail_write(w, errno, err);
	w->written += w->pending.size;
	w->pending.size = w->hashed = 0;
	return true;
}

/* Call it where the stored bytes end with a whole record. */
static void note_record_end(struct writer *w)
{
	uint64_t here = position(w);
	if (!w->record_end_count ||
	    here - w->record_ends[(w->record_end_count - 1) % RECORD_END_COUNT].offset >=
		    RECORD_END_SPACING)
		w->record_ends[w->record_end_count++ % RECORD_END_COUNT] =
			(struct record_end){ here, w->round_start };
}

static bool compress_staged(struct writer *w, struct error *err)
{
	if (w->staged.failed)
		return FAIL_MEMORY(err);
	if (!w->staged.size)
		return true;
	struct bytes records = { w->staged.data, w->staged.size };
	w->staged.size = 0;
	if (!compressor_pack(w->compressor, records, &w->pending, err))
		return false;
	note_record_end(w);
	return true;
}

static void append_round_end(struct writer *w, bool is_last)
{
	buffer_append_uint(&w->pending, RECORD_FINISHED_ROUND, 4);
	buffer_append_uint(&w->pending, 0, 2);
	buffer_append_uint(&w->pending, RECORD_HEADER_SIZE, 2);
	if (w->sealer) {
		hash_pending(w);
		sealer_end_round(w->sealer, is_last, &w->pending);
		w->hashed = w->pending.size;
	}
	w->round_start = position(w);
}

/* A pipe gets build ids as records, because its reader needs each before it names the samples. */
static bool send_build_ids(struct writer *w, struct error *err)
{
	const struct recording *recording = w->recording;
	while (w->options.pipe_layout && w->build_ids_sent < recording->build_ids.count)
		if (!build_id_encode(&recording->build_ids.items[w->build_ids_sent++], &w->pending,
				     err))
			return false;
	return true;
}

static bool close_round(struct writer *w, bool is_last, struct error *err)
{
	if (!compress_staged(w, err) || !send_build_ids(w, err))
		return false;
	append_round_end(w, is_last);
	note_record_end(w);
	return true;
}

static bool start_file(struct writer *w, struct error *err)
{
	file_layout_start(&w->layout, w->recording, w->options.checksums);
	const struct buffer *head = &w->layout.head;
	if (head->failed)
		return FAIL_MEMORY(err);
	buffer_append(&w->pending, head->data, head->size);
	w->hashed = w->round_start = w->pending.size;
	note_record_end(w);
	return !w->options.checksums || (w->sealer = sealer_new(false, head->size, err));
}

static bool start_pipe(struct writer *w, struct error *err)
{
	struct compression compression = compressor_describe(w->compressor);
	if (!pipe_layout_start(w->recording, &compression, &w->pending, err))
		return false;
	if (!w->options.checksums)
		return send_build_ids(w, err);
	seal_pipe(&w->pending);
	w->sealer = sealer_new(true, 0, err);
	if (!w->sealer)
		return false;
	append_round_end(w, false);
	return send_build_ids(w, err);
}

struct writer *writer_open(const struct writer_options *options, const struct recording *recording,
			   struct error *err)
{
	struct writer *w = calloc(1, sizeof *w);
	if (!w) {
		error_set_no_memory(err);
		return NULL;
	}
	w->options = *options;
	w->recording = recording;
	w->pending.big_endian = recording->big_endian;
	if ((!options->zstd_level || (w->compressor = compressor_new(options->zstd_level, err))) &&
	    (options->pipe_layout ? start_pipe(w, err) : start_file(w, err) && flush(w, err)))
		return w;
	writer_free(w);
	return NULL;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	file_layout_free(&writer->layout);
	compressor_free(writer->compressor);
	sealer_free(writer->sealer);
	buffer_free(&writer->staged);
	buffer_free(&writer->pending);
	free(writer);
}

/*
 * Only the kernel's records are compressed, as by perf. Round marks and seals of another
 * recording are replaced by this one's own.
 */
static bool add_record(struct writer *w, struct bytes record, struct error *err)
{
	bool big_endian = w->recording->big_endian;
	uint32_t type = load_u32(record.data, big_endian);
	if (w->compressor && type < RECORD_FIRST_TOOL_TYPE) {
		if (w->staged.size + record.size > COMPRESSOR_CHUNK && !compress_staged(w, err))
			return false;
		buffer_append(&w->staged, record.data, record.size);
		return true;
	}
	if (type == RECORD_FINISHED_ROUND)
		return close_round(w, false, err);
	if (type == RECORD_EVENT_TYPE && is_checksum_record(record))
		return true;
	if (!compress_staged(w, err))
		return false;

	buffer_append(&w->pending, record.data, record.size);
	w->payload_left = record_payload_size(record.data, (uint32_t)record.size, big_endian);
	if (!w->payload_left)
		note_record_end(w);
	return true;
}

bool writer_add(struct writer *writer, struct bytes records, struct error *err)
{
	if (writer->os_error)
		return fail_write(writer, 0, err);
	if (!send_build_ids(writer, err))
		return false;
	while (records.size) {
		size_t size = MIN(MIN(records.size, writer->payload_left), FLUSH_SIZE);
		if (size) {
			buffer_append(&writer->pending, records.data, size);
			writer->payload_left -= size;
		} else {
			if (records.size >= RECORD_HEADER_SIZE)
				size = record_stated_size(records.data,
							  writer->recording->big_endian);
			if (size < RECORD_HEADER_SIZE || size > records.size)
				return FAIL(err, STATUS_MALFORMED,
					    "can't write a part of a record");
			if (!add_record(writer, (struct bytes){ records.data, size }, err))
				return false;
		}
		records = (struct bytes){ records.data + size, records.size - size };
		if (writer->pending.size >= FLUSH_SIZE && !flush(writer, err))
			return false;
	}
	return !(writer->pending.failed || writer->staged.failed) || FAIL_MEMORY(err);
}

bool writer_flush(struct writer *writer, struct error *err)
{
	return writer->os_error ? fail_write(writer, 0, err) : flush(writer, err);
}

bool writer_end_round(struct writer *writer, struct error *err)
{
	if (writer->os_error)
		return fail_write(writer, 0, err);
	return close_round(writer, false, err) && flush(writer, err);
}

static bool make_tail(struct writer *w, struct error *err)
{
	struct compression compression = compressor_describe(w->compressor);
	/* On a full disk, samples are worth more than names. */
	const struct stored_names *stored = &w->recording->names;
	struct bytes names = { stored->log.data, w->os_error ? 0 : stored->parsed };
	file_layout_finish(&w->layout, w->recording, &compression, names, w->written);
	return !w->layout.tail.failed || FAIL_MEMORY(err);
}

/* The header goes last: until then, the file says that it is unfinished. */
static bool write_tail(struct writer *w, struct error *err)
{
	if (!make_tail(w, err))
		return false;
	int fd = w->options.fd;
	const struct buffer *head = &w->layout.head, *tail = &w->layout.tail;
	uint64_t end = w->written + tail->size;
	if (!write_at(w, tail, w->written) || (w->os_error && ftruncate(fd, (off_t)end) != 0) ||
	    !write_at(w, head, 0))
		return fail_write(w, errno, err);
	w->written = end;
	return true;
}

/* Hashes what the file holds of the round in which the data is to `end`. */
static bool rehash(struct writer *w, struct record_end end)
{
	/* The caller's descriptor may be open for writing only. */
	char path[64];
	snprintf(path, sizeof path, "/proc/self/fd/%d", w->options.fd);
	SCOPED(fd) int reopened = open(path, O_RDONLY | O_CLOEXEC);
	int fd = reopened >= 0 ? reopened : w->options.fd;

	sealer_restart(w->sealer, end.round_start);
	uint8_t piece[16384];
	for (uint64_t at = end.round_start; at < end.offset; at += sizeof piece) {
		size_t size = MIN(sizeof piece, end.offset - at);
		if (file_read_at(fd, piece, size, at) != (ssize_t)size)
			return false;
		sealer_add(w->sealer, (struct bytes){ piece, size });
	}
	return true;
}

/* On a full disk: overwrites the last records with the features, which needs no new space. */
static bool finish_in_place(struct writer *w)
{
	struct error ignored;
	struct stat status;
	if (fstat(w->options.fd, &status) != 0 || !make_tail(w, &ignored))
		return false;
	uint64_t needed = RECORD_HEADER_SIZE + ROUND_MARK_SIZE + w->layout.tail.size;
	for (size_t back = 1; back <= MIN(w->record_end_count, RECORD_END_COUNT); back++) {
		struct record_end end =
			w->record_ends[(w->record_end_count - back) % RECORD_END_COUNT];
		if (end.offset + needed > (uint64_t)status.st_size)
			continue;
		if (w->sealer && !rehash(w, end))
			return false;
		w->written = end.offset;
		w->pending.size = w->hashed = 0;
		append_round_end(w, true);
		return flush(w, &ignored) && write_tail(w, &ignored);
	}
	return false;
}

bool writer_finish(struct writer *writer, struct error *err)
{
	bool in_pipe = writer->options.pipe_layout;
	if (!writer->os_error && close_round(writer, true, err) && flush(writer, err) &&
	    (in_pipe || write_tail(writer, err)))
		return writer->is_whole = true;
	if (!writer->os_error)
		return false;

	writer->is_whole = !in_pipe && finish_in_place(writer);
	fail_write(writer, 0, err);
	if (!in_pipe)
		error_hint(err, writer->is_whole
					? "the file is whole, and holds the records that fitted"
					: "--salvage reads the records that fitted");
	return false;
}
