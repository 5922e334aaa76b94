/* Prints how calls end that a stopped thread would see fail or return early. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum {
	WAIT_MS = 150,
};

static int ends[2];
static char bytes[1 << 20];

static void report(const char *name, long result)
{
	printf("%s %ld %d\n", name, result, result < 0 ? errno : 0);
}

static void *read_late(void *unused)
{
	static char piece[1 << 16];
	usleep(WAIT_MS * 1000);
	while (read(ends[0], piece, sizeof piece) > 0)
		usleep(5000);
	return unused;
}

int main(void)
{
	struct epoll_event event;
	report("epoll_wait", epoll_wait(epoll_create1(0), &event, 1, WAIT_MS));

	int pair[2];
	struct timeval timeout = { 0, WAIT_MS * 1000L };
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) ||
	    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout))
		return 1;
	report("recv", recv(pair[0], bytes, 1, 0));

	sigset_t none;
	sigemptyset(&none);
	report("sigtimedwait",
	       sigtimedwait(&none, NULL, &(struct timespec){ 0, WAIT_MS * 1000000L }));

	pthread_t reader;
	if (pipe(ends) || pthread_create(&reader, NULL, read_late, NULL))
		return 1;
	report("write", write(ends[1], bytes, sizeof bytes));
	return 0;
}
