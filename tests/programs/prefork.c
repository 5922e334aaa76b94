/*
 * A server's master process. It starts two workers and a grandchild, prints their pids, and then
 * does nothing. For each SIGUSR1, a worker causes 200 page faults in serve() and prints "done".
 *
 * "guarded" makes the second worker one that only root may trace.
 * "forking" has each worker start the next, 2 ms later, until there are 12 more.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	FAULTS = 200,
	LATE_WORKERS = 12,
};

__attribute__((noinline)) static void serve(char *pages, long page_size)
{
	for (int i = 0; i < FAULTS; i++)
		((volatile char *)pages)[i * page_size] = 1;
}

static void handle_request(void)
{
	long page_size = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, FAULTS * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, FAULTS * page_size, MADV_NOHUGEPAGE);
	serve(pages, page_size);
	dprintf(1, "done\n");
}

static void start_worker(int is_guarded, int descendants)
{
	if (fork())
		return;
	while (descendants-- && !fork())
		usleep(2000);
	if (is_guarded)
		prctl(PR_SET_DUMPABLE, 0);
	dprintf(1, "%d\n", getpid());
	sigset_t request;
	sigemptyset(&request);
	sigaddset(&request, SIGUSR1);
	for (int number; !sigwait(&request, &number);)
		handle_request();
	_exit(1);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	start_worker(0, 1);
	start_worker(!strcmp(mode, "guarded"), strcmp(mode, "forking") ? 0 : LATE_WORKERS);
	for (;;)
		pause();
}
