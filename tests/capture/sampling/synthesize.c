#include "capture/sampling/synthesize.h"

#include "tests/support/live_kernel.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static char root[PATH_MAX];
static struct capture_system tree = { .sys_root = root, .proc_root = root };
static struct event_list events = { .big_endian = HOST_BIG_ENDIAN };
static struct buffer records = { .big_endian = HOST_BIG_ENDIAN }, shown;
static struct synthesis synthesis = { .system = &tree, .out = &records };
static struct error err;

static void set_up(void)
{
	static const uint64_t id = 5;
	struct attr attr = { .sample_type = SAMPLE_TID | SAMPLE_TIME, .flags = ATTR_SAMPLE_ID_ALL };
	snprintf(root, sizeof root, "%s", scratch_path(""));
	synthesis.event = event_list_add(&events, &attr, words_of(&id, 1), &err);
}

TestSuite(synthesize, .init = set_up, .fini = remove_scratch);

static const char *show_records(void)
{
	struct record r;
	for (size_t at = 0; at < records.size; at += r.raw.size) {
		struct raw_record raw = { records.data + at,
					  record_stated_size(records.data + at, HOST_BIG_ENDIAN) };
		cr_assert(record_locate(&events, &raw, &err) &&
			  record_decode(&raw, HOST_BIG_ENDIAN, &r, &err));
		if (raw.type == RECORD_FORK)
			buffer_printf(&shown, "fork %d/%d of %d\n", r.task.pid, r.task.tid,
				      r.task.ppid);
		else if (raw.type == RECORD_COMM)
			buffer_printf(&shown, "name %d %s\n", r.comm.tid, r.comm.name);
		else
			buffer_printf(&shown, "map %d %" PRIx64 "+%" PRIx64 " at %" PRIx64 " %s\n",
				      r.mmap.pid, r.mmap.start, r.mmap.length, r.mmap.file_offset,
				      r.mmap.path);
	}
	return buffer_text(&shown);
}

Test(synthesize, odd_names_paths_and_vanished_tasks)
{
	write_scratch("10/task/10/stat", "10 (a) Z 9 (\nb) Z 1 10 10\n");
	write_scratch("10/task/10/maps", "");
	write_scratch("10/task/11/stat", "11 (pool 1) S 1 10 10\n");
	write_scratch("10/task/11/maps",
		      "1000-3000 r-xp 00002000 fe:01 77      /opt/my app (deleted)\n"
		      "3000-4000 rw-p 00004000 fe:01 77      /opt/data\n"
		      "5000-6000 rwxp 00000000 00:00 0 \n"
		      "6000-7000 r-xp 00000000 00:00 0       [anon:jit]\n"
		      "7000-80");
	write_scratch("10/task/12/gone", "");
	write_scratch("20/gone", "");
	write_scratch("self/task/1/stat", "1 (x) S 0 1\n");
	cr_assert(synthesize_all_processes(&synthesis, &err));
	cr_assert_str_eq(show_records(), "fork 10/10 of 1\nname 10 a) Z 9 (\nb\n"
					 "fork 10/11 of 10\nname 11 pool 1\n"
					 "map 10 1000+2000 at 2000 /opt/my app (deleted)\n"
					 "map 10 5000+1000 at 0 //anon\n"
					 "map 10 6000+1000 at 0 //anon\n");
}

enum {
	NO_NAMESPACE = 77,
};

static int status_of(pid_t child)
{
	int status;
	return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

static bool describes_itself_alone(void)
{
	static const char start[] = "fork 1/1 of 0\nname 1 inside\nmap 1 ";
	SCOPED(target) struct target own = { 0 };
	synthesis.system = &real_system;
	prctl(PR_SET_NAME, "inside");
	if (!target_resolve(&own, &(struct target_request){ .tids = "1" }, &real_system, NULL,
			    &err) ||
	    !synthesize_target(&synthesis, &own, 0, &err))
		return false;
	size_t own_size = records.size;
	records.size = 0;
	return synthesize_all_processes(&synthesis, &err) && records.size == own_size &&
	       !strncmp(show_records(), start, strlen(start));
}

Test(synthesize, a_pid_namespace_with_the_outer_proc_has_its_own_processes_only)
{
#ifdef __SANITIZE_THREAD__
	cr_skip_test("ThreadSanitizer adds a thread of its own to the namespace");
#endif
	pid_t child = fork();
	if (!child) {
		if (unshare(CLONE_NEWPID) && unshare(CLONE_NEWUSER | CLONE_NEWPID))
			_exit(NO_NAMESPACE);
		pid_t first = fork();
		_exit(first ? status_of(first) : !describes_itself_alone());
	}
	int status = status_of(child);
	if (status == NO_NAMESPACE)
		cr_skip_test("pid namespaces are not allowed here");
	cr_assert_eq(status, 0);
}

Test(synthesize, the_kernel_ends_before_its_modules)
{
	write_scratch("kallsyms", "0000000000000000 A fixed_percpu_data\n"
				  "ffffffff81000000 T _stext\nffffffff81000000 T _text\n");
	write_scratch("modules", "ext4 4096 1 a,b, Live 0xffffffff90000000 (E)\n"
				 "hidden 4096 0 - Live 0x0000000000000000\n");
	cr_assert(synthesize_kernel(&synthesis, &err));
	cr_assert_str_eq(
		show_records(),
		"map -1 ffffffff81000000+f000000 at ffffffff81000000 [kernel.kallsyms]_text\n"
		"map -1 ffffffff90000000+1000 at 0 [ext4]\n");
}

Test(synthesize, a_module_ends_where_other_code_starts)
{
	write_scratch("kallsyms", "ffff800080000000 T _text\n");
	write_scratch("modules", "last 65536 0 - Live 0xffff80007fffc000\n"
				 "first 2621440 0 - Live 0xffff80007a000000\n"
				 "small 4096 0 - Live 0xffff80007a170000\n");
	cr_assert(synthesize_kernel(&synthesis, &err));
	cr_assert_str_eq(strchr(show_records(), '\n') + 1,
			 "map -1 ffff80007a000000+170000 at 0 [first]\n"
			 "map -1 ffff80007a170000+1000 at 0 [small]\n"
			 "map -1 ffff80007fffc000+4000 at 0 [last]\n");
}

Test(synthesize, text_is_found_wherever_a_read_of_kallsyms_ends)
{
	for (int padding = 4040; padding < 4100; padding++) {
		char table[8192];
		snprintf(table, sizeof table, "0 A %0*d\nffffffff81000000 T _text\n", padding, 0);
		write_scratch("kallsyms", table);
		records.size = shown.size = 0;
		cr_assert(synthesize_kernel(&synthesis, &err));
		cr_assert(strstr(show_records(), "map -1 ffffffff81000000+"), "%d", padding);
	}
}

Test(synthesize, a_kernel_that_lists_only_stext)
{
	write_scratch("kallsyms", "ffff800008010000 T _stext\nffff800008010000 T not_text\n");
	write_scratch("iomem", "40000000-7fffffff : System RAM\n  40210000-4180ffff : Kernel code\n"
			       "  41c10000-41ffffff : Kernel data\n");
	cr_assert(synthesize_kernel(&synthesis, &err));
	cr_assert_str_eq(
		show_records(),
		"map -1 ffff800008010000+1a00000 at ffff800008010000 [kernel.kallsyms]_stext\n");
}
