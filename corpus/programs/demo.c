/*
 * demo: a little of everything that shows in a flame graph: recursion, named threads, a child
 * process and, if a command is given, an exec.
 *
 * Usage: demo [ROUNDS [COMMAND...]]
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

enum {
	KEY_COUNT = 1 << 14,
	BOARD_SIZE = 9,
	PRIME_LIMIT = 30000,
};

static long rounds = 100;
static _Atomic uint64_t sink;

FRAME static void fill(uint32_t *keys, size_t count)
{
	uint32_t state = (uint32_t)sink;
	for (size_t i = 0; i < count; i++) {
		state = state * 1664525 + 1013904223;
		keys[i] = state;
	}
}

FRAME static void merge(uint32_t *keys, uint32_t *spare, size_t half, size_t count)
{
	for (size_t i = 0; i < half; i++)
		spare[i] = keys[i];
	for (size_t left = 0, right = half, out = 0; left < half; out++)
		keys[out] =
			right < count && keys[right] < spare[left] ? keys[right++] : spare[left++];
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME static void merge_sort(uint32_t *keys, uint32_t *spare, size_t count)
{
	if (count < 2)
		return;
	merge_sort(keys, spare, count / 2);
	merge_sort(keys + count / 2, spare, count - count / 2);
	merge(keys, spare, count / 2, count);
}

FRAME static void *sort_keys(void *unused)
{
	static uint32_t keys[KEY_COUNT], spare[KEY_COUNT];
	prctl(PR_SET_NAME, "sorter");
	for (long round = 0; round < rounds; round++) {
		fill(keys, KEY_COUNT);
		merge_sort(keys, spare, KEY_COUNT);
		sink += keys[0];
	}
	return unused;
}

FRAME static int is_attacked(const int *columns, int row)
{
	for (int other = 0; other < row; other++) {
		int distance = abs(columns[other] - columns[row]);
		if (!distance || distance == row - other)
			return 1;
	}
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME static unsigned place_queens(int *columns, int row)
{
	if (row == BOARD_SIZE)
		return 1;
	unsigned solutions = 0;
	for (columns[row] = 0; columns[row] < BOARD_SIZE; columns[row]++)
		if (!is_attacked(columns, row))
			solutions += place_queens(columns, row + 1);
	return solutions;
}

FRAME static void *solve_boards(void *unused)
{
	int columns[BOARD_SIZE];
	prctl(PR_SET_NAME, "queen solver");
	for (long round = 0; round < rounds; round++)
		sink += place_queens(columns, 0);
	return unused;
}

FRAME static int is_prime(unsigned number)
{
	for (unsigned divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return 0;
	return 1;
}

FRAME static void count_primes(void)
{
	for (long round = 0; round < rounds; round++)
		for (unsigned number = 2; number < PRIME_LIMIT; number++)
			sink += is_prime(number);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		rounds = strtol(argv[1], NULL, 10);

	pid_t child = fork();
	if (!child) {
		count_primes();
		if (argc > 2)
			execv(argv[2], argv + 2);
		_exit(argc > 2 ? 127 : 0);
	}

	pthread_t sorter, solver;
	if (child < 0 || pthread_create(&sorter, NULL, sort_keys, NULL) ||
	    pthread_create(&solver, NULL, solve_boards, NULL))
		return 1;
	pthread_join(sorter, NULL);
	pthread_join(solver, NULL);
	int status;
	return waitpid(child, &status, 0) < 0 || status;
}
