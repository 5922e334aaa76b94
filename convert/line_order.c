#include "convert/line_order.h"

#include "base/byte_sort.h"

#include <stdlib.h>

/* Given that "a" comes before "b", whether "b" comes before "a;". */
static bool comes_between_forms(struct bytes a, struct bytes b)
{
	return b.size > a.size && b.data[a.size] < ';' && !memcmp(a.data, b.data, a.size);
}

/* `open` has room for all labels: those whose first form has a rank, and whose second has none. */
static void rank_forms(struct line_order *order, const struct bytes *texts,
		       const struct numbered_key *sorted, size_t count, uint32_t *open)
{
	uint32_t rank = 0;
	for (size_t i = 0, depth = 0; i < count || depth;) {
		bool opens = i < count && (!depth || comes_between_forms(texts[open[depth - 1]],
									 texts[sorted[i].number]));
		if (i + 2 * PREFETCH_DISTANCE < count) {
			uint32_t later = sorted[i + 2 * PREFETCH_DISTANCE].number;
			__builtin_prefetch(&texts[later]);
			__builtin_prefetch(&order->ranks[2 * (size_t)later]);
			__builtin_prefetch(texts[sorted[i + PREFETCH_DISTANCE].number].data);
		}
		uint32_t label = opens ? (open[depth++] = sorted[i++].number) : open[--depth];
		order->ranks[2 * (size_t)label + !opens] = rank;
		order->texts[rank++] = texts[label];
	}
}

bool line_order_init(struct line_order *order, const struct frame_labels *labels)
{
	size_t count = labels->count;
	*order = (struct line_order){ 1, array_new_table(2 * count + 1, sizeof *order->ranks),
				      array_new_table(2 * count + 1, sizeof *order->texts) };
	while (order->width < 4 && 2 * count > BIT(8 * order->width))
		order->width++;
	struct bytes *texts = array_new_table(count + 1, sizeof *texts);
	for (size_t i = 0; texts && i < count; i++)
		texts[i] = (struct bytes){ (const uint8_t *)labels->items[i].text,
					   labels->items[i].length };
	struct numbered_key *sorted = texts ? byte_sort(texts, count) : NULL;
	uint32_t *open = calloc(count + 1, sizeof *open);
	bool ok = order->ranks && order->texts && sorted && open && count <= INT32_MAX;
	if (ok)
		rank_forms(order, texts, sorted, count, open);
	free(open);
	free(sorted);
	free(texts);
	return ok;
}

void line_order_free(struct line_order *order)
{
	free(order->ranks);
	free(order->texts);
}
