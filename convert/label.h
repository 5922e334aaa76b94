/* label: a key and value that the user attaches to an output. */
#pragma once

#include "base/buffer.h"

struct label {
	const char *key, *value;
};

/* As members of the object that is open in `out`. */
void labels_put_json(struct buffer *out, const struct label *labels, size_t count);
