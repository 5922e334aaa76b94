/*
 * settler: does all for a sample that depends on the samples before it, and so needs time order.
 *
 * It chooses the events, turns counter values into increases, derives waits, and only then holds
 * the samples whose user frames come later. What it has settled goes to the resolvers.
 */
#pragma once

#include "profile/census.h"
#include "profile/deferred.h"
#include "profile/derived_waits.h"
#include "profile/resolver_pool.h"
#include "profile/weights.h"

/* Decided at an event's first sample, when a stream has told its name. */
struct event_choice {
	bool is_decided, is_wanted;
};

struct settler {
	const struct resolver_setup *setup;
	struct resolver_pool *pool;
	struct census *census;
	bool is_filtered;

	ARRAY(struct event_choice) choices;
	struct weights weights;
	struct deferred deferred;
	struct derived_waits waits;
	ARRAY(struct settled_sample) settled; /* of one record */
	struct sample_place next;
	struct buffer scratch;
};

/* Borrows all three. `settler` must not move afterwards. */
void settler_init(struct settler *settler, const struct resolver_setup *setup,
		  struct resolver_pool *pool, struct census *census);
void settler_free(struct settler *settler);

enum sample_route {
	ROUTE_RESOLVE, /* it needs no settling */
	ROUTE_SETTLE,
	ROUTE_DROP, /* its event is left out */
};

enum sample_route settler_route(const struct settler *settler, const struct raw_record *sample);

/* Both take records in time order. Any sample may be added, whatever its route. */
MUST_CHECK bool settler_add_sample(struct settler *settler, const struct timed_record *sample,
				   struct error *err);
MUST_CHECK bool settler_add_other(struct settler *settler, const struct record *record,
				  struct moment moment, struct error *err);

/* Gives up on the user frames that have not come, and ends open waits. */
MUST_CHECK bool settler_finish(struct settler *settler, struct error *err);
