/* A perf-PID.map, as it is read while it grows. */
#include "fuzz/harness.h"
#include "fuzz/jit_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	jit_check(perf_map_parse, (struct bytes){ data, size });
	return 0;
}
