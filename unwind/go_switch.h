/* go_switch: crosses the places where Go's runtime moves to another stack. */
#pragma once

#include "unwind/unwind.h"

/*
 * The last frame of `output` is such a switch, with `rule`, and a walk by frame pointers comes to
 * `next` after it. Appends the caller that the walk skipped, if it did. If nothing shows what lies
 * between the two, `is_crossed` is false and the end of `output` is set.
 */
MUST_CHECK bool go_switch_cross(const struct unwind_input *input, const struct unwind_rule *rule,
				uint64_t next, const struct code_site *next_site,
				struct unwind_output *output, bool *is_crossed, struct error *err);
