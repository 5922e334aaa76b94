/*
 * crasher MS: makes a page fault about every 2 ms for that long, prints the time just before each,
 * and then crashes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

void tick(char *page)
{
	*page = 1;
}
void crash(void)
{
	*(volatile char *)8 = 1;
}

int main(int count, char **words)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	for (long long end = now() + atol(words[count - 1]) * 1000000; now() < end; usleep(2000)) {
		char *page = mmap(0, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		printf("%lld\n", now());
		tick(page);
		munmap(page, 1);
	}
	fflush(stdout);
	crash();
}
