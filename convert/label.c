#include "convert/label.h"

#include "base/json.h"

void labels_put_json(struct buffer *out, const struct label *labels, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		json_put_key(out, labels[i].key);
		json_put_text(out, NULL, labels[i].value);
	}
}
