/* damage: decides whether reading goes on after a fault, and keeps account of what was dropped. */
#pragma once

#include "reader/reader.h"

struct damage {
	const struct reader_options *options;
	const char *file; /* the one being read */
	uint64_t count;
	struct buffer summary;
};

static inline bool error_is_damage(const struct error *err)
{
	return err->status == STATUS_MALFORMED || err->status == STATUS_TRUNCATED;
}

/* Whether salvaging is on and can get past `err`. Marks `err` if --salvage would have helped. */
MUST_CHECK bool damage_is_tolerable(const struct damage *damage, struct error *err);

/* Counts a tolerated fault. `outcome` says what was done about it, and may be NULL. */
void damage_add(struct damage *damage, struct error *err, const char *outcome, ...)
	PRINTF_LIKE(3, 4);

/* Counts the fault if it is tolerable, and says whether it is. */
MUST_CHECK static inline bool damage_tolerate(struct damage *damage, struct error *err)
{
	if (!damage_is_tolerable(damage, err))
		return false;
	damage_add(damage, err, NULL);
	return true;
}

/* Reports a harmless quirk to a check. Other readers ignore it. */
void damage_note(const struct damage *damage, uint64_t offset, const char *format, ...)
	PRINTF_LIKE(3, 4);

/*
 * Whether records that may be damaged are dropped. A conversion drops them to be safe; a check only
 * lists faults, and keeps them.
 */
static inline bool damage_drops_suspects(const struct damage *damage)
{
	return damage->options->salvage && !damage->options->findings;
}

/* The one warning about all that was dropped. */
MUST_CHECK bool damage_summarize(struct damage *damage, struct error *err);
