/*
 * maze: takes random turns through eight functions, so that nearly every sample has a stack of its
 * own.
 *
 * Usage: maze [CPU_MILLISECONDS]
 */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum {
	DEPTH = 20,
	WALKS_PER_CLOCK_READING = 1000,
};

#define ROOMS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

static uint64_t turn(uint64_t path, int depth);

/* The addition keeps the call from being a tail call, and the functions from being merged. */
#define DEFINE_ROOM(n)                                                               \
	__attribute__((noinline)) static uint64_t room_##n(uint64_t path, int depth) \
	{                                                                            \
		return turn(path >> 3, depth + 1) + (n) + 1;                         \
	}
ROOMS(DEFINE_ROOM)

#define LIST_ROOM(n) room_##n,
static uint64_t (*const rooms[])(uint64_t path, int depth) = { ROOMS(LIST_ROOM) };

static uint64_t turn(uint64_t path, int depth)
{
	if (depth < DEPTH)
		return rooms[path & 7](path, depth);
	for (int i = 0; i < 300; i++)
		path = (path ^ path >> 29) * 0x9e3779b97f4a7c15ULL + 1;
	return path;
}

int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
	uint64_t state = 1, total = 0;
	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000)) {
		for (int i = 0; i < WALKS_PER_CLOCK_READING; i++) {
			state = state * 6364136223846793005ULL + 1442695040888963407ULL;
			total += turn(state >> 4, 0);
		}
	}
	return !total;
}
