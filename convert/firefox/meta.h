/* meta: what a profile says about itself, and how the viewer is to show it. */
#pragma once

#include "convert/firefox.h"

/* `schemas` is the JSON for the markers' types. */
void firefox_put_meta(struct buffer *out, const struct timeline *timeline,
		      const struct recording *recording, const struct firefox_options *options,
		      const struct buffer *schemas);
