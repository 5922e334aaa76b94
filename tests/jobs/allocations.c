/*
 * Fails each of pconv's own allocations in turn. A job must then end with status 1, or else give
 * just what it gives with memory enough. Under AddressSanitizer this shows leaks as well.
 */
#include "base/scoped.h"
#include "jobs/check.h"
#include "jobs/convert.h"
#include "jobs/repair.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

static atomic_long allocations, doomed = -1;

static bool is_refused(void)
{
	if (allocations++ != doomed)
		return false;
	errno = ENOMEM;
	return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists */
#define WRAP(type, name, parameters, arguments)                       \
	type *__real_##name parameters, *__wrap_##name parameters;    \
	type *__wrap_##name parameters                                \
	{                                                             \
		return is_refused() ? NULL : __real_##name arguments; \
	}

WRAP(void, malloc, (size_t size), (size))
WRAP(void, calloc, (size_t count, size_t size), (count, size))
WRAP(void, realloc, (void *old, size_t size), (old, size))
WRAP(char, strdup, (const char *text), (text))
WRAP(char, strndup, (const char *text, size_t size), (text, size))
/* NOLINTEND(bugprone-macro-parentheses) */

typedef bool job(const struct input_options *input, struct output *out, struct error *err);

static bool to_folded(const struct input_options *input, struct output *out, struct error *err)
{
	return convert_to_folded(input, (struct folded_options){ 0 }, NULL, out, err);
}

static bool to_json(const struct input_options *input, struct output *out, struct error *err)
{
	return convert_to_json(input, false, out, err);
}

static bool check(const struct input_options *input, struct output *out, struct error *err)
{
	struct check_report report = { 0 };
	bool ok = check_recording(input_reader_options(input, 0), &report, err);
	check_report_json(&report, "input", &out->buffer);
	check_report_free(&report);
	return ok;
}

static bool repair(const struct input_options *input, struct output *out, struct error *err)
{
	struct repair_summary summary;
	return repair_recording(input_reader_options(input, 0), out, &summary, err);
}

/* Whether the doomed allocation was reached. */
static bool run(job *run_job, const struct input_options *input, long doom, struct error *err,
		struct buffer *result)
{
	SCOPED(fd) int fd = memfd_create("output", MFD_CLOEXEC);
	struct output out = { .fd = fd, .name = "output" };
	allocations = 0;
	doomed = doom;
	if (run_job(input, &out, err) && output_commit(&out, err))
		err->status = STATUS_OK;
	output_close(&out);
	doomed = -1;
	bool was_reached = allocations > doom;
	if (lseek(fd, 0, SEEK_SET) || !file_read_rest(fd, SIZE_MAX, result))
		cr_assert_fail("can't read the output");
	return was_reached;
}

static int next_descriptor(void)
{
	SCOPED(fd) int fd = dup(STDERR_FILENO);
	return fd;
}

static void starve(job *run_job, const char *name)
{
	char path[4096], symfs[4096];
	const char *root = getenv("PCONV_SOURCE"), *paths[] = { path };
	snprintf(path, sizeof path, "%s/%s", root ? root : ".", name);
	snprintf(symfs, sizeof symfs, "%s/corpus/symfs", root ? root : ".");
	struct input_options input = {
		paths,	   1, .salvage = true, .symbols = { .symfs = symfs, .inlines = true },
		.jobs = 1,
	};
	struct error err;
	SCOPED(buffer) struct buffer expected = { 0 };
	run(run_job, &input, -1, &err, &expected);
	cr_assert(!err.status && expected.size && allocations, "%s: %s", name, err.message);

	int descriptor = next_descriptor();
	for (long doom = 0;; doom++) {
		SCOPED(buffer) struct buffer result = { 0 };
		if (!run(run_job, &input, doom, &err, &result))
			break;
		bool is_same = result.size == expected.size &&
			       !memcmp(result.data, expected.data, result.size);
		if (err.status ? err.status != STATUS_SYSTEM : !is_same)
			cr_expect_fail("%s, allocation %ld: %s", name, doom,
				       err.status ? err.message : "the output differs");
	}
	cr_expect_eq(next_descriptor(), descriptor, "%s leaks descriptors", name);
}

static void starve_on_all(job *run_job)
{
	static const char *const names[] = {
		"fuzz/seeds/file/payloads",	     "fuzz/seeds/file/unfinished",
		"fuzz/seeds/pipe/compressed2",	     "fuzz/seeds/archive/gzip",
		"fuzz/seeds/archive/bzip2",	     "fuzz/seeds/archive/directory",
		"fuzz/seeds/archive/pack",	     "corpus/recordings/perf-threads.data",
		"corpus/recordings/perf-dwarf.data",
	};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		starve(run_job, names[i]);
}

Test(allocations, to_folded)
{
	starve_on_all(to_folded);
}

Test(allocations, to_json)
{
	starve_on_all(to_json);
}

Test(allocations, to_records)
{
	starve_on_all(convert_to_records);
}

Test(allocations, check)
{
	starve_on_all(check);
}

Test(allocations, repair)
{
	starve_on_all(repair);
}
