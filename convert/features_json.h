/* features_json: what a recording says about itself, as JSON. */
#pragma once

#include "format/recording.h"

#include <jansson.h>

/*
 * An object with a member for each feature, keyed by its lower-case name, or by "feature_N" for an
 * unknown one. The caller owns it; NULL on failure.
 */
json_t *features_json(const struct recording *recording, struct error *err);

/* The same, streamed as by base/json.h. */
void json_put_features(struct buffer *out, const char *key, const struct recording *recording);

/* The value of one section of the feature `number`. */
void json_put_feature(struct buffer *out, const char *key, const struct recording *recording,
		      unsigned number, struct bytes section);

void json_put_attr(struct buffer *out, const char *key, const struct attr *attr);
