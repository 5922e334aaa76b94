#include "reader/extent.h"

#include "base/file.h"
#include "reader/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

struct extent extent_part(struct extent whole, uint64_t at, uint64_t size)
{
	at = MIN(at, whole.size);
	return (struct extent){ whole.fd, whole.offset + at, MIN(size, whole.size - at) };
}

bool extent_read(struct extent extent, uint64_t at, void *data, size_t size, struct error *err)
{
	ssize_t got = file_read_at(extent.fd, data, size, extent.offset + at);
	if (got < 0)
		return FAIL_OS(err, errno, "can't read");
	if ((size_t)got < size)
		return FAIL(err, STATUS_TRUNCATED, "the file shrank while it was being read");
	return true;
}

static ssize_t read_seekable(struct producer *producer, void *data, size_t size, struct error *err)
{
	struct extent_producer *self = (struct extent_producer *)producer;
	size = (size_t)MIN(size, self->extent.size - self->done);
	if (!extent_read(self->extent, self->done, data, size, err))
		return -1;
	self->done += size;
	return (ssize_t)size;
}

static ssize_t read_as_it_comes(struct producer *producer, void *data, size_t size,
				struct error *err)
{
	struct extent_producer *self = (struct extent_producer *)producer;
	for (;;) {
		ssize_t got = read(self->extent.fd, data, size);
		if (got >= 0) {
			self->done += (size_t)got;
			return got;
		}
		if (!file_may_retry(self->extent.fd, POLLIN)) {
			error_set_os(err, errno, "can't read");
			return -1;
		}
	}
}

struct extent_producer extent_producer_over(struct extent extent)
{
	return (struct extent_producer){
		.producer.read = extent.size == UNKNOWN_SIZE ? read_as_it_comes : read_seekable,
		.extent = extent,
	};
}

static bool spool_write(struct spool *spool, struct bytes bytes, struct error *err)
{
	if (bytes.size > LIMIT_SPOOL_BYTES - spool->size) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
			  "the input needs a temporary copy past the limit of %" PRIu64 " GiB",
			  LIMIT_SPOOL_BYTES >> 30);
		error_hint(err, "unpack it into a file, and name that");
		return false;
	}
	if (!file_write(spool->fd, bytes.data, bytes.size)) {
		error_set_os(err, errno, "can't write a temporary copy of the input");
		error_hint(err, "set TMPDIR to a folder with room for the unpacked recording");
		return false;
	}
	spool->size += bytes.size;
	notify_progress(spool->notifier, "unpacking", spool->size, 0);
	return true;
}

bool spool_add(struct spool *spool, struct window *from, struct extent *copy, struct error *err)
{
	if (spool->fd < 0)
		spool->fd = file_open_temporary(err);
	if (spool->fd < 0)
		return false;
	uint64_t start = spool->size;
	while (window_fill(from, 1)) {
		if (!spool_write(spool, window_bytes(from), err))
			return false;
		from->start = from->end;
	}
	*copy = (struct extent){ spool->fd, start, spool->size - start };
	return true;
}
