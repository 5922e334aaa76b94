/*
 * chain: the best call chain that a sample allows, from its recorded chain, its copy of the user
 * stack or its branch records.
 *
 * The result has the form of a recorded chain: leaf first, with context markers. The address after
 * a marker is where execution stood, and every other is a return address; so a marker is repeated
 * before a frame that a signal interrupted. A chain known to be cut ends with CHAIN_TRUNCATED.
 */
#pragma once

#include "profile/machine.h"

struct chain_builder;

/* Borrows both. */
struct chain_builder *chain_builder_new(struct machine *machine, const struct recording *recording,
					struct error *err);
void chain_builder_free(struct chain_builder *builder); /* accepts NULL */

/* `chain` borrows from the record or the builder until the next call. It may be empty. */
MUST_CHECK bool chain_build(struct chain_builder *builder, const struct thread *thread,
			    const struct record *sample, struct words *chain, struct error *err);

/* What to do about the chains that were cut so far, or NULL if none was. */
const char *chain_builder_advice(const struct chain_builder *builder);
