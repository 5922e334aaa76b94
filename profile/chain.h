/*
 * chain: the best call chain that a sample allows, from its recorded chain, its copy of the user
 * stack or its branch records.
 *
 * The result has the form of a recorded chain: leaf first, with context markers. The address after
 * a marker is where execution stood, and every other is a return address; so a marker is repeated
 * before a frame that a signal interrupted. A chain known to be cut ends as cut_encode() writes.
 */
#pragma once

#include "profile/address_space.h"
#include "profile/cut.h"

enum {
	/* A record holds under 8,192 words, and unwinding may add as many. */
	CHAIN_MOST_ENTRIES = 2 * 8192 + CUT_MOST_WORDS,
};

struct chain_builder;

/* Borrows `recording`. */
struct chain_builder *chain_builder_new(const struct recording *recording, struct error *err);
void chain_builder_free(struct chain_builder *builder); /* accepts NULL */

/* Where user code stood when the sample was taken. False if the sample does not say. */
bool chain_user_pc(const struct chain_builder *builder, const struct record *sample, uint64_t *pc);

/* `chain` lies in the record, or at the start of `room`. It may be empty. */
MUST_CHECK bool chain_build(struct chain_builder *builder, const struct address_space *space,
			    const struct record *sample, uint64_t room[static CHAIN_MOST_ENTRIES],
			    struct words *chain, enum cut *cut, struct error *err);

/* Where the walk of a cut chain stopped. */
struct cut_place chain_cut_place(const struct address_space *space, struct words chain);
