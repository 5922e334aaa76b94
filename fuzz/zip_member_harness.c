/* A zip that a recording maps: whatever is found at an offset must be the bytes that lie there. */
#include "base/file.h"
#include "base/scoped.h"
#include "fuzz/harness.h"
#include "symbols/find/zip_member.h"

enum {
	OFFSET_COUNT = 4,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = harness_file((struct bytes){ data, size });
	elf_version(EV_CURRENT);
	for (size_t i = 1; i <= OFFSET_COUNT; i++) {
		uint64_t offset = size * i / (OFFSET_COUNT + 1);
		SCOPED(elf_file) struct elf_file file = { 0 };
		struct error err;
		harness_expect(zip_member_open(&file, file_open_regular(path), offset, NULL, &err),
			       "opening does not fail");
		if (!elf_file_is_open(&file))
			continue;
		uint64_t start = file.zip.start;
		struct bytes copy = elf_file_bytes(&file, 0, (uint64_t)file.status.st_size);
		harness_expect(start && offset - start < copy.size && start + copy.size <= size,
			       "the member holds the offset, and lies in the zip");
		harness_expect(!memcmp(copy.data, data + start, copy.size), "the copy is exact");
	}
	return 0;
}
