/*
 * page_gift: hands pages to a pipe in place of copying them into it.
 *
 * Both ends of a pipe copy under one lock, so with write() they take turns. With vmsplice() the
 * reader alone copies. The pipe, and whatever its reader splices to, keeps the very pages, so they
 * are never written again: the buffer gets fresh ones at the same address.
 */
#pragma once

#include "base/buffer.h"

enum {
	PAGE_GIFT_SIZE = 2 << 20, /* a huge page, which is the cheapest to renew */
};

/* Gives an empty buffer memory that can be handed over. False, and no change, if it can't. */
bool page_gift_prepare(struct buffer *buffer);

/* Whether the buffer still has such memory: growing takes it away. */
bool page_gift_is_ready(const struct buffer *buffer);

/* Sends the contents and empties the buffer. False with errno set on failure. */
MUST_CHECK bool page_gift_send(struct buffer *buffer, int pipe_fd);
