/* Runs the tests that criterion/criterion.h registered, one at a time, each in its own process. */
#include "tests/support/plain_runner/criterion/criterion.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	EXIT_SKIPPED = 77,
};

static struct plain_test *registered, **last_link = &registered;

/* In a test's process: */
static const struct plain_test *running, *running_suite;
static atomic_bool has_failed, is_finishing;
static bool is_skipped;

void plain_register(struct plain_test *test)
{
	*last_link = test;
	last_link = &test->next;
}

void plain_fail(const char *file, int line, const char *check, const char *format, ...)
{
	has_failed = true;
	fprintf(stderr, "%s:%d: failed: %s", file, line, check);
	va_list arguments;
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
}

static void call(void (*fixture)(void))
{
	if (fixture)
		fixture();
}

void plain_finish(void)
{
	/* A fixture may fail an assertion too, which comes back here. */
	if (!atomic_exchange(&is_finishing, true)) {
		call(running->fini);
		call(running_suite->fini);
	}
	exit(has_failed ? EXIT_FAILURE : is_skipped ? EXIT_SKIPPED : EXIT_SUCCESS);
}

void plain_skip(const char *format, ...)
{
	is_skipped = true;
	fprintf(stderr, "[SKIP] %s::%s:", running->suite, running->name);
	va_list arguments;
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	plain_finish();
}

static const struct plain_test *suite_of(const struct plain_test *test)
{
	static const struct plain_test without_fixtures;
	for (const struct plain_test *suite = registered; suite; suite = suite->next)
		if (!suite->run && !strcmp(suite->suite, test->suite))
			return suite;
	return &without_fixtures;
}

/* The test's exit status; EXIT_FAILURE if it was killed or could not run. */
static int run_in_child(const struct plain_test *test)
{
	pid_t pid = fork();
	if (!pid) {
		running = test;
		running_suite = suite_of(test);
		alarm(test->timeout ? test->timeout : running_suite->timeout);
		call(running_suite->init);
		call(test->init);
		test->run();
		plain_finish();
	}
	int status;
	if (pid < 0 || waitpid(pid, &status, 0) != pid) {
		perror("can't run a test");
		return EXIT_FAILURE;
	}
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	fprintf(stderr, "%s\n", strsignal(WTERMSIG(status)));
	return EXIT_FAILURE;
}

int main(void)
{
	unsigned tested = 0, passing = 0, failing = 0;
	for (const struct plain_test *test = registered; test; test = test->next) {
		if (!test->run)
			continue;
		int status = run_in_child(test);
		tested++;
		if (status == EXIT_SUCCESS) {
			passing++;
		} else if (status != EXIT_SKIPPED) {
			failing++;
			fprintf(stderr, "[FAIL] %s::%s\n", test->suite, test->name);
		}
	}
	/* Criterion's wording, which scripts/test reads. */
	fprintf(stderr, "Synthesis: Tested: %u | Passing: %u | Failing: %u\n", tested, passing,
		failing);
	return failing || !tested ? EXIT_FAILURE : EXIT_SUCCESS;
}
