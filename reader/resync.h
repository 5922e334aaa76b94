/*
 * resync: finds where damage among records starts and ends. When in doubt it drops a record,
 * because a lost sample is reported, while a false one would go unnoticed.
 */
#pragma once

#include "format/recording.h"
#include "reader/window.h"

/* Moves past at least one byte, to where several valid records follow each other, or to the end. */
void resync_skip(struct window *window, const struct recording *recording);

/*
 * The bytes `after` a record are damaged. Says whether the damage seems to start inside the record.
 * `earlier` is the time of a record before it, or 0.
 */
bool resync_suspects(const struct record *record, uint64_t earlier, struct bytes after,
		     bool big_endian);
