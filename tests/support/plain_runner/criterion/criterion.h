/*
 * Stands in for Criterion in a ThreadSanitizer build, with the macros that the tests use.
 * Criterion's own runner can't start there: https://github.com/Snaipe/Criterion/issues/274
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A test, or with no `run` the fixtures of a suite. */
struct plain_test {
	const char *suite, *name;
	void (*run)(void);
	void (*init)(void);
	void (*fini)(void);
	unsigned timeout; /* seconds; 0 for none */
	struct plain_test *next;
};

void plain_register(struct plain_test *test);

/* Marks the running test as failed. */
__attribute__((format(printf, 4, 5))) void plain_fail(const char *file, int line, const char *check,
						      const char *format, ...);

/* These run the test's fixtures and end its process. */
_Noreturn void plain_finish(void);
__attribute__((format(printf, 1, 2))) _Noreturn void plain_skip(const char *format, ...);

#define PLAIN_REGISTER(id, ...)                                      \
	__attribute__((constructor)) static void id##_register(void) \
	{                                                            \
		static struct plain_test test = { __VA_ARGS__ };     \
		plain_register(&test);                               \
	}

#define TestSuite(suite, ...)                                          \
	PLAIN_REGISTER(suite##_suite, #suite, NULL, NULL, __VA_ARGS__) \
	struct plain_test /* takes the semicolon that follows */

#define Test(suite, name, ...)                                                            \
	static void suite##_##name##_test(void);                                          \
	PLAIN_REGISTER(suite##_##name, #suite, #name, suite##_##name##_test, __VA_ARGS__) \
	static void suite##_##name##_test(void)

/* The message is optional, so a space goes before it to make a format in either case. */
#define PLAIN_CHECK(is_fatal, holds, ...)                                        \
	do {                                                                     \
		if (!(holds)) {                                                  \
			plain_fail(__FILE__, __LINE__, #holds, " " __VA_ARGS__); \
			if (is_fatal)                                            \
				plain_finish();                                  \
		}                                                                \
	} while (0)

#define cr_log_info(...) (printf(__VA_ARGS__), putchar('\n'))
#define cr_skip_test(...) plain_skip(" " __VA_ARGS__)

#define cr_assert(a, ...) PLAIN_CHECK(true, a, __VA_ARGS__)
#define cr_assert_fail(...) PLAIN_CHECK(true, false, __VA_ARGS__)
#define cr_assert_not(a, ...) PLAIN_CHECK(true, !(a), __VA_ARGS__)
#define cr_assert_null(a, ...) PLAIN_CHECK(true, (a) == NULL, __VA_ARGS__)
#define cr_assert_not_null(a, ...) PLAIN_CHECK(true, (a) != NULL, __VA_ARGS__)
#define cr_assert_eq(a, b, ...) PLAIN_CHECK(true, (a) == (b), __VA_ARGS__)
#define cr_assert_neq(a, b, ...) PLAIN_CHECK(true, (a) != (b), __VA_ARGS__)
#define cr_assert_lt(a, b, ...) PLAIN_CHECK(true, (a) < (b), __VA_ARGS__)
#define cr_assert_leq(a, b, ...) PLAIN_CHECK(true, (a) <= (b), __VA_ARGS__)
#define cr_assert_gt(a, b, ...) PLAIN_CHECK(true, (a) > (b), __VA_ARGS__)
#define cr_assert_geq(a, b, ...) PLAIN_CHECK(true, (a) >= (b), __VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) PLAIN_CHECK(true, !strcmp(a, b), __VA_ARGS__)
#define cr_assert_str_neq(a, b, ...) PLAIN_CHECK(true, strcmp(a, b) != 0, __VA_ARGS__)
#define cr_assert_arr_eq(a, b, size, ...) PLAIN_CHECK(true, !memcmp(a, b, size), __VA_ARGS__)

#define cr_expect(a, ...) PLAIN_CHECK(false, a, __VA_ARGS__)
#define cr_expect_fail(...) PLAIN_CHECK(false, false, __VA_ARGS__)
#define cr_expect_not(a, ...) PLAIN_CHECK(false, !(a), __VA_ARGS__)
#define cr_expect_null(a, ...) PLAIN_CHECK(false, (a) == NULL, __VA_ARGS__)
#define cr_expect_not_null(a, ...) PLAIN_CHECK(false, (a) != NULL, __VA_ARGS__)
#define cr_expect_eq(a, b, ...) PLAIN_CHECK(false, (a) == (b), __VA_ARGS__)
#define cr_expect_neq(a, b, ...) PLAIN_CHECK(false, (a) != (b), __VA_ARGS__)
#define cr_expect_lt(a, b, ...) PLAIN_CHECK(false, (a) < (b), __VA_ARGS__)
#define cr_expect_leq(a, b, ...) PLAIN_CHECK(false, (a) <= (b), __VA_ARGS__)
#define cr_expect_gt(a, b, ...) PLAIN_CHECK(false, (a) > (b), __VA_ARGS__)
#define cr_expect_geq(a, b, ...) PLAIN_CHECK(false, (a) >= (b), __VA_ARGS__)
#define cr_expect_float_eq(a, b, most, ...) \
	PLAIN_CHECK(false, fabs((a) - (b)) <= (most), __VA_ARGS__)
#define cr_expect_str_eq(a, b, ...) PLAIN_CHECK(false, !strcmp(a, b), __VA_ARGS__)
#define cr_expect_str_neq(a, b, ...) PLAIN_CHECK(false, strcmp(a, b) != 0, __VA_ARGS__)
#define cr_expect_arr_eq(a, b, size, ...) PLAIN_CHECK(false, !memcmp(a, b, size), __VA_ARGS__)
