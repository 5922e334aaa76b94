/* cut_tally: counts cut stacks by their cause and by where the walk stopped. */
#pragma once

#include "base/intern.h"
#include "profile/cut.h"
#include "symbols/module.h"

/* Zeroed is empty. It borrows the modules. */
struct cut_tally {
	uint64_t total;
	uint64_t from_copies; /* of those, the ones whose recording holds the copy of the stack */
	struct intern stops;
	ARRAY(uint64_t) counts; /* of each of `stops` */
};

/* Also for SCOPED(cut_tally). */
void drop_cut_tally(struct cut_tally *tally);

/* Both are false when memory runs out. */
MUST_CHECK bool cut_tally_add(struct cut_tally *tally, enum cut cut, struct cut_place place,
			      bool is_from_copy);
MUST_CHECK bool cut_tally_merge(struct cut_tally *tally, const struct cut_tally *other);

/* Merges too, but `tally` then borrows from `texts` in place of the modules. */
MUST_CHECK bool cut_tally_keep(struct cut_tally *tally, const struct cut_tally *other,
			       struct intern *texts, struct error *err);

void cut_tally_hold_modules(const struct cut_tally *tally); /* see module_hold() */

/* Its text is borrowed from the modules. */
struct cut_cause {
	enum cut cut;
	uint64_t samples;
	const char *module;   /* where the most of them stopped, or NULL */
	const char *function; /* where over half of those did, or NULL */
	uint64_t samples_there;
};

enum {
	MOST_CUT_CAUSES = 3,
};

struct cut_report {
	bool has_copies; /* most were unwound when converting */
	size_t count;
	struct cut_cause
		causes[MOST_CUT_CAUSES]; /* the commonest, and others that explain a fifth */
};

/* With `names_functions` it may load symbols. */
MUST_CHECK bool cut_tally_report(const struct cut_tally *tally, bool names_functions,
				 struct cut_report *report, struct error *err);
