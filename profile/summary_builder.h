/*
 * summary_builder: adds to a summary, and finds what it holds already.
 * The calls that give an index give NO_INDEX on failure.
 */
#pragma once

#include "profile/profile.h"
#include "profile/row_table.h"

/* Zeroed, apart from `summary`, is the builder of an empty summary. */
struct summary_builder {
	struct summary *summary;
	struct intern events, threads, modules, locations; /* numbered as in the summary */

	/* summary_builder_finish() moves the rows and the lists of callers into the summary. */
	struct stack_table stacks;
	struct row_table rows;
};

void summary_builder_free(struct summary_builder *builder);

void error_set_weight_overflow(struct error *err, const char *event);

/* Adds its samples and weight to those of the event with that name. */
uint32_t summary_add_event(struct summary_builder *builder, struct summary_event event,
			   struct error *err);
uint32_t summary_add_thread(struct summary_builder *builder, struct summary_thread thread,
			    struct error *err);
uint32_t summary_add_module(struct summary_builder *builder, struct summary_module module,
			    struct error *err);

/* Events are matched by name, and locations by module, offset and names. `numbers`, if not NULL, is
 * replaced with where those of `other` went. */
MUST_CHECK bool summary_merge(struct summary_builder *builder, const struct summary *other,
			      struct renumbering *numbers, struct error *err);

/* Moves the lists of callers of `stacks` to the end of the summary's. */
MUST_CHECK bool summary_take_callers(struct summary *summary, struct stack_table *stacks,
				     struct error *err);

/* Hands the lists of callers and the rows to the summary, which must have none yet. */
MUST_CHECK bool summary_builder_finish(struct summary_builder *builder, struct error *err);
