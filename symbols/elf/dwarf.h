/*
 * dwarf: the inlined frames and source lines of one image.
 *
 * Only the units that are asked about are read. DWARF that can't be read gets one warning.
 * One thread calls at a time.
 */
#pragma once

#include "symbols/find/finder.h"

struct dwarf;

/* Borrows the first three. `dwarf` is NULL if there is none to use. `path` is the recorded one. */
MUST_CHECK bool dwarf_open(const struct elf_files *files, const char *path,
			   const struct symbol_options *options, unsigned jobs,
			   struct dwarf **dwarf, struct error *err);
void dwarf_free(struct dwarf *dwarf); /* accepts NULL */

/*
 * The frames at one address, innermost first. Inlined ones without a name are left out, but the
 * last frame's function may be NULL.
 */
struct frame_span {
	bool is_wanted; /* the caller sets this */
	const struct source_frames *frames;
	size_t first, count;
	struct dwarf_index *index; /* where they were found */
	struct dwarf_unit *unit;
};

/* Sets the wanted spans that a unit describes. They are valid until the next call. */
MUST_CHECK bool dwarf_frames(struct dwarf *dwarf, const uint64_t *addresses, size_t count,
			     unsigned jobs, struct frame_span *spans, struct error *err);

/* Whether a part that was needed so far is missing or damaged. The user has been warned. */
bool dwarf_is_incomplete(const struct dwarf *dwarf);

/*
 * Whether the frames may belong to another function than `symbol`, with which that was folded.
 * `is_shared` says whether the address also has symbols of other names.
 */
MUST_CHECK bool dwarf_is_of_other_function(struct dwarf *dwarf, struct frame_span span,
					   const char *symbol, bool is_shared, bool *is_other,
					   struct error *err);

/* Fills ELF_DWO_BUNDLE with the .dwo files that can be found, and that no .dwp file replaces. */
MUST_CHECK bool dwarf_bundle_dwo_files(struct elf_files *files, const char *path,
				       const struct symbol_options *options, struct error *err);
