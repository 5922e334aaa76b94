/* loss_times: when samples were lost, as far as records tell, in bounded memory. Zeroed is empty.
 */
#pragma once

#include "base/array.h"

/* The kernel reports a loss at its end, once the ring has room again. */
struct timed_loss {
	uint64_t time, count;
};

struct loss_times {
	ARRAY(struct timed_loss); /* in time order */
	uint64_t grain_ns; /* losses closer together than this count as one, at the first's time */
};

/* In time order. False when memory runs out. */
MUST_CHECK bool loss_times_add(struct loss_times *times, struct timed_loss loss);
