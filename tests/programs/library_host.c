/*
 * library_host HOW LIBRARY MILLISECONDS: loads numbered.c as a library, says "done", and runs it.
 * HOW is "file", "unlinked" at once, "memfd", or "closed-memfd".
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int count, char **words)
{
	if (count != 4)
		return 2;
	const char *how = words[1], *path = words[2];
	char link[32];
	int memfd = strstr(how, "memfd") ? memfd_create("library", 0) : -1;
	if (memfd >= 0) {
		if (sendfile(memfd, open(path, O_RDONLY), NULL, 1 << 30) < 0 || unlink(path))
			return 1;
		snprintf(link, sizeof link, "/proc/self/fd/%d", memfd);
		path = link;
	}
	void *library = dlopen(path, RTLD_NOW);
	if (!library || (!strcmp(how, "unlinked") && unlink(path)) ||
	    (!strcmp(how, "closed-memfd") && close(memfd)))
		return 1;
	void (*outer)(long) = (void (*)(long))dlsym(library, "outer_1");
	puts("done");
	fflush(stdout);
	outer(atol(words[3]));
	return 0;
}
