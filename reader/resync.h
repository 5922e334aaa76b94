/*
 * resync: finds the edges of a damaged stretch among records.
 * In doubt it gives up a record, because a lost sample is reported and an invented one is not.
 */
#pragma once

#include "format/recording.h"
#include "reader/window.h"

/* Moves past at least one byte, to where several valid records follow each other, or to the end. */
void resync_skip(struct window *window, const struct recording *recording);

/*
 * Whether the damage that starts with the bytes `after` a record seems to have begun inside it.
 * `earlier` is the time of a record before it, or 0.
 */
bool resync_suspects(const struct record *record, uint64_t earlier, struct bytes after,
		     bool big_endian);
