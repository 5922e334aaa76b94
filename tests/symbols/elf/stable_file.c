#include "symbols/elf/stable_file.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/scoped.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

enum {
	DESCRIPTORS = 64,
	FILES = 200,
};

static char folder[] = "/tmp/pconv-test-XXXXXX";
static struct file_pool *pool;
static struct stable_file *files[FILES];

static const char *path_of(size_t number)
{
	static char path[64];
	snprintf(path, sizeof path, "%s/%zu", folder, number);
	return path;
}

static void set_up(void)
{
	struct rlimit limit;
	cr_assert(mkdtemp(folder) && !getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = DESCRIPTORS;
	cr_assert(!setrlimit(RLIMIT_NOFILE, &limit) && (pool = file_pool_new()));
}

static void tear_down(void)
{
	for (size_t i = 0; i < FILES; i++) {
		stable_file_free(files[i]);
		remove(path_of(i));
	}
	file_pool_free(pool);
	remove(folder);
}

TestSuite(stable_file, .init = set_up, .fini = tear_down);

/* All files get one modification time, as they do in a reproducible build. */
static void write_in_place(size_t number, uint64_t contents)
{
	const struct timespec times[2] = { { 1000 }, { 1000 } };
	SCOPED(fd) int fd = open(path_of(number), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	cr_assert(file_write(fd, &contents, sizeof contents) && !futimens(fd, times));
}

/* File N holds the number N. */
static void make(size_t number, bool has_fingerprint, bool is_private)
{
	uint64_t contents = number;
	write_in_place(number, contents);
	int fd = file_open_regular(path_of(number));
	struct stat status;
	cr_assert(!fstat(fd, &status) && (files[number] = stable_file_new(fd, &status)));
	if (has_fingerprint)
		stable_file_set_fingerprint(
			files[number], 0, (struct bytes){ (uint8_t *)&contents, sizeof contents });
	if (is_private)
		remove(path_of(number));
	file_pool_add(pool, files[number], is_private);
}

static bool reads_as_made(size_t number)
{
	uint64_t contents;
	return stable_file_read(files[number], 0, sizeof contents, &contents) && contents == number;
}

static void expect_changed(size_t number)
{
	cr_expect_not(stable_file_read(files[number], 0, 1, &(char){ 0 }), "file %zu", number);
	cr_expect(stable_file_has_changed(files[number]), "file %zu", number);
	cr_expect_eq(stable_file_failure(files[number]), 0);
}

Test(stable_file, refuses_a_range_past_the_end_but_stays_readable)
{
	make(0, false, false);
	cr_expect_not(stable_file_read(files[0], 8, 1, &(char){ 0 }));
	cr_expect_not(stable_file_read(files[0], UINT64_MAX, 1, &(char){ 0 }));
	cr_expect(reads_as_made(0));
}

Test(stable_file, notices_changes_that_keep_the_size_and_time)
{
	for (size_t i = 0; i < 3; i++)
		make(i, i == 0, false);
	write_in_place(0, 99);
	usleep(20000); /* the change time moves in ticks */
	write_in_place(1, 99);
	cr_assert(!truncate(path_of(2), 4));
	for (size_t i = 0; i < 3; i++)
		expect_changed(i);
}

Test(stable_file, outlives_deletion_and_a_change_of_mode)
{
	for (size_t i = 0; i < 4; i++)
		make(i, i % 2, false);
	usleep(20000);
	for (size_t i = 0; i < 4; i++) {
		cr_assert(!(i < 2 ? unlink(path_of(i)) : chmod(path_of(i), 0700)));
		cr_expect(reads_as_made(i), "file %zu", i);
	}
}

Test(stable_file, keeps_a_deleted_file_open_and_refuses_a_replaced_one)
{
	make(0, true, false);
	cr_assert(!unlink(path_of(0)));
	for (size_t i = 1; i < FILES; i++)
		make(i, true, false);
	cr_assert(!unlink(path_of(1)) && !unlink(path_of(2)));
	write_in_place(2, 99);
	cr_expect(reads_as_made(0));
	expect_changed(1);
	expect_changed(2);
}

Test(stable_file, copies_only_a_file_that_was_written_lately)
{
	file_pool_copy_new_files(pool);
	make(0, true, false);
	cr_expect_eq(stable_file_hold(files[0]), HOLDS_NOTHING);

	write_in_place(1, 1);
	int fd = file_open_regular(path_of(1));
	struct stat status;
	cr_assert(!futimens(fd, NULL) && !fstat(fd, &status));
	cr_assert((files[1] = stable_file_new(fd, &status)));
	file_pool_add(pool, files[1], false);
	write_in_place(1, 99);
	cr_expect(reads_as_made(1));
}

static bool read_one(void *context, size_t task, struct error *err)
{
	(void)context;
	size_t number = task / 3 * 7 % FILES; /* so that threads often meet in one file */
	return reads_as_made(number) || FAIL(err, STATUS_SYSTEM, "file %zu is wrong", number);
}

Test(stable_file, threads_read_more_files_than_there_are_descriptors)
{
	for (size_t i = 0; i < FILES; i++)
		make(i, i % 3, i % 2);
	struct error err;
	cr_expect(parallel_for(4, 30 * FILES, read_one, NULL, &err), "%s", err.message);
}
