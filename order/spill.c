#include "order/spill.h"

#include "base/file.h"
#include "base/scoped.h"

#include <errno.h>

enum {
	WRITE_SIZE = 256 << 10,
	READ_SIZE = 16 << 10,
};

/* The file holds each timed_record, then its bytes. */
struct run {
	uint64_t next, end; /* what is still in the file */
	struct buffer window;
	size_t position; /* in the window, of the record after `head` */
	struct timed_record head;
};

struct spill {
	int fd;
	uint64_t size;
	ARRAY(struct run) runs; /* a heap, earliest head first */
};

struct spill *spill_new(struct error *err)
{
	SCOPED(fd) int fd = file_open_temporary(err);
	if (fd < 0)
		return NULL;
	struct spill *spill = calloc(1, sizeof *spill);
	if (spill)
		spill->fd = take_fd(&fd);
	else
		error_set_no_memory(err);
	return spill;
}

void spill_free(struct spill *spill)
{
	if (!spill)
		return;
	for (size_t i = 0; i < spill->runs.count; i++)
		buffer_free(&spill->runs.items[i].window);
	free(spill->runs.items);
	close(spill->fd);
	free(spill);
}

static bool fail(int os_error, struct error *err)
{
	error_set_os(err, os_error, "can't sort the records in a temporary file");
	error_hint(err, "set TMPDIR to a folder with as much room as the recording takes");
	return false;
}

static bool fill_window(const struct spill *spill, struct run *run, size_t wanted,
			struct error *err)
{
	struct buffer *window = &run->window;
	size_t left = window->size - run->position;
	if (left >= wanted)
		return true;
	if (left)
		memmove(window->data, window->data + run->position, left);
	window->size = left;
	run->position = 0;

	size_t size = MIN(MAX(wanted, READ_SIZE) - left, run->end - run->next);
	uint8_t *room = buffer_reserve(window, size);
	if (!room)
		return FAIL_MEMORY(err);
	ssize_t got = file_read_at(spill->fd, room, size, run->next);
	if (got < 0 || left + (size_t)got < wanted)
		return fail(got < 0 ? errno : EIO, err);
	window->size += (size_t)got;
	run->next += (size_t)got;
	return true;
}

static bool read_head(const struct spill *spill, struct run *run, struct error *err)
{
	if (!fill_window(spill, run, sizeof run->head, err))
		return false;
	memcpy(&run->head, run->window.data + run->position, sizeof run->head);
	run->position += sizeof run->head;
	if (!fill_window(spill, run, run->head.raw.size, err))
		return false;
	run->head.raw.data = run->window.data + run->position;
	run->position += run->head.raw.size;
	return true;
}

static bool goes_before(const struct run *a, const struct run *b)
{
	return moment_before(a->head.moment, b->head.moment);
}

static void swap_runs(struct run *runs, size_t a, size_t b)
{
	struct run kept = runs[a];
	runs[a] = runs[b];
	runs[b] = kept;
}

static bool write_run(struct spill *spill, struct sorter *sorter, struct error *err)
{
	SCOPED(buffer) struct buffer pending = { 0 };
	for (const struct timed_record *record; (record = sorter_pop(sorter));) {
		buffer_append(&pending, record, sizeof *record);
		buffer_append(&pending, record->raw.data, record->raw.size);
		if (pending.failed)
			return FAIL_MEMORY(err);
		if (pending.size < WRITE_SIZE && sorter_peek(sorter))
			continue;
		if (!file_write_at(spill->fd, pending.data, pending.size, spill->size))
			return fail(errno, err);
		spill->size += pending.size;
		pending.size = 0;
	}
	return true;
}

bool spill_take(struct spill *spill, struct sorter *sorter, struct error *err)
{
	if (!spill->runs.count)
		spill->size = 0;
	uint64_t start = spill->size;
	if (!sorter_release(sorter, UINT64_MAX, err) || !write_run(spill, sorter, err))
		return false;
	if (start == spill->size)
		return true;
	if (!ARRAY_PUSH(&spill->runs, (struct run){ .next = start, .end = spill->size }))
		return FAIL_MEMORY(err);

	struct run *runs = spill->runs.items;
	size_t at = spill->runs.count - 1;
	if (!read_head(spill, &runs[at], err))
		return false;
	for (; at && goes_before(&runs[at], &runs[(at - 1) / 2]); at = (at - 1) / 2)
		swap_runs(runs, at, (at - 1) / 2);
	return true;
}

const struct timed_record *spill_peek(const struct spill *spill)
{
	return spill->runs.count ? &spill->runs.items[0].head : NULL;
}

bool spill_advance(struct spill *spill, struct error *err)
{
	struct run *runs = spill->runs.items;
	if (runs[0].next == runs[0].end && runs[0].position == runs[0].window.size) {
		buffer_free(&runs[0].window);
		runs[0] = runs[--spill->runs.count];
	} else if (!read_head(spill, &runs[0], err)) {
		return false;
	}

	for (size_t at = 0, child; (child = 2 * at + 1) < spill->runs.count; at = child) {
		child += child + 1 < spill->runs.count &&
			 goes_before(&runs[child + 1], &runs[child]);
		if (!goes_before(&runs[child], &runs[at]))
			break;
		swap_runs(runs, at, child);
	}
	return true;
}

size_t spill_run_count(const struct spill *spill)
{
	return spill->runs.count;
}
