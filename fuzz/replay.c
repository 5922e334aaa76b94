/* replay: gives a harness each file named, and each file in each folder named. Needs no fuzzer. */
#include "base/file.h"
#include "base/scoped.h"
#include "fuzz/harness.h"

#include <ftw.h>
#include <stdio.h>

enum {
	LARGEST_INPUT = 64 << 20,
	OPEN_FOLDERS = 8,
	MOST_DESCRIPTORS = 16,
};

static size_t replayed;

static int lowest_free_descriptor(void)
{
	SCOPED(fd) int fd = dup(STDERR_FILENO);
	return fd;
}

static int replay(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	(void)status;
	(void)where;
	if (kind != FTW_F)
		return 0;
	fprintf(stderr, "%s\n", path);
	SCOPED(buffer) struct buffer contents = { 0 };
	harness_expect(file_read_path(path, LARGEST_INPUT, &contents), "the input can be read");
	harness_run_on_copy((struct bytes){ contents.data, contents.size });
	harness_expect(lowest_free_descriptor() < MOST_DESCRIPTORS, "no descriptors leak");
	replayed++;
	return 0;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (nftw(argv[i], replay, OPEN_FOLDERS, 0)) {
			perror(argv[i]);
			return EXIT_FAILURE;
		}
	}
	printf("replayed %zu inputs\n", replayed);
	return replayed ? EXIT_SUCCESS : EXIT_FAILURE;
}
