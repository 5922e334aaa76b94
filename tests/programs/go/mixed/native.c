/* The C half of main.go. */
#include <pthread.h>

void Callback(void);

static volatile unsigned long sink;

__attribute__((noinline)) static void c_leaf(void)
{
	for (unsigned long i = 0; i < 100000000; i++)
		sink += i;
}

void c_middle(void)
{
	c_leaf();
	sink++;
}

void c_calls_back(void)
{
	Callback();
	sink++;
}

/* Unless it has to keep a frame pointer, the compiler puts one of these values in its register. */
void c_needs_registers(void)
{
	unsigned long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
	void (*volatile call)(void) = c_leaf;
	call();
	sink = a, sink = b, sink = c, sink = d, sink = e, sink = f;
}

static void *c_thread(void *unused)
{
	c_calls_back();
	sink++;
	return unused;
}

void c_starts_thread(void)
{
	pthread_t thread;
	if (!pthread_create(&thread, NULL, c_thread, NULL))
		pthread_join(thread, NULL);
}
