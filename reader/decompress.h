/*
 * decompress: gzip, xz and zstd, piece by piece.
 *
 * These go straight to the libraries that libarchive itself uses, because its filters skip gzip's
 * CRC, can't bound a dictionary, and discard the last 64 KB that they decoded from truncated data.
 */
#pragma once

#include "reader/budget.h"
#include "reader/identify.h"

/* Borrows `from` and `budget`. Release it with its `free`. */
struct producer *decompress_open(enum content content, struct window *from, struct budget *budget,
				 struct error *err);

/* Describes an error code of libzstd, and gives false. */
bool decompress_fail_zstd(size_t code, struct error *err);
