/* The modules here stand for copies of this test program, which change between the questions. */
#include "base/parallel.h"
#include "base/scoped.h"
#include "symbols/cfi/unwind_rule.h"
#include "symbols/elf/elf_file.h"
#include "symbols/module_set.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
	COPIES = 2,
	SPREAD = 3000,
};

static char folder[] = "/tmp/pconv-test-XXXXXX";
static char paths[COPIES][64];
static struct buffer program;
static struct build_id build_id;
static GElf_Shdr text;
static atomic_uint warnings;

static void count_warning(void *context, const struct notice *notice)
{
	(void)context;
	warnings += notice->level == NOTICE_WARNING;
}

static const struct notifier notifier = { count_warning };
static const struct symbol_options options = { .inlines = true,
					       .lines = true,
					       .notifier = &notifier };
static struct recording recording;
static struct image_cache *images;
static struct module_set *set;

static void write_copy(size_t copy, size_t size, uint8_t mask)
{
	SCOPED(fd) int fd = open(paths[copy], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	SCOPED(buffer) struct buffer contents = { 0 };
	buffer_append(&contents, program.data, size);
	for (size_t i = 0; mask && i < size; i++)
		contents.data[i] ^= mask;
	cr_assert(file_write(fd, contents.data, size));
}

static void start_afresh(void)
{
	struct error err;
	module_set_free(set);
	image_cache_free(images);
	cr_assert((images = image_cache_new(&options, &err)));
	cr_assert((set = module_set_new(images, &recording, NULL, &err)));
}

static void set_up(void)
{
	start_afresh();
	cr_assert(mkdtemp(folder) && file_read_path("/proc/self/exe", SIZE_MAX / 2, &program));
	for (size_t i = 0; i < COPIES; i++) {
		snprintf(paths[i], sizeof paths[i], "%s/%zu", folder, i);
		write_copy(i, program.size, 0);
	}
	struct error err;
	SCOPED(elf_file) struct elf_file file = { 0 };
	cr_assert(elf_file_open(&file, file_open_regular(paths[0]), &err));
	build_id = file.build_id;
	text = elf_file_section(&file, ".text").header;
}

static void tear_down(void)
{
	module_set_free(set);
	image_cache_free(images);
	drop_buffer(&program);
	for (size_t i = 0; i < COPIES; i++)
		remove(paths[i]);
	remove(folder);
}

TestSuite(elf_module, .init = set_up, .fini = tear_down);

static struct module *map(size_t copy)
{
	if (!build_id.size)
		cr_skip_test("the linker wrote no build id");
	struct record record = { .raw = { .type = RECORD_MMAP2, .misc = MODE_USER },
				 .mmap = { .length = program.size,
					   .executable = true,
					   .path = paths[copy],
					   .build_id = build_id } };
	struct mapping mapping;
	struct error err;
	cr_assert(module_set_map(set, &record, &mapping, &err));
	return mapping.module;
}

/* The kernel tells where in the file a function of this process is. */
static uint64_t offset_of(uintptr_t function)
{
	SCOPED(buffer) struct buffer maps = { 0 };
	cr_assert(file_read_path("/proc/self/maps", SIZE_MAX / 2, &maps));
	for (const char *line = buffer_text(&maps); *line; line = strchr(line, '\n') + 1) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		if (start <= function && function < end)
			return function - start + strtoull(rest + strlen(" r-xp "), NULL, 16);
	}
	cr_assert_fail("the function is not mapped");
	return 0;
}

#define OFFSET_OF(function) offset_of((uintptr_t)(function))

static const char *name_at(struct module *module, uint64_t offset)
{
	struct source_frames frames = { 0 };
	struct error err;
	cr_assert(module_symbolize(module, offset, &frames, &err), "%s", err.message);
	const char *name = frames.count ? frames.items[frames.count - 1].function : "none";
	free(frames.items);
	return name;
}

static bool has_rule(struct module *module, uint64_t offset)
{
	const struct unwind_rule *rule;
	struct error err;
	cr_assert(module_unwind_rule(module, offset, &rule, &err), "%s", err.message);
	return rule && !rule->outermost;
}

Test(elf_module, takes_nothing_from_a_file_that_was_truncated_or_overwritten)
{
	for (unsigned is_truncated = 0; is_truncated < 2; is_truncated++) {
		struct module *module = map(is_truncated);
		cr_assert(has_rule(module, OFFSET_OF(set_up)));
		write_copy(is_truncated, is_truncated ? 0 : program.size, 1);
		cr_expect_str_eq(name_at(module, OFFSET_OF(set_up)), "none");
		cr_expect(has_rule(module, OFFSET_OF(set_up)));
		cr_expect(strstr(module_problem(module).text, "changed"));
		cr_expect_eq(warnings, is_truncated + 1);
	}
}

Test(elf_module, keeps_the_names_that_it_read_before_the_change)
{
	struct module *module = map(0);
	const char *before = name_at(module, OFFSET_OF(set_up));
	write_copy(0, 0, 0);
	cr_expect_str_eq(name_at(module, OFFSET_OF(module_set_new)), "module_set_new");
	cr_expect_str_eq(before, "set_up");
}

Test(elf_module, does_not_suffer_from_a_change_of_its_twin)
{
	struct module *twin = map(0), *module = map(1);
	cr_assert(has_rule(twin, OFFSET_OF(set_up)) && has_rule(module, OFFSET_OF(set_up)));
	write_copy(0, program.size, 1);
	cr_expect_str_eq(name_at(module, OFFSET_OF(tear_down)), "tear_down");
	cr_expect(has_rule(module, OFFSET_OF(tear_down)));
	cr_expect_null(module_problem(module).text);
	cr_expect_eq(warnings, 0);
}

Test(elf_module, recovers_when_the_same_file_is_back_and_runs_again)
{
	struct module *module = map(0);
	cr_assert(has_rule(module, OFFSET_OF(set_up)));
	write_copy(0, 0, 0);
	cr_expect_str_eq(name_at(module, OFFSET_OF(set_up)), "none");
	write_copy(0, program.size, 0);
	cr_assert_eq(map(0), module);
	cr_expect_str_eq(name_at(module, OFFSET_OF(set_up)), "set_up");
}

Test(elf_module, reads_a_file_that_was_deleted_after_it_was_found)
{
	struct module *module = map(0);
	cr_assert(has_rule(module, OFFSET_OF(set_up)) && !unlink(paths[0]));
	cr_expect_str_eq(name_at(module, OFFSET_OF(set_up)), "set_up");
	cr_expect_eq(warnings, 0);
}

/* Offsets all over the code, in no order. */
static uint64_t spread(size_t number)
{
	return text.sh_offset + number * 1009 % SPREAD * text.sh_size / SPREAD;
}

static void describe(const struct source_frames *frames, size_t first, size_t end,
		     struct buffer *description)
{
	for (size_t i = first; i < end; i++) {
		struct source_frame frame = frames->items[i];
		buffer_printf(description, "%s %s:%" PRIu32 ";", frame.function,
			      frame.file ? frame.file : "", frame.line);
	}
	buffer_append_text(description, "\n");
}

struct comparison {
	struct module *module;
	const char *expected;
};

static bool ask_all_at_once(void *context, size_t task, struct error *err)
{
	const struct comparison *comparison = context;
	uint64_t offsets[SPREAD];
	uint32_t ends[SPREAD];
	struct source_frames frames = { 0 };
	const struct unwind_rule *rule;
	bool ok = true;
	for (size_t i = 0; ok && i < SPREAD; i++) {
		offsets[i] = spread(i);
		ok = task % 2 || module_unwind_rule(comparison->module, offsets[i], &rule, err);
	}
	ok = ok && module_symbolize_all(comparison->module, offsets, SPREAD, 2 + (unsigned)task,
					&frames, ends, err);
	SCOPED(buffer) struct buffer found = { 0 };
	for (size_t i = 0; ok && i < SPREAD; i++)
		describe(&frames, i ? ends[i - 1] : 0, ends[i], &found);
	free(frames.items);
	return ok && (!strcmp(buffer_text(&found), comparison->expected) ||
		      FAIL(err, STATUS_MALFORMED, "task %zu found other frames", task));
}

Test(elf_module, gives_on_many_threads_what_it_gives_one_by_one)
{
	struct module *module = map(0);
	SCOPED(buffer) struct buffer expected = { 0 };
	struct source_frames frames = { 0 };
	struct error err;
	for (size_t i = 0; i < SPREAD; i++) {
		size_t first = frames.count;
		cr_assert(module_symbolize(module, spread(i), &frames, &err));
		describe(&frames, first, frames.count, &expected);
	}
	cr_expect_gt(frames.count, SPREAD / 2);
	free(frames.items);

	start_afresh();
	struct comparison comparison = { map(0), buffer_text(&expected) };
	cr_expect(parallel_for(4, 4, ask_all_at_once, &comparison, &err), "%s", err.message);
	cr_expect_eq(warnings, 0);
}

Test(elf_module, scans_for_the_same_names_that_the_whole_table_has)
{
	uint64_t offsets[SPREAD];
	uint32_t ends[SPREAD];
	for (size_t i = 0; i < SPREAD; i++) /* half of them in and around the C runtime's labels */
		offsets[i] = i % 2 ? spread(i) : text.sh_offset + i;
	struct source_frames frames = { 0 };
	struct error err;
	cr_assert(module_symbolize_all(map(0), offsets, SPREAD, 1, &frames, ends, &err));
	struct module *module = map(0);
	for (size_t i = 0; i < SPREAD; i++) {
		bool has_name = ends[i] > (i ? ends[i - 1] : 0);
		cr_assert_str_eq(has_name ? frames.items[ends[i] - 1].function : "none",
				 name_at(module, offsets[i]));
	}
	free(frames.items);
}
