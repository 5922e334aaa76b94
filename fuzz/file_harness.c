/* A recording in a file that can seek. */
#include "fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	harness_convert((struct bytes){ data, size }, THROUGH_FILE);
	return 0;
}
