/* identify: tells from its first bytes what an input is. Names of files play no part. */
#pragma once

#include "reader/window.h"

enum {
	SIGNATURE_SIZE = 8, /* of the longest */
};

enum content {
	CONTENT_FOREIGN,
	CONTENT_RECORDING,
	CONTENT_GZIP,
	CONTENT_XZ,
	CONTENT_ZSTD,
	CONTENT_BZIP2,
	CONTENT_TAR,
	CONTENT_ZIP,
};

/* Consumes nothing. An input that ends inside a signature counts as that kind of content. */
enum content identify(struct window *window);

const char *content_name(enum content content);

static inline bool content_is_archive(enum content content)
{
	return content == CONTENT_TAR || content == CONTENT_ZIP;
}

/* Says what foreign bytes look like, and what to do about it. */
void identify_explain(struct bytes head, struct error *err);

/* Whether the bytes, up to the first 512, could be lines of text. */
bool identify_text(struct bytes bytes);

/* The length of the first line, or of as much of it as fits in a message. */
int identify_quote_length(struct bytes text);
