#include "base/page_gift.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>

static bool renew_pages(uint8_t *memory)
{
	return !madvise(memory, PAGE_GIFT_SIZE, MADV_DONTNEED);
}

bool page_gift_prepare(struct buffer *buffer)
{
	uint8_t *memory = aligned_alloc(PAGE_GIFT_SIZE, PAGE_GIFT_SIZE);
	if (!memory || madvise(memory, PAGE_GIFT_SIZE, MADV_HUGEPAGE) || !renew_pages(memory)) {
		free(memory);
		return false;
	}
	free(buffer->data);
	buffer->data = memory;
	buffer->capacity = PAGE_GIFT_SIZE;
	return true;
}

bool page_gift_is_ready(const struct buffer *buffer)
{
	return buffer->capacity == PAGE_GIFT_SIZE && (uintptr_t)buffer->data % PAGE_GIFT_SIZE == 0;
}

bool page_gift_send(struct buffer *buffer, int pipe_fd)
{
	struct iovec rest = { buffer->data, buffer->size };
	while (rest.iov_len) {
		ssize_t sent = vmsplice(pipe_fd, &rest, 1, 0);
		if (sent < 0 && !file_may_retry(pipe_fd, POLLOUT))
			break;
		rest = (struct iovec){ (uint8_t *)rest.iov_base + MAX(sent, 0),
				       rest.iov_len - (size_t)MAX(sent, 0) };
	}
	/* Where vmsplice() is forbidden this does the work, and otherwise it gives the cause. */
	bool ok = file_write(pipe_fd, rest.iov_base, rest.iov_len);
	int cause = errno;
	buffer->size = 0;
	if (!renew_pages(buffer->data))
		return false;
	errno = cause;
	return ok;
}
