/* features_json: what a recording says about itself, as the documents of convert/document.h. */
#pragma once

#include "convert/document.h"
#include "format/recording.h"

/* A member for each feature, keyed by its lower-case name, or by "feature_N" for an unknown one. */
json_t *features_json(const struct recording *recording);

/* The value of one section of the feature `number`. */
json_t *feature_json(const struct recording *recording, unsigned number, struct bytes section);

json_t *attr_json(const struct attr *attr);
