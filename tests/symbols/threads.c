/* Several threads use one kernel or JIT module, whose files none has loaded yet. */
#include "base/parallel.h"
#include "base/scoped.h"
#include "symbols/module_set.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#define CODE UINT64_C(0x7f0000000000)
#define KERNEL_TEXT UINT64_C(0xffffffff81000000)

enum {
	THREADS = 4,
	FUNCTIONS = 10000,
	FUNCTION_SIZE = 32,
	PID = 7,
	LOADED_AT = 100,
	REPLACED_AT = 200,
};

static char root[] = "/tmp/pconv-test-XXXXXX";
static struct symbol_options options = { .symfs = root };
static struct recording recording;
static struct image_cache *images;
static struct module_set *set;

static const char *path_of(const char *name)
{
	static char path[64];
	snprintf(path, sizeof path, "%s/%s", root, name);
	return path;
}

static void set_up(void)
{
	struct error err;
	cr_assert(mkdtemp(root) && !mkdir(path_of("tmp"), 0700));
	struct attr attr = { .sample_type = SAMPLE_TIME,
			     .flags = ATTR_USE_CLOCKID,
			     .clockid = CLOCK_MONOTONIC };
	cr_assert(event_list_add(&recording.events, &attr, (struct words){ 0 }, &err));
}

static void tear_down(void)
{
	module_set_free(set);
	image_cache_free(images);
	recording_free(&recording);
	static const char *const names[] = { "kallsyms", "jit-7.dump", "tmp/perf-7.map", "tmp",
					     "" };
	for (size_t i = 0; i < COUNT_OF(names); i++)
		remove(path_of(names[i]));
}

TestSuite(threads, .init = set_up, .fini = tear_down);

static void save(const char *name, const struct buffer *contents)
{
	SCOPED(fd) int fd = open(path_of(name), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	cr_assert(file_write(fd, contents->data, contents->size));
}

static struct module *map(enum cpu_mode mode, const char *path, uint64_t start)
{
	struct error err;
	if (!set) {
		images = image_cache_new(&options, &err);
		set = module_set_new(images, &recording, NULL, &err);
	}
	struct record record = { .raw = { .type = RECORD_MMAP, .misc = mode },
				 .mmap = { .pid = PID,
					   .start = start,
					   .length = FUNCTIONS * FUNCTION_SIZE,
					   .file_offset = start,
					   .executable = true,
					   .path = path } };
	struct mapping mapping;
	cr_assert(module_set_map(set, &record, &mapping, &err));
	return mapping.module;
}

struct question {
	struct module *module;
	uint64_t start;
	bool is_replaced; /* every third function, at REPLACED_AT */
};

static bool is_right(const struct question *question, size_t number, uint64_t time,
		     const char *found, struct error *err)
{
	char name[32];
	bool is_new = question->is_replaced && number % 3 == 0 && time >= REPLACED_AT;
	snprintf(name, sizeof name, "%s%zu", is_new ? "new" : "old", number);
	return !strcmp(found, name) || FAIL(err, STATUS_MALFORMED, "%s is named %s", name, found);
}

/* Tasks ask either one by one or all at once, and either before or after the replacement. */
static bool ask(void *context, size_t task, struct error *err)
{
	const struct question *question = context;
	uint64_t time = REPLACED_AT - task % 2, offsets[FUNCTIONS];
	uint32_t ends[FUNCTIONS];
	struct source_frames frames = { 0 };
	bool one_by_one = task / 2 % 2, ok = true, is_lasting;
	for (size_t i = 0; ok && i < FUNCTIONS; i++) {
		offsets[i] = question->start + i * FUNCTION_SIZE + task;
		ok = module_pin(question->module, &offsets[i], time, &is_lasting, err) &&
		     (!one_by_one || module_symbolize(question->module, offsets[i], &frames, err));
	}
	if (ok && !one_by_one)
		ok = module_symbolize_all(question->module, offsets, FUNCTIONS, 2, &frames, ends,
					  err);
	if (ok && frames.count != FUNCTIONS)
		ok = FAIL(err, STATUS_MALFORMED, "only %zu have names", frames.count);
	for (size_t i = 0; ok && i < frames.count; i++)
		ok = is_right(question, i, time, frames.items[i].function, err);
	free(frames.items);
	return ok;
}

static void ask_on_threads(struct question question)
{
	struct error err;
	cr_assert(parallel_for(THREADS, 2 * THREADS, ask, &question, &err), "%s", err.message);
	cr_expect_null(module_problem(question.module).text);
}

Test(threads, share_the_kernel)
{
	SCOPED(buffer) struct buffer list = { 0 };
	buffer_printf(&list, "%" PRIx64 " T _text\n", KERNEL_TEXT);
	for (size_t i = 0; i < FUNCTIONS; i++)
		buffer_printf(&list, "%" PRIx64 " T old%zu\n", KERNEL_TEXT + i * FUNCTION_SIZE, i);
	save("kallsyms", &list);
	options.kallsyms = path_of("kallsyms");
	struct module *kernel = map(MODE_KERNEL, "[kernel.kallsyms]_text", KERNEL_TEXT);
	ask_on_threads((struct question){ kernel, KERNEL_TEXT });
}

Test(threads, share_a_perf_map_whose_later_lines_win)
{
	SCOPED(buffer) struct buffer lines = { 0 };
	for (size_t i = 0; i < FUNCTIONS; i += 3)
		buffer_printf(&lines, "%" PRIx64 " 20 replaced\n", CODE + i * FUNCTION_SIZE);
	for (size_t i = FUNCTIONS; i-- > 0;)
		buffer_printf(&lines, "%" PRIx64 " 20 old%zu\n", CODE + i * FUNCTION_SIZE, i);
	save("tmp/perf-7.map", &lines);
	ask_on_threads((struct question){ map(MODE_USER, "//anon", CODE), CODE });
}

/* JIT_CODE_LOAD, as tools/perf/Documentation/jitdump-specification.txt has it. */
static void append_load(struct buffer *dump, uint64_t time, const char *prefix, size_t number)
{
	char name[16] = { 0 };
	snprintf(name, sizeof name, "%s%zu", prefix, number);
	uint64_t address = CODE + number * FUNCTION_SIZE;
	const uint64_t fields[] = { time, 0, address, address, FUNCTION_SIZE, dump->size };
	buffer_append_uint(dump, 0, 4);
	buffer_append_uint(dump, 8 + sizeof fields + sizeof name + FUNCTION_SIZE, 4);
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		buffer_append_uint(dump, fields[i], 8);
	buffer_append(dump, name, sizeof name);
	buffer_append_zeros(dump, FUNCTION_SIZE);
}

static struct module *map_code_of_a_dump(void)
{
	SCOPED(buffer) struct buffer dump = { 0 };
	static const uint32_t header[10] = { 0x4a695444, 1, sizeof header };
	for (size_t i = 0; i < COUNT_OF(header); i++)
		buffer_append_uint(&dump, header[i], 4);
	for (size_t i = FUNCTIONS; i-- > 0;)
		append_load(&dump, LOADED_AT, "old", i);
	for (size_t i = 0; i < FUNCTIONS; i += 3)
		append_load(&dump, REPLACED_AT, "new", i);
	save("jit-7.dump", &dump);
	map(MODE_USER, "/jit-7.dump", 4096);
	return map(MODE_USER, "//anon", CODE);
}

Test(threads, share_a_jitdump_with_replaced_code)
{
	ask_on_threads((struct question){ map_code_of_a_dump(), CODE, .is_replaced = true });
}

Test(threads, share_a_jitdump_that_may_still_grow)
{
	recording.layout = LAYOUT_PIPE;
	ask_on_threads((struct question){ map_code_of_a_dump(), CODE, .is_replaced = true });
}

Test(threads, share_the_jitdump_of_a_parent_as_it_was_at_the_fork)
{
	struct error err;
	struct module *parent = map_code_of_a_dump();
	struct module *child = module_set_fork_jit(set, parent, PID + 1, REPLACED_AT - 1, &err);
	ask_on_threads((struct question){ child, CODE });
}
