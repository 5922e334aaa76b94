/* A binary with split DWARF that is its own .dwp file, so that one input holds both. */
#include "base/file.h"
#include "base/scoped.h"
#include "fuzz/harness.h"
#include "symbols/elf/dwarf.h"

enum {
	ADDRESS_COUNT = 256,
	ADDRESS_STEP = 5, /* the code of a seed lies in its first bytes */
};

static void look_up(struct dwarf *dwarf)
{
	uint64_t addresses[ADDRESS_COUNT];
	struct frame_span spans[ADDRESS_COUNT];
	for (size_t i = 0; i < ADDRESS_COUNT; i++) {
		addresses[i] = ADDRESS_STEP * i;
		spans[i] = (struct frame_span){ .is_wanted = true };
	}
	struct error err;
	harness_expect(dwarf_frames(dwarf, addresses, ADDRESS_COUNT, 1, spans, &err),
		       "finding frames does not fail");
	SCOPED(buffer) struct buffer text = { 0 };
	for (size_t i = 0; i < ADDRESS_COUNT; i++) {
		for (size_t j = 0; j < spans[i].count; j++) {
			struct source_frame frame = spans[i].frames->items[spans[i].first + j];
			buffer_append_text(&text, frame.function ? frame.function : "");
			buffer_append_text(&text, frame.file ? frame.file : "");
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct symbol_options options = { .inlines = true, .lines = true };
	const char *path = harness_file((struct bytes){ data, size });
	/* As in a pack, no .dwo file is sought. */
	SCOPED(elf_files) struct elf_files files = { .packed = true };
	struct dwarf *dwarf = NULL;
	struct error err;
	elf_version(EV_CURRENT);
	harness_expect(
		elf_file_open(&files.of[ELF_BINARY], file_open_regular(path), &err) &&
			elf_file_open(&files.of[ELF_PACKAGE], file_open_regular(path), &err) &&
			dwarf_open(&files, path, &options, 1, &dwarf, &err),
		"opening does not fail");
	if (dwarf)
		look_up(dwarf);
	dwarf_free(dwarf);
	return 0;
}
