/* quantities: lengths of time and sizes, as flags take them. */
#pragma once

#include "base/macros.h"

/* Such as "2.5s", with ms, s, m, h or d. A bare number has `default_unit`, unless that is NULL. */
MUST_CHECK bool cli_read_time(const char *text, const char *default_unit, uint64_t *ns);

/* Such as "4M" or "4MB", above 0. A bare number counts in `unit`, unless that is 0. */
MUST_CHECK bool cli_read_size(const char *text, uint64_t unit, uint64_t *bytes);
