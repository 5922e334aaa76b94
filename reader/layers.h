/* layers: takes the compression off an input, however often it was applied. */
#pragma once

#include "reader/budget.h"
#include "reader/identify.h"

/* Zeroed is empty. */
struct layers {
	struct window *top;   /* what is inside them all */
	enum content content; /* of `top`: a recording, an archive, or foreign */
	struct layer *innermost;
	struct budget *budget;
};

/* Borrows `from` and `budget`. Drop the layers also after a failure. */
MUST_CHECK bool layers_peel(struct layers *layers, struct window *from, struct budget *budget,
			    struct error *err);

/* For SCOPED(layers). */
void drop_layers(struct layers *layers);
