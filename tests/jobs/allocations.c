/*
 * Fails each of pconv's own allocations in turn. A job must then end with status 1, or else give
 * just what it gives with memory enough. Under AddressSanitizer this shows leaks as well.
 */
#include "base/scoped.h"
#include "fuzz/commands.h"
#include "jobs/annotate.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

/* Runs are slow in these builds, and the others try every allocation. */
#if defined __SANITIZE_THREAD__ || UINTPTR_MAX == UINT32_MAX
#define STRIDE 7
#elif defined __SANITIZE_ADDRESS__
#define STRIDE 2
#else
#define STRIDE 1
#endif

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

/* Whether the doomed allocation was reached. */
static bool run(const struct command_form *form, const struct input_options *input, long doom,
		struct error *err, struct buffer *result)
{
	SCOPED(fd) int fd = memfd_create("output", MFD_CLOEXEC);
	struct output out = { .fd = fd, .name = "output" };
	allocations = 0;
	doomed = doom;
	if (form->run(input, &out, err) && output_commit(&out, err))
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

static void starve(const struct command_form *form, const char *name)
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
	run(form, &input, -1, &err, &expected);
	cr_assert(!err.status && expected.size && allocations, "%s %s: %s", form->name, name,
		  err.message);

	int descriptor = next_descriptor();
	for (long doom = 0;; doom += STRIDE) {
		SCOPED(buffer) struct buffer result = { 0 };
		if (!run(form, &input, doom, &err, &result))
			break;
		bool is_same = result.size == expected.size &&
			       !memcmp(result.data, expected.data, result.size);
		if (err.status ? err.status != STATUS_SYSTEM : !is_same)
			cr_expect_fail("%s %s, allocation %ld: %s", form->name, name, doom,
				       err.status ? err.message : "the output differs");
	}
	cr_expect_eq(next_descriptor(), descriptor, "%s %s leaks descriptors", form->name, name);
}

static void starve_every_command(const char *name)
{
	json_set_alloc_funcs(__wrap_malloc, free);
	for (size_t i = 0; command_form_at(i); i++)
		starve(command_form_at(i), name);
}

Test(allocations, files_and_pipes)
{
	starve_every_command("fuzz/seeds/file/payloads");
	starve_every_command("fuzz/seeds/file/unfinished");
	starve_every_command("fuzz/seeds/file/tracepoint");
	starve_every_command("fuzz/seeds/pipe/compressed2");
}

Test(allocations, waits)
{
	starve_every_command("fuzz/seeds/file/switches");
	starve_every_command("fuzz/seeds/pipe/waits");
}

Test(allocations, archives)
{
	starve_every_command("fuzz/seeds/archive/gzip");
	starve_every_command("fuzz/seeds/archive/bzip2");
	starve_every_command("fuzz/seeds/archive/directory");
	starve_every_command("fuzz/seeds/archive/pack");
}

Test(allocations, threads)
{
	starve_every_command("corpus/recordings/perf-threads.data");
}

Test(allocations, unwinding)
{
	starve_every_command("corpus/recordings/perf-dwarf.data");
}

static bool annotate_asm(const struct input_options *input, struct output *out, struct error *err)
{
	char folder[4200];
	snprintf(folder, sizeof folder, "%s/../programs", input->symbols.symfs);
	const struct source_prefix prefix = { "/opt/demo", folder };
	struct input_options with_source = *input;
	with_source.sources = (struct source_search){ &prefix, 1 };
	const struct annotate_options options = { "merge", .shows_instructions = true };
	if (annotate(&with_source, &options, &out->buffer, err))
		return true;
	/* There may be no disassembler. */
	buffer_append_text(&out->buffer, err->message);
	return err->status == STATUS_UNSUPPORTED;
}

Test(allocations, source_and_instructions)
{
	starve(&(struct command_form){ "annotate --asm", annotate_asm },
	       "corpus/recordings/perf-threads.data");
}
