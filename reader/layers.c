#include "reader/layers.h"

#include "reader/archive.h"
#include "reader/decompress.h"

#include <stdlib.h>

struct layer {
	struct window window;
	struct layer *outer;
};

static bool add_layer(struct layers *layers, struct error *err)
{
	struct layer *layer = calloc(1, sizeof *layer);
	if (!layer)
		return FAIL_MEMORY(err);
	if (!budget_descend(layers->budget, err)) {
		free(layer);
		return false;
	}
	layers->budget->is_dense |= layers->content != CONTENT_GZIP;
	layer->outer = layers->innermost;
	layers->innermost = layer;
	layer->window.producer =
		(layers->content == CONTENT_BZIP2 ? archive_producer_open : decompress_open)(
			layers->content, layers->top, layers->budget, err);
	layers->top = &layer->window;
	return layer->window.producer;
}

bool layers_peel(struct layers *layers, struct window *from, struct budget *budget,
		 struct error *err)
{
	*layers = (struct layers){ .top = from, .budget = budget };
	for (;;) {
		layers->content = identify(layers->top);
		if (layers->content == CONTENT_FOREIGN)
			return window_ended_well(layers->top, err);
		if (layers->content == CONTENT_RECORDING || content_is_archive(layers->content))
			return true;
		if (!add_layer(layers, err))
			return false;
	}
}

void drop_layers(struct layers *layers)
{
	while (layers->innermost) {
		struct layer *layer = layers->innermost;
		layers->innermost = layer->outer;
		layers->budget->depth--;
		if (layer->window.producer)
			layer->window.producer->free(layer->window.producer);
		drop_window(&layer->window);
		free(layer);
	}
}
