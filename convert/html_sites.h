/*
 * html_sites: numbers all that the page tells apart in a frame: its function, kind, module and
 * line.
 *
 * Each function that gives a number gives NO_INDEX when memory runs out.
 */
#pragma once

#include "profile/frame_labels.h"

struct site {
	uint32_t name;
	uint32_t module;     /* as in a ranking by module, so a marker is its own */
	uint32_t file, line; /* both 0 when unknown */
	uint16_t kind;	     /* an enum frame_kind */
	uint16_t only_waits; /* on behalf of its caller: see frame_only_waits() */
};

/* Zeroed, apart from `finds_waiters`, is empty. */
struct sites {
	bool finds_waiters;
	struct intern names, modules; /* valid UTF-8 without control characters */
	struct intern files;	      /* paths, with any bytes */
	struct intern all;
	struct buffer text;
};

void sites_free(struct sites *sites);

static inline const struct site *sites_at(const struct sites *sites, uint32_t number)
{
	return (const struct site *)sites->all.entries.items[number].data;
}

uint32_t sites_add_thread(struct sites *sites, const char *comm);

/* Gives each location's sites. `of_locations` starts zeroed; free it also after a failure. */
MUST_CHECK bool sites_add_locations(struct sites *sites, const struct summary *summary,
				    struct location_labels *of_locations, struct error *err);
