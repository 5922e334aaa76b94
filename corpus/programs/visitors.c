/* Counts the different visitors in a day's requests, more slowly than it should. */
#include <stdio.h>
#include <stdlib.h>

#define BUCKETS 32
#define REQUESTS 400000

struct visitor {
	unsigned id;
	struct visitor *next;
};

static struct visitor *table[BUCKETS], visitors[REQUESTS];
static int visitor_count;

static unsigned read_request(void)
{
	static unsigned state = 1;
	for (int i = 0; i < 64; i++)
		state = state * 1664525 + 1013904223;
	return (state >> 8) % 20000;
}

static struct visitor *find_visitor(unsigned id)
{
	struct visitor *visitor = table[id % BUCKETS];
	while (visitor && visitor->id != id)
		visitor = visitor->next;
	return visitor;
}

static void count_visit(unsigned id)
{
	if (find_visitor(id))
		return;
	visitors[visitor_count] = (struct visitor){ id, table[id % BUCKETS] };
	table[id % BUCKETS] = &visitors[visitor_count++];
}

int main(void)
{
	for (int i = 0; i < REQUESTS; i++)
		count_visit(read_request());
	printf("%d visitors\n", visitor_count);
	return EXIT_SUCCESS;
}
