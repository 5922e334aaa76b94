/* Every prefix of a valid recording is refused, and salvaged up to its end. */
#include "base/scoped.h"
#include "tests/support/reading.h"

#include <criterion/criterion.h>

/* A passing assertion costs a message to the test runner, and there are very many here. */
#define REQUIRE(condition)                                                                 \
	do {                                                                               \
		if (!(condition))                                                          \
			cr_assert_fail("%s truncated to %zu: %s", name, size, #condition); \
	} while (0)

static bool is_boundary(const struct reading *whole, size_t size)
{
	for (size_t i = 0; i < whole->boundaries.count; i++)
		if (whole->boundaries.items[i] == size)
			return true;
	return false;
}

static bool is_prefix(const struct reading *part, const struct reading *whole)
{
	for (size_t i = 0; i < part->samples.count; i++)
		if (i == whole->samples.count ||
		    part->samples.items[i].hash != whole->samples.items[i].hash)
			return false;
	return true;
}

static size_t samples_before(const struct reading *whole, size_t size)
{
	size_t count = 0;
	while (count < whole->samples.count && whole->samples.items[count].end <= size)
		count++;
	return count;
}

static void try_prefixes(const char *name, bool is_wrapped)
{
	SCOPED(buffer) struct buffer file = load_source_file(name);
	SCOPED(reading)
	struct reading whole = read_bytes((struct bytes){ file.data, file.size }, false);
	cr_assert(whole.status == STATUS_OK && whole.samples.count, "%s", name);
	for (size_t size = 1; size < file.size; size++) {
		SCOPED(reading)
		struct reading strict = read_bytes((struct bytes){ file.data, size }, false);
		SCOPED(reading)
		struct reading rest = read_bytes((struct bytes){ file.data, size }, true);
		REQUIRE(is_prefix(&rest, &whole));
		if (is_wrapped) {
			REQUIRE(strict.status == STATUS_TRUNCATED ||
				strict.status == STATUS_MALFORMED);
			continue;
		}
		REQUIRE(strict.status == STATUS_TRUNCATED ||
			(!strict.status && whole.is_pipe && is_boundary(&whole, size)));
		REQUIRE(rest.status == STATUS_OK);
		REQUIRE(whole.is_compressed || rest.samples.count == samples_before(&whole, size));
	}
}

Test(prefixes, of_files)
{
	try_prefixes("fuzz/seeds/file/big-endian", false);
	try_prefixes("fuzz/seeds/file/payloads", false);
	try_prefixes("fuzz/seeds/file/compressed", false);
}

Test(prefixes, of_pipes)
{
	try_prefixes("fuzz/seeds/pipe/big-endian", false);
	try_prefixes("fuzz/seeds/pipe/payloads", false);
	try_prefixes("fuzz/seeds/pipe/compressed2", false);
}

Test(prefixes, of_a_recording_by_perf)
{
	try_prefixes("corpus/recordings/perf-zstd.data", false);
}

Test(prefixes, of_wrappers)
{
	try_prefixes("fuzz/seeds/archive/gzip", true);
	try_prefixes("fuzz/seeds/archive/xz", true);
	try_prefixes("fuzz/seeds/archive/bzip2", true);
	try_prefixes("fuzz/seeds/archive/zstd", true);
	try_prefixes("fuzz/seeds/archive/zip", true);
}
