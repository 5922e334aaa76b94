/* cut_cause: tells from the end of a walk why it did not reach the thread's start. */
#pragma once

#include "format/record.h"
#include "profile/cut.h"
#include "unwind/unwind.h"

/* For a walk by rules that is not whole. */
enum cut cut_cause_of_walk(const struct record *sample, const struct unwind_output *output);

/* For one that was cut by `cause`, and that the kernel's walk did not make whole either. */
enum cut cut_cause_after_join(enum cut cause, bool got_further, bool hit_depth_limit);
