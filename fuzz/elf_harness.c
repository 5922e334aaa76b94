/* A binary that a recording maps: its symbols, DWARF and unwind rules, at offsets all over it. */
#include "fuzz/harness.h"
#include "symbols/module_set.h"

enum {
	OFFSET_COUNT = 128,
	OFFSET_STEP = 11, /* the code of a seed lies in its first bytes */
};

static bool drop_exported(void *context, const char *name, int fd, struct bytes contents,
			  struct error *err)
{
	(void)context, (void)fd, (void)contents, (void)err;
	harness_expect(name[0] && name[0] != '/', "a pack's entry has a relative name");
	return true;
}

static void look_up(struct module *module, size_t size)
{
	uint64_t offsets[OFFSET_COUNT];
	for (size_t i = 0; i < OFFSET_COUNT; i++)
		offsets[i] = i % 8 ? OFFSET_STEP * i : size * i / OFFSET_COUNT;
	uint32_t ends[OFFSET_COUNT];
	struct source_frames frames = { 0 };
	struct error err;
	harness_expect(module_symbolize_all(module, offsets, OFFSET_COUNT, 1, &frames, ends, &err),
		       "naming many offsets does not fail");
	for (size_t i = 0; i < OFFSET_COUNT; i++) {
		const struct unwind_rule *rule;
		harness_expect(module_symbolize(module, offsets[i], &frames, &err) &&
				       module_unwind_rule(module, offsets[i], &rule, &err),
			       "naming and unwinding one offset do not fail");
	}
	struct buffer text = { 0 };
	for (size_t i = 0; i < frames.count; i++) {
		buffer_append_text(&text, frames.items[i].function);
		buffer_append_text(&text, frames.items[i].file ? frames.items[i].file : "");
	}
	buffer_free(&text);
	free(frames.items);
	module_problem(module);
	harness_expect(module_export(module, &(struct file_sink){ drop_exported }, &err),
		       "packing does not fail");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct recording recording;
	static const struct symbol_options options = { .symfs = "/proc/self/fd",
						       .inlines = true,
						       .lines = true };
	const struct record record = {
		.raw = { .type = RECORD_MMAP2, .misc = MODE_USER },
		.mmap = { .length = size + 1,
			  .executable = true,
			  .path = harness_file((struct bytes){ data, size }) +
				  strlen(options.symfs) },
	};
	struct error err;
	struct mapping mapping;
	struct image_cache *images = image_cache_new(&options, &err);
	struct module_set *set = images ? module_set_new(images, &recording, NULL, &err) : NULL;
	harness_expect(set && module_set_map(set, &record, &mapping, &err) && mapping.module,
		       "the file is mapped");
	look_up(mapping.module, size);
	module_set_free(set);
	image_cache_free(images);
	return 0;
}
