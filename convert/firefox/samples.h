/*
 * samples: a track's table of samples.
 *
 * The viewer counts a sample wholly or not at all in a range of time, so a wait is cut into pieces,
 * each a sample at its own start.
 */
#pragma once

#include "convert/firefox/track_writer.h"

/* Whether weights are nanoseconds. */
bool firefox_weighs_time(const struct timeline *timeline);

MUST_CHECK bool firefox_put_samples(const struct track_writer *writer, struct error *err);
