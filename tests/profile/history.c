#include "profile/history.h"

#include "base/parallel.h"
#include "tests/support/side_band.h"

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <stdio.h>

static struct missing_modules modules;
static struct history *history;

static void set_up(void)
{
	struct error err;
	missing_modules_open(&modules);
	history = history_new(modules.set, &err);
}

static void tear_down(void)
{
	history_free(history);
	missing_modules_close(&modules);
}

TestSuite(history, .init = set_up, .fini = tear_down);

static void apply(uint64_t time, struct record record)
{
	struct error err;
	if (!history_apply(history, &record, (struct moment){ time, 1 }, &err))
		cr_assert_fail("%s", err.message);
}

static struct thread_state state_at(int32_t pid, uint64_t time)
{
	return history_look_up(history, pid, pid, (struct moment){ time, 2 });
}

static const char *mapped(struct address_space space, uint64_t address)
{
	uint64_t offset;
	struct module *module = address_space_locate(&space, address, &offset);
	return module ? module_info(module)->name : "nothing";
}

Test(history, answers_for_the_past)
{
	apply(10, comm_record(7, 7, "first", false));
	apply(20, mmap_record(7, 0x1000, "/missing/one"));
	apply(30, fork_record(8, 7));
	apply(40, mmap_record(7, 0x1000, "/missing/two"));
	apply(50, comm_record(7, 7, "second", false));

	cr_expect_null(state_at(7, 9).comm);
	cr_expect_str_eq(state_at(7, 49).comm, "first");
	cr_expect_str_eq(state_at(7, 50).comm, "second");
	cr_expect_str_eq(state_at(8, 99).comm, "first");
	cr_expect_str_eq(mapped(state_at(7, 19).user, 0x1010), "nothing");
	cr_expect_str_eq(mapped(state_at(7, 39).user, 0x1010), "one");
	cr_expect_str_eq(mapped(state_at(7, 40).user, 0x1010), "two");
	cr_expect_str_eq(mapped(state_at(8, 99).user, 0x1010), "one");
	cr_expect_neq(state_at(7, 39).user.version, state_at(7, 40).user.version);

	struct span holds = state_at(7, 25).holds;
	cr_expect(holds.from.time == 20 && holds.until.time == 40);
}

Test(history, a_tie_goes_by_the_order_of_the_file)
{
	apply(10, comm_record(7, 7, "named", false));
	cr_expect_null(history_look_up(history, 7, 7, (struct moment){ 10, 0 }).comm);
	cr_expect_str_eq(history_look_up(history, 7, 7, (struct moment){ 10, 2 }).comm, "named");
}

Test(history, only_the_inside_of_an_exec_sees_the_old_program)
{
	apply(10, mmap_record(7, 0x1000, "/missing/old"));
	apply(20, comm_record(7, 7, "new", true));
	apply(30, mmap_record(7, 0x5000, "/missing/new"));
	apply(40, fork_record(8, 7));
	struct address_space inside = state_at(7, 30).user,
			     after = address_space_after_exec(inside);
	cr_expect_str_eq(mapped(inside, 0x1010), "old");
	cr_expect_str_eq(mapped(after, 0x1010), "nothing");
	cr_expect_str_eq(mapped(after, 0x5010), "new");
	cr_expect_str_eq(mapped(state_at(8, 40).user, 0x1010), "nothing");
	cr_expect_neq(inside.version, after.version);
}

Test(history, forgetting_keeps_all_from_the_horizon_on)
{
	apply(10, mmap_record(7, 0x1000, "/missing/one"));
	apply(20, mmap_record(7, 0x1000, "/missing/two"));
	apply(30, mmap_record(7, 0x1000, "/missing/three"));
	apply(35, exit_record(7));
	history_forget(history, (struct moment){ 25 });
	apply(40, mmap_record(9, 0x1000, "/missing/four")); /* takes the memory that was freed */
	cr_expect_str_eq(mapped(state_at(7, 25).user, 0x1010), "two");
	cr_expect_str_eq(mapped(state_at(7, 45).user, 0x1010), "three");
	cr_expect_str_eq(mapped(state_at(7, 15).user, 0x1010), "nothing");
}

static bool is_odd(void *context, int32_t tid)
{
	(void)context;
	return tid % 2;
}

static void count_forgotten(void *context, int32_t pid, int32_t tid)
{
	cr_assert_eq(pid, tid);
	++*(size_t *)context;
}

/* The processes with odd ids are gone. Returns how many were forgotten. */
static size_t forget_gone(bool doubts_all)
{
	struct error err;
	size_t count = 0;
	history_forget(history, LAST_MOMENT);
	cr_assert(history_forget_gone(
		history, &(struct gone_threads){ is_odd, count_forgotten, &count, doubts_all },
		&err));
	history_hold_modules(history);
	cr_assert(module_set_sweep(modules.set, &(bool){ 0 }, &err));
	return count;
}

static void start_process(int32_t pid)
{
	char path[32];
	snprintf(path, sizeof path, "/missing/%d", pid);
	apply(pid, comm_record(pid, pid, strrchr(path, '/') + 1, true));
	apply(pid, mmap_record(pid, 0x1000, path));
}

Test(history, forgets_what_is_gone_with_its_modules_and_keeps_the_rest)
{
	for (int32_t pid = 1; pid <= 2000; pid++) {
		if (pid % 2 || pid % 100 == 0)
			start_process(pid);
		if (pid > 1)
			apply(pid, exit_record(pid));
	}
	cr_expect_eq(forget_gone(false), 0);
	cr_expect_str_eq(mapped(state_at(3, 9000).user, 0x1010), "3");
	cr_expect_eq(forget_gone(false), 999);
	cr_expect_eq(forget_gone(true), 0);
	cr_expect_eq(forget_gone(false), 1, "the one whose exit was lost");
	forget_gone(false);
	cr_expect_null(state_at(3, 9000).comm);
	cr_expect_not(module_set_has_file(modules.set, "/missing/3"));

	size_t places = module_set_count(modules.set);
	for (int32_t pid = 2100; pid <= 4000; pid += 100)
		start_process(pid);
	apply(5000, mmap_record(2100, 0x5000, "/missing/100"));
	cr_expect_eq(module_set_count(modules.set), places);
	cr_expect_eq(mapping_tree_find(state_at(2100, 9000).user.mappings, 0x5000)->module,
		     mapping_tree_find(state_at(100, 9000).user.mappings, 0x1000)->module);
	for (int32_t pid = 100; pid <= 4000; pid += 100) {
		cr_assert_eq(strtol(state_at(pid, 9000).comm, NULL, 10), pid);
		cr_assert_eq(strtol(mapped(state_at(pid, 9000).user, 0x1010), NULL, 10), pid);
	}
}

static struct record kernel_record(uint64_t start, uint64_t length, const char *path)
{
	return (struct record){
		.raw = { .type = RECORD_MMAP, .misc = MODE_KERNEL },
		.mmap = { .pid = -1, .start = start, .length = length, .path = path },
	};
}

Test(history, a_kernel_address_belongs_to_the_nearest_start_in_any_order_of_records)
{
	const struct record records[] = {
		kernel_record(0x1000, 0x9000, "[below]"),
		kernel_record(0x4000, 0, "[kernel.kallsyms]_text"), /* without an end */
		kernel_record(0x10000, 0x9000, "[wide]"),
		kernel_record(0x12000, 0x4000, "[inner]"),
		{ .raw.type = RECORD_KSYMBOL,
		  .ksymbol = { .address = 0x14000, .length = 0x100, .name = "bpf" } },
	};
	static const struct {
		uint64_t address;
		const char *name;
	} rows[] = {
		{ 0x3fff, "[below]" },		 { 0x4000, "[kernel.kallsyms]" },
		{ 0xffff, "[kernel.kallsyms]" }, { 0x10000, "[wide]" },
		{ 0x11fff, "[wide]" },		 { 0x12000, "[inner]" },
		{ 0x13fff, "[inner]" },		 { 0x14000, "bpf" },
	};
	for (unsigned order = 0; order < 5 * 4 * 3 * 2; order++) {
		size_t left[] = { 0, 1, 2, 3, 4 };
		for (unsigned count = COUNT_OF(left), rest = order; count; rest /= count--) {
			apply(0, records[left[rest % count]]);
			left[rest % count] = left[count - 1];
		}
		struct address_space kernel = state_at(1, 1).kernel;
		for (size_t i = 0; i < COUNT_OF(rows); i++)
			cr_assert_str_eq(mapped(kernel, rows[i].address), rows[i].name,
					 "order %u, row %zu", order, i);
		for (uint64_t beyond = 0x14100; beyond < 0x19000; beyond += 0x1000)
			cr_assert(strstr("nothing [kernel.kallsyms]", mapped(kernel, beyond)));
		tear_down();
		set_up();
	}
}

enum {
	CHANGES = 20000,
	PROCESSES = 300,
};

static _Atomic uint64_t applied;

/* At each time one process takes that time for its name. Index 0 does that; the others look. */
static bool build_or_look(void *context, size_t index, struct error *err)
{
	(void)context;
	char name[24];
	for (uint64_t step = 1; !index && step <= CHANGES; applied = step++) {
		snprintf(name, sizeof name, "%d", (int)step);
		int32_t pid = (int32_t)(step % PROCESSES);
		apply(step, comm_record(pid, pid, name, false));
		apply(step, mmap_record(pid, step << 12, "/missing/one"));
	}
	for (uint64_t look = 0, reached; index && ((reached = applied) < CHANGES || look < 1000);
	     look++) {
		if (!reached)
			continue;
		uint64_t time = 1 + hash_u64(look) % reached;
		struct thread_state state = state_at((int32_t)(time % PROCESSES), time);
		snprintf(name, sizeof name, "%d", (int)time);
		if (!state.comm || strcmp(state.comm, name) != 0 ||
		    strcmp(mapped(state.user, time << 12), "one") != 0 ||
		    strcmp(mapped(state.user, (time + PROCESSES) << 12), "nothing") != 0)
			return FAIL(err, STATUS_SYSTEM, "a wrong answer for time %s", name);
	}
	return true;
}

Test(history, other_threads_look_things_up_while_it_grows)
{
	struct error err;
	cr_expect(parallel_for(3, 3, build_or_look, NULL, &err), "%s", err.message);
}
