/*
 * Times its own waits and work: waits ROUNDS [attached]. Prints "NAME NANOSECONDS" for each part,
 * and for its life, which the time of its start follows. With "attached" it says "ready" and reads
 * a line first, and ends on the next line.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
	LOCK_MS = 40,
	PIPE_MS = 24,
	SLEEP_MS = 12,
	COMPUTE_MS = 4,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, held;
static int ends[2];
static volatile long sink;

static long long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void *hold_and_write(void *unused)
{
	pthread_setname_np(pthread_self(), "helper");
	while (!sem_wait(&wanted)) {
		pthread_mutex_lock(&lock);
		sem_post(&held);
		usleep(LOCK_MS * 1000);
		pthread_mutex_unlock(&lock);
		usleep(PIPE_MS * 1000);
		sink += write(ends[1], "x", 1);
	}
	return unused;
}

/* Each does something after its call, so that the compiler keeps its frame. */

__attribute__((noinline)) static void wait_for_lock(void)
{
	sem_post(&wanted);
	sem_wait(&held);
	pthread_mutex_lock(&lock);
	sink += pthread_mutex_unlock(&lock);
}

__attribute__((noinline)) static void wait_for_pipe(void)
{
	char bytes[2000];
	sink += read(ends[0], bytes, sizeof bytes);
}

__attribute__((noinline)) static void wait_for_clock(void)
{
	sink += usleep(SLEEP_MS * 1000);
}

__attribute__((noinline)) static void compute(void)
{
	for (long long end = now() + COMPUTE_MS * 1000000LL; now() < end;)
		for (int i = 0; i < 10000; i++)
			sink += i;
}

__attribute__((noinline)) static void wait_for_line(void)
{
	fflush(stdout);
	sink += getchar();
}

int main(int count, char **words)
{
	static struct {
		const char *name;
		void (*run)(void);
		long long time;
	} parts[] = { { "wait_for_lock", wait_for_lock },
		      { "wait_for_pipe", wait_for_pipe },
		      { "wait_for_clock", wait_for_clock },
		      { "compute", compute } };
	const int part_count = sizeof parts / sizeof *parts;
	pthread_t helper;
	if (count < 2 || pipe(ends) || sem_init(&wanted, 0, 0) || sem_init(&held, 0, 0) ||
	    pthread_create(&helper, NULL, hold_and_write, NULL))
		return 2;
	if (count > 2) {
		puts("ready");
		wait_for_line();
	}
	long long start = now(), before = start;
	for (long i = 0; i < part_count * strtol(words[1], NULL, 10); i++) {
		parts[i % part_count].run();
		long long after = now();
		parts[i % part_count].time += after - before;
		before = after;
	}
	for (int i = 0; i < part_count; i++)
		printf("%s %lld\n", parts[i].name, parts[i].time);
	printf("life %lld %lld\n", before - start, start);
	if (count > 2)
		wait_for_line();
	return 0;
}
