/* naming: gives the locations of a stack table their functions, each once. */
#pragma once

#include "profile/stack_table.h"

/* Names the locations that have no frames yet. Modules load side by side, on `jobs` threads. */
MUST_CHECK bool name_locations(struct stack_table *table, unsigned jobs, struct error *err);
