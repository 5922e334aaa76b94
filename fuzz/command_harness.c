/* One command for each recording, which its size chooses. Much quicker than running them all. */
#include "fuzz/commands.h"
#include "fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t count = 1;
	while (command_form_at(count))
		count++;
	harness_salvage(command_form_at(size / 8 % count), (struct bytes){ data, size });
	return 0;
}
