/*
 * usage: moved_text HOW. Puts anonymous pages in place of `work`, as servers do to get huge pages,
 * prints its pid, and runs that code until a byte or the end comes on standard input.
 *
 * protect: fills writable pages, and then makes them executable.
 * late:    fills pages that were executable from the start, after a while.
 * change:  as the first, but the bytes are no longer the file's.
 * file:    leaves `work` alone, and runs a copy from the private mapping of the file "code".
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	SIZE = 64 << 10, /* a multiple of any size of page */
};

/* The filler keeps other code out of these pages. */
__attribute__((noinline, aligned(SIZE), section(".text.moved"))) static void work(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}
__asm__(".pushsection .text.moved, \"ax\"; .subsection 1; .balign 65536; .popsection");

static char copy[SIZE];

static void *map_from_file(void)
{
	int fd = open("code", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || write(fd, copy, SIZE) != SIZE)
		return MAP_FAILED;
	return mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
}

static char *move(char *text, const char *how)
{
	int is_late = !strcmp(how, "late");
	if (mmap(text, SIZE, PROT_READ | PROT_WRITE | (is_late ? PROT_EXEC : 0),
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != text)
		return MAP_FAILED;
	if (is_late)
		usleep(100000);
	if (!strcmp(how, "change"))
		copy[1000] ^= 1;
	memcpy(text, copy, SIZE);
	__builtin___clear_cache(text, text + SIZE);
	return is_late || !mprotect(text, SIZE, PROT_READ | PROT_EXEC) ? text : MAP_FAILED;
}

int main(int count, char **words)
{
	if (count != 2)
		return 2;
	char *text = (char *)work;
	memcpy(copy, text, SIZE);
	text = strcmp(words[1], "file") ? move(text, words[1]) : map_from_file();
	if (text == MAP_FAILED)
		return 1;
	printf("%d %p\n", getpid(), (void *)text);
	fflush(stdout);
	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0))
		((void (*)(void))text)();
	return 0;
}
