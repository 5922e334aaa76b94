/* hot: a library for work.c to load on one CPU and run on another. */
void hot(void);

static volatile unsigned sink;

void hot(void)
{
	for (unsigned i = 0; i < 1000000; i++)
		sink += i;
}
