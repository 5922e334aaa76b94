/* A recording that arrives through a pipe: the pipe layout streams, and any other is spooled. */
#include "fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	harness_convert((struct bytes){ data, size }, THROUGH_PIPE);
	return 0;
}
