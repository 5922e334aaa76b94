/*
 * event_names: gives events the names that a recording holds for them. Private to format/.
 *
 * In the pipe layout a name may come before or after its event, so each is remembered. One that
 * is meant for a particular event wins over one that goes by type and config.
 */
#pragma once

#include "format/feature_fields.h"

void event_names_free(struct event_names *names); /* accepts NULL */

/* These take a checked section that lasts as long as the recording. */
MUST_CHECK bool event_names_from_descriptions(struct recording *recording, struct cursor *c,
					      struct error *err);
MUST_CHECK bool event_names_from_tracing_data(struct recording *recording, struct bytes section,
					      struct error *err);
MUST_CHECK bool event_names_from_simpleperf(struct recording *recording, struct cursor *c,
					    struct error *err);

/* Names the events that were added since the last call. */
MUST_CHECK bool event_names_catch_up(struct recording *recording, struct error *err);
