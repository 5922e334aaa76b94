/* function_choice: which function a user means by a whole name, a short one, or a part of one. */
#pragma once

#include "profile/ranking.h"

/*
 * The row of a ranking by function that `typed` names. Fails with STATUS_USAGE if none fits it, or
 * if several fit equally well; the error then lists the heaviest of those.
 */
const struct ranked *function_choose(const struct ranking *functions, const char *typed,
				     struct error *err);
