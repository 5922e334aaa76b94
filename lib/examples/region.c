/*
 * Counts the page faults and the CPU time of one region of code.
 *
 *	cc region.c $(pkg-config --cflags --libs libpconv) -o region && ./region
 */
#include <pconv/pconv.h>

#include <inttypes.h>
#include <stdio.h>

static void touch_memory(void)
{
	static volatile char memory[1 << 20];
	for (size_t i = 0; i < sizeof memory; i += 512)
		memory[i] = 1;
}

int main(void)
{
	struct pconv_counters *counters;
	const struct pconv_count *const *counts;
	size_t count = 0;
	struct pconv_error error;

	int failed = pconv_counters_open("{task-clock,page-faults}", NULL, &counters, &error) ||
		     pconv_counters_start(counters, &error);
	touch_memory();
	failed = failed || pconv_counters_stop(counters, &error) ||
		 pconv_counters_read(counters, &counts, &count, &error);

	if (failed)
		fprintf(stderr, "%s\n%s\n", error.message, error.hint);
	for (size_t i = 0; i < count; i++)
		printf("%" PRIu64 " %s%s\n", counts[i]->value, counts[i]->event,
		       counts[i]->state == PCONV_COUNT_COMPLETE ? "" : " (not exact)");
	pconv_counters_close(&counters);
	return failed;
}
