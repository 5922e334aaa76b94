/*
 * Prints the weight and the innermost function of each sample of a recording.
 *
 *	cc leaves.c $(pkg-config --cflags --libs libpconv) -o leaves && ./leaves perf.data
 */
#include <pconv/pconv.h>

#include <inttypes.h>
#include <stdio.h>

static int print_leaf(void *context, const struct pconv_sample *sample)
{
	const char *function = sample->frames[0]->function;
	return fprintf(context, "%" PRIu64 " %s\n", sample->weight, function ? function : "?") < 0;
}

int main(int argc, char **argv)
{
	struct pconv_sample_options options = { .size = sizeof options, .flags = PCONV_NO_INLINE };
	struct pconv_error error;
	if (pconv_for_each_sample(argc > 1 ? argv[1] : "perf.data", &options, print_leaf, stdout,
				  &error)) {
		fprintf(stderr, "%s\n", error.message);
		return (int)error.status;
	}
	return fclose(stdout) != 0;
}
