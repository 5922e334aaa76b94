/*
 * Programs that mostly wait. Each prints the seconds that its work took.
 *
 *   switches server THREADS MILLISECONDS ROUNDS   each thread sleeps that long, and works a little
 *   switches ping-pong ROUNDS                     two threads pass a byte to and fro through pipes
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	MOST_THREADS = 10000,
	WORK = 10000, /* about 10 microseconds */
};

static long threads, pause_us, rounds;
static int there[2], back[2];

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *serve(void *own_number)
{
	/* The first sleep spreads the threads evenly over a round. */
	long number = *(long *)own_number;
	for (long round = 0; round < rounds; round++) {
		usleep((useconds_t)(round ? pause_us : pause_us * (number + 1) / threads));
		for (volatile int i = 0; i < WORK;)
			i = i + 1;
	}
	return NULL;
}

static int run_server(void)
{
	static pthread_t pool[MOST_THREADS];
	static long numbers[MOST_THREADS];
	for (long i = 0; i < threads; i++) {
		numbers[i] = i;
		if (i == MOST_THREADS - 1 || pthread_create(&pool[i], NULL, serve, &numbers[i]))
			return 1;
	}
	for (long i = 0; i < threads; i++)
		pthread_join(pool[i], NULL);
	return 0;
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return unused;
}

static int run_ping_pong(void)
{
	pthread_t other;
	char byte = 0;

	/* Waking another CPU takes several times as long, which would hide what recording costs. */
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof one, &one))
		return 1;
	if (pipe(there) || pipe(back) || pthread_create(&other, NULL, echo, NULL))
		return 1;
	for (long round = 0; round < rounds; round++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			return 1;
	close(there[1]);
	return pthread_join(other, NULL);
}

int main(int count, char **words)
{
	int is_server = count == 5 && !strcmp(words[1], "server");
	if (!is_server && (count != 3 || strcmp(words[1], "ping-pong") != 0))
		return 2;
	rounds = strtol(words[count - 1], NULL, 10);
	if (is_server) {
		threads = strtol(words[2], NULL, 10);
		pause_us = 1000 * strtol(words[3], NULL, 10);
	}
	double start = now();
	int status = is_server ? run_server() : run_ping_pong();
	printf("%f\n", now() - start);
	return status;
}
