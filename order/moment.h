/* moment: a record's place in time order. Records of equal time keep the order of the file. */
#pragma once

#include "base/macros.h"

struct moment {
	uint64_t time, serial;
};

#define LAST_MOMENT ((struct moment){ UINT64_MAX, UINT64_MAX })

static inline bool moment_before(struct moment a, struct moment b)
{
	return a.time < b.time || (a.time == b.time && a.serial < b.serial);
}

static inline struct moment moment_min(struct moment a, struct moment b)
{
	return moment_before(a, b) ? a : b;
}

static inline struct moment moment_max(struct moment a, struct moment b)
{
	return moment_before(a, b) ? b : a;
}
