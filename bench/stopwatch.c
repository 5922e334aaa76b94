/*
 * stopwatch: runs a command, drains its output, and says what it cost.
 *
 * Usage: stopwatch PREFIX COMMAND...
 *
 * The command's standard output is the FIFO PREFIX.pipe, which a tool that insists on a file name
 * can open too. PREFIX.cost receives wall seconds, CPU seconds, peak bytes and bytes of output.
 *
 * This is a program of its own because the kernel charges a child with the peak memory of the
 * process that forked it: started from Python, nothing would measure under 10 MB.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void open_fifo(const char *path, int ends[2])
{
	unlink(path);
	if (mkfifo(path, 0600) || (ends[0] = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0 ||
	    (ends[1] = open(path, O_WRONLY | O_CLOEXEC)) < 0 || fcntl(ends[0], F_SETFL, 0))
		err(125, "%s", path);
}

static long long drain(int fd)
{
	static char bytes[256 << 10];
	long long total = 0;
	for (ssize_t got; (got = read(fd, bytes, sizeof bytes)); total += got)
		if (got < 0)
			err(125, "read");
	return total;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(125, "usage: stopwatch PREFIX COMMAND...");
	char path[PATH_MAX];
	int ends[2];
	snprintf(path, sizeof path, "%s.pipe", argv[1]);
	open_fifo(path, ends);

	double start = now();
	pid_t child = fork();
	if (child < 0)
		err(125, "fork");
	if (!child) {
		if (dup2(ends[1], STDOUT_FILENO) >= 0)
			execvp(argv[2], argv + 2);
		err(127, "%s", argv[2]);
	}
	close(ends[1]);
	long long output = drain(ends[0]);
	int status;
	struct rusage usage;
	if (wait4(child, &status, 0, &usage) < 0)
		err(125, "wait");
	double wall = now() - start;

	snprintf(path, sizeof path, "%s.cost", argv[1]);
	FILE *cost = fopen(path, "we");
	if (!cost)
		err(125, "%s", path);
	fprintf(cost, "%f %f %lld %lld\n", wall, seconds(usage.ru_utime) + seconds(usage.ru_stime),
		usage.ru_maxrss * 1024LL, output);
	if (fclose(cost))
		err(125, "%s", path);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
