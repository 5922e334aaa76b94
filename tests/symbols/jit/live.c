/* The recorder follows a perf map that appears late, grows or is written anew. */
#include "base/scoped.h"
#include "symbols/module_set.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

static const struct symbol_options options = { .live = true };
static struct recording recording;
static struct image_cache *images;
static struct module_set *set;
static struct module *module;
static char path[64];

static void start(pid_t pid)
{
	struct error err;
	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	unlink(path);
	recording.clock =
		(struct clock_data){ true, CLOCK_MONOTONIC, (uint64_t)time(NULL) * 1000000000, 1 };
	cr_assert((images = image_cache_new(&options, &err)) &&
		  (set = module_set_new(images, &recording, NULL, &err)));
	struct record record = { .raw = { .type = RECORD_MMAP2, .misc = MODE_USER, .time = 1 } };
	record.mmap = (struct rec_mmap){
		.pid = pid, .start = 0x1000, .length = 0x1000, .executable = true, .path = "//anon"
	};
	struct mapping mapping;
	cr_assert(module_set_map(set, &record, &mapping, &err));
	module = mapping.module;
}

static void tear_down(void)
{
	module_set_free(set);
	image_cache_free(images);
	unlink(path);
}

TestSuite(live_jit, .fini = tear_down);

static bool put(const char *file, int flags, const char *text)
{
	SCOPED(fd) int fd = open(file, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
	return fd >= 0 && file_write(fd, text, strlen(text));
}

static const char *name_at(uint64_t address)
{
	struct error err;
	struct source_frames frames = { 0 };
	cr_assert(module_refresh(module, &err) &&
		  module_symbolize_all(module, &address, 1, 1, &frames, &(uint32_t){ 0 }, &err));
	const char *name = frames.count ? frames.items[0].function : "";
	free(frames.items);
	cr_expect_eq(!module_problem(module).text, name[0] != '\0', "at %s", name);
	return name;
}

Test(live_jit, a_map_that_comes_late_grows_and_goes)
{
	start(getpid());
	cr_expect_str_eq(name_at(0x1000), "");
	cr_assert(put(path, O_APPEND, "1000 10 first\n1010 10 sec"));
	cr_expect_str_eq(name_at(0x1000), "first");
	cr_expect_str_eq(name_at(0x1010), "");
	cr_assert(put(path, O_APPEND, "ond\n"));
	cr_expect_str_eq(name_at(0x1010), "second");
	unlink(path);
	cr_expect_str_eq(name_at(0x1000), "first");
}

Test(live_jit, a_map_that_is_written_anew)
{
	start(getpid());
	cr_assert(put(path, O_TRUNC, "1000 10 first\n1010 10 second\n"));
	const char *first = name_at(0x1000);
	cr_assert(put(path, O_TRUNC, "1000 8 shorter\n"));
	cr_expect_str_eq(name_at(0x1000), "shorter");
	cr_expect_str_eq(name_at(0x1010), "");
	cr_assert(put(path, O_TRUNC, "1000 8 another\n1020 8 longer\n"));
	cr_expect_str_eq(name_at(0x1000), "another");
	cr_expect_str_eq(first, "first");
}

Test(live_jit, the_map_of_an_earlier_process_is_not_used)
{
	start(getpid());
	cr_assert(put(path, O_TRUNC, "1000 10 stale\n"));
	cr_assert(!utimensat(AT_FDCWD, path, (struct timespec[]){ { 1 }, { 1 } }, 0));
	cr_expect_str_eq(name_at(0x1000), "");
	cr_assert(put(path, O_TRUNC, "1000 10 fresh\n"));
	cr_expect_str_eq(name_at(0x1000), "fresh");
}

static _Noreturn void write_map_at_exit(int ready, int go)
{
	char own[64], byte;
	snprintf(own, sizeof own, "/tmp/perf-%d.map", getpid());
	bool ok = !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
		  !mount("none", "/tmp", "tmpfs", 0, NULL) && write(ready, "", 1) == 1 &&
		  read(go, &byte, 1) == 1 && put(own, 0, "1000 10 inside\n");
	_exit(!ok);
}

Test(live_jit, a_container_that_writes_its_map_as_it_ends)
{
	int ready[2], go[2], status;
	char byte;
	cr_assert(!pipe(ready) && !pipe(go));
	pid_t child = fork();
	cr_assert_geq(child, 0);
	if (!child)
		write_map_at_exit(ready[1], go[0]);
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		cr_skip_test("can't make a mount namespace");
	start(child);
	cr_assert(put(path, O_TRUNC, "1000 10 outside\n"));
	cr_assert(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child && !status);
	cr_expect_str_eq(name_at(0x1000), "inside");
	cr_expect_str_eq(name_at(0x1000), "inside");
}
