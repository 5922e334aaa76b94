/* Linked against the shared library alone, as a user's program is. */
#include <pconv/pconv.h>

#include <criterion/criterion.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PAGES = 200,
};

static const char *in_corpus(char path[static PATH_MAX], const char *name)
{
	snprintf(path, PATH_MAX, "%s/corpus/%s", getenv("PCONV_SOURCE"), name);
	return path;
}

struct tally {
	uint64_t samples, weight, under_main, stop_at;
};

static int tally_sample(void *context, const struct pconv_sample *sample)
{
	struct tally *tally = context;
	tally->weight += sample->weight;
	for (uint32_t i = 0; i < sample->frame_count; i++)
		tally->under_main +=
			sample->frames[i]->function && !strcmp(sample->frames[i]->function, "main");
	return ++tally->samples == tally->stop_at;
}

/* The total of the lines that were folded from `perf script`. */
static struct tally expected_by_perf(void)
{
	char path[PATH_MAX], line[4096];
	struct tally expected = { 0 };
	FILE *file = fopen(in_corpus(path, "expected/perf-fp.folded"), "r");
	cr_assert_not_null(file);
	while (fgets(line, sizeof line, file))
		expected.weight += strtoull(strrchr(line, ' '), NULL, 10);
	fclose(file);
	return expected;
}

Test(library, records_and_samples_weigh_what_perf_says)
{
	char path[PATH_MAX], symfs[PATH_MAX];
	struct pconv_reader *reader;
	const struct pconv_record *record;
	const char *line;
	cr_assert_eq(
		pconv_reader_open(in_corpus(path, "recordings/perf-fp.data"), NULL, &reader, NULL),
		PCONV_OK);
	cr_assert_eq(pconv_reader_json(reader, &line, NULL), PCONV_OK);
	cr_expect_not_null(strstr(line, "FILE_HEADER"));

	struct tally read = { 0 }, named = { 0 }, stopped = { .stop_at = 3 };
	while (pconv_reader_next(reader, &record, NULL) == PCONV_OK && record) {
		read.samples += record->type == PERF_RECORD_SAMPLE && record->callchain_count;
		read.weight += record->period;
		cr_assert_eq(pconv_reader_json(reader, &line, NULL), PCONV_OK);
		cr_assert_not_null(strstr(line, record->type_name));
	}
	cr_expect_eq(pconv_reader_json(reader, &line, NULL), PCONV_USAGE);
	pconv_reader_close(&reader);
	pconv_reader_close(&reader);
	cr_expect_eq(read.weight, expected_by_perf().weight);

	struct pconv_sample_options options = { sizeof options,
						.symfs = in_corpus(symfs, "symfs") };
	cr_assert_eq(pconv_for_each_sample(path, &options, tally_sample, &named, NULL), PCONV_OK);
	cr_expect(named.samples == read.samples && named.weight == read.weight);
	cr_expect_gt(named.under_main, named.samples * 9 / 10);
	cr_expect_eq(pconv_for_each_sample(path, &options, tally_sample, &stopped, NULL), PCONV_OK);
	cr_expect_eq(stopped.samples, 3);
}

Test(library, options_of_older_and_newer_callers)
{
	char path[PATH_MAX];
	struct pconv_reader *reader;
	struct pconv_error error;
	struct {
		struct pconv_reader_options known;
		uint64_t newer;
	} options = { 0 };
	const struct {
		uint64_t size, flags, newer;
		enum pconv_status status;
	} rows[] = {
		{ 0, 0, 0, PCONV_USAGE },
		{ sizeof(uint64_t), 1 << 20, 1, PCONV_OK },
		{ sizeof options, 0, 0, PCONV_OK },
		{ sizeof options, 0, 1, PCONV_UNSUPPORTED },
		{ sizeof options.known, 1 << 20, 0, PCONV_UNSUPPORTED },
	};
	in_corpus(path, "recordings/perf-fp.data");
	for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
		options.known = (struct pconv_reader_options){ rows[i].size, rows[i].flags };
		options.newer = rows[i].newer;
		cr_expect_eq(pconv_reader_open(path, &options.known, &reader, &error),
			     rows[i].status, "row %zu", i);
		pconv_reader_close(&reader);
	}
	cr_expect_eq(pconv_reader_open(in_corpus(path, "make"), NULL, &reader, &error),
		     PCONV_MALFORMED);
	cr_expect(!reader && strstr(error.message, path));
}

/* A sanitizer would add page faults on its shadow memory, in each write and in each mmap(). */
__attribute__((no_sanitize("address", "thread"))) static void fault_pages(void)
{
	static volatile char *memory;
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	if (!memory)
		memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(memory, MAP_FAILED);
	madvise((void *)memory, PAGES * page, MADV_DONTNEED);
	for (size_t i = 0; i < PAGES; i++)
		memory[i * page] = 1;
}

static void skip_if_refused(enum pconv_status status, const struct pconv_error *error)
{
	if (status && strstr(error->message, "perf_event"))
		cr_skip_test("%s", error->message);
	cr_assert_eq(status, PCONV_OK, "%s", error->message);
}

Test(library, counts_a_region)
{
	struct pconv_counters *counters;
	struct pconv_error error = { 0 };
	const struct pconv_count *const *counts;
	size_t count;
	skip_if_refused(pconv_counters_open("{task-clock,page-faults}", NULL, &counters, &error),
			&error);
	cr_expect_eq(pconv_counters_stop(counters, NULL), PCONV_USAGE);
	fault_pages();
	cr_assert_eq(pconv_counters_start(counters, NULL), PCONV_OK);
	fault_pages();
	cr_assert_eq(pconv_counters_stop(counters, NULL), PCONV_OK);
	fault_pages();
	cr_assert_eq(pconv_counters_read(counters, &counts, &count, NULL), PCONV_OK);
	cr_assert_eq(count, 2);
	cr_expect_eq(counts[1]->state, PCONV_COUNT_COMPLETE);
	cr_expect(counts[1]->value >= PAGES && counts[1]->value < 2 * PAGES);

	cr_assert_eq(pconv_counters_reset(counters, NULL), PCONV_OK);
	cr_assert_eq(pconv_counters_read(counters, &counts, &count, NULL), PCONV_OK);
	cr_expect_eq(counts[1]->state, PCONV_COUNT_NOT_COUNTED);
	pconv_counters_close(&counters);
	pconv_counters_close(&counters);
}

Test(library, a_thread_samples_itself)
{
	struct pconv_capture_options options = { sizeof options, PCONV_CAPTURE_CALLCHAIN,
						 .period = 1, .wakeup_bytes = 1,
						 .events = "page-faults:u" };
	struct pconv_capture *capture;
	struct pconv_error error = { 0 };
	skip_if_refused(pconv_capture_open(&options, &capture, &error), &error);
	fault_pages();
	cr_assert_eq(pconv_capture_enable(capture, NULL), PCONV_OK);
	fault_pages();
	cr_assert_eq(pconv_capture_disable(capture, NULL), PCONV_OK);

	int fds[1024];
	size_t count = pconv_capture_descriptors(capture, fds, 1024), readable = 0;
	for (size_t i = 0; i < count && i < 1024; i++)
		readable += poll(&(struct pollfd){ fds[i], POLLIN }, 1, 0) == 1;
	cr_expect_gt(readable, 0);

	uint64_t samples = 0, lost;
	const struct pconv_record *record;
	while (pconv_capture_next(capture, &record, NULL) == PCONV_OK && record)
		samples += record->type == PERF_RECORD_SAMPLE && record->tid == syscall(SYS_gettid);
	cr_assert_eq(pconv_capture_lost(capture, &lost, NULL), PCONV_OK);
	cr_expect(samples >= PAGES && samples < 2 * PAGES && !lost, "%" PRIu64 " samples", samples);
	pconv_capture_close(&capture);
	pconv_capture_close(&capture);
}

Test(library, a_missing_path_or_event_list_is_wrong_usage)
{
	struct pconv_reader *reader;
	struct pconv_counters *counters;
	struct pconv_error error;
	cr_expect_eq(pconv_reader_open(NULL, NULL, &reader, &error), PCONV_USAGE);
	cr_expect_not_null(strstr(error.message, "path"));
	cr_expect_eq(pconv_for_each_sample(NULL, NULL, tally_sample, NULL, NULL), PCONV_USAGE);
	cr_expect_eq(pconv_counters_open(NULL, NULL, &counters, NULL), PCONV_USAGE);
	cr_expect(!reader && !counters);
}
