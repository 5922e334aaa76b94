/*
 * Runs code straight from a file, as a loader does for the libraries in a zip. After the file's
 * path, each three arguments give the offset and size of some code, and a function's distance into
 * it.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

int main(int count, char **words)
{
	int fd = open(words[1], O_RDONLY);
	for (int i = 2; i + 2 < count; i += 3) {
		char *code = mmap(NULL, (size_t)atol(words[i + 1]), PROT_READ | PROT_EXEC,
				  MAP_PRIVATE, fd, atol(words[i]));
		if (code == MAP_FAILED)
			return 1;
		((void (*)(long))(code + atol(words[i + 2])))(100 * 1000 * 1000);
	}
	return 0;
}
