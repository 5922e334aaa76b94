/* Passes once through each kind of frame that is hard to unwind. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile size_t sink = 24;

static void on_signal(int number)
{
	sink += (size_t)number + (size_t)atoi("1"); /* any call will do */
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void *in_thread(void *argument)
{
	return argument;
}

APART static void with_alloca(void)
{
	char *room = alloca(sink);
	memset(room, 1, sink);
	sink += (size_t)room[3];
}

APART static void realigned(void)
{
	_Alignas(64) int numbers[] = { 3, 1, 2 };
	qsort(numbers, 3, sizeof *numbers, compare);
	sink += (size_t)numbers[0];
}

APART __attribute__((noreturn)) static void never_returns(void)
{
	exit(0);
}

APART static void ends_in_a_call(void)
{
	sink++;
	never_returns();
}

int main(void)
{
	struct timespec now;
	pthread_t thread;
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	with_alloca();
	realigned();
	clock_gettime(CLOCK_MONOTONIC, &now);
	if (!pthread_create(&thread, NULL, in_thread, NULL))
		pthread_join(thread, NULL);
#ifndef MAIN_RETURNS
	ends_in_a_call();
#endif
}
