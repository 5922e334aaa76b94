#include "fuzz/harness.h"

#include "base/file.h"
#include "base/scoped.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

void harness_fail(const char *expected)
{
	fprintf(stderr, "expected that %s\n", expected);
	abort();
}

static const char *path_of(int fd, char path[static 32])
{
	snprintf(path, 32, "/proc/self/fd/%d", fd);
	return path;
}

const char *harness_file(struct bytes bytes)
{
	static int fd = -1;
	static char path[32];
	if (fd < 0)
		fd = memfd_create("input", MFD_CLOEXEC);
	harness_expect(fd >= 0 && file_write_at(fd, bytes.data, bytes.size, 0) &&
			       !ftruncate(fd, (off_t)bytes.size),
		       "the input can be stored");
	return path_of(fd, path);
}

const char *harness_pipe(struct bytes bytes)
{
	static int ends[2] = { -1, -1 };
	static char path[32];
	drop_fd(&ends[0]);
	harness_expect(!pipe2(ends, O_CLOEXEC | O_NONBLOCK), "a pipe can be made");
	bool fits = file_write(ends[1], bytes.data, bytes.size);
	drop_fd(&ends[1]);
	return fits ? path_of(ends[0], path) : harness_file(bytes);
}
