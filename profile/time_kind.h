/* time_kind: what a thread did in the time that a sample stands for. */
#pragma once

#include "base/macros.h"

/* All but the first are spans: their weight is nanoseconds that end at the sample's time. */
enum time_kind {
	TIME_SAMPLED,	/* an ordinary sample */
	TIME_UNSAMPLED, /* it ran where no sample shows it */
	TIME_UNKNOWN,	/* no record tells whether it ran or waited */
	TIME_WAITING,	/* the recording does not tell why */
	TIME_BLOCKED,
	TIME_PREEMPTED,
	TIME_KINDS,
};

static inline bool time_is_wait(enum time_kind kind)
{
	return kind >= TIME_WAITING;
}
