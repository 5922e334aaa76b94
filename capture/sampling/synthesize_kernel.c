/* Describes where the kernel and its modules lie. */
#include "base/array.h"
#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"
#include "capture/sampling/synthesize.h"
#include "symbols/elf/notes.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
	KALLSYMS_STEP = 2 << 10,
	KALLSYMS_SEARCHED = 1 << 20, /* only per-CPU variables come before the code */
	LARGEST_KERNEL = 512 << 20,
	LARGEST_TABLE = 16 << 20,
};

struct kernel_text {
	const char *symbol; /* "_text" or "_stext"; NULL if neither was found */
	uint64_t start;	    /* 0 when hidden */
	uint64_t end;
};

struct listed_module {
	const char *name;
	uint64_t start, size;
};

/* Finds the line "ADDRESS T NAME" whose name starts after the offset `from`. */
static bool find_symbol(const char *table, size_t from, const char *name, struct kernel_text *text)
{
	char ending[16];
	snprintf(ending, sizeof ending, " %s\n", name);
	const char *line = strstr(table + from, ending);
	if (!line)
		return false;
	while (line > table && line[-1] != '\n')
		line--;
	*text = (struct kernel_text){ name, strtoull(line, NULL, 16) };
	return true;
}

/* The kernel formats kallsyms as it is read, at some 50 ms for all of it, so read only its start.
 */
static bool find_start(const struct synthesis *synthesis, struct kernel_text *text,
		       struct error *err)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/kallsyms", synthesis->system->proc_root);
	SCOPED(fd) int fd = file_open_regular(path);
	if (fd < 0)
		return synthesize_may_skip(path, err);

	SCOPED(buffer) struct buffer table = { 0 };
	while (table.size < KALLSYMS_SEARCHED) {
		uint8_t *room = buffer_reserve(&table, KALLSYMS_STEP);
		if (!room)
			return FAIL_MEMORY(err);
		ssize_t size = file_read_at(fd, room, KALLSYMS_STEP, table.size);
		if (size <= 0)
			return !size || synthesize_may_skip(path, err);
		/* The last step may have ended within the name that is sought. */
		size_t from = table.size - MIN(table.size, sizeof " _stext");
		table.size += (size_t)size;
		/* _text is preferred, and may be listed just after _stext, so look one step
		 * further. */
		bool had_stext = text->symbol;
		if (find_symbol(buffer_text(&table), from, "_text", text) || had_stext)
			break;
		find_symbol(buffer_text(&table), from, "_stext", text);
	}
	return true;
}

static bool read_table(const struct synthesis *synthesis, const char *name, struct buffer *table,
		       struct error *err)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%s", synthesis->system->proc_root, name);
	if (!file_read_path(path, LARGEST_TABLE, table) && !synthesize_may_skip(path, err))
		return false;
	buffer_text(table);
	return !table->failed || FAIL_MEMORY(err);
}

/*
 * _etext is too far into kallsyms to read. /proc/iomem gives root the span from the kernel's code
 * to its data. An end that is too high is harmless, as it is clipped at the first module.
 */
static bool find_end(const struct synthesis *synthesis, struct kernel_text *text, struct error *err)
{
	SCOPED(buffer) struct buffer table = { 0 };
	if (!read_table(synthesis, "iomem", &table, err))
		return false;
	uint64_t code = 0, data = 0;
	char *rest = (char *)table.data;
	for (const char *line; (line = synthesize_next_line(&rest));) {
		if (text_ends_with(line, " : Kernel code"))
			code = strtoull(line, NULL, 16);
		else if (text_ends_with(line, " : Kernel data"))
			data = strtoull(line, NULL, 16);
	}
	uint64_t size = data > code ? MIN(data - code, LARGEST_KERNEL) : LARGEST_KERNEL;
	text->end = add_saturating(text->start, size);
	return true;
}

static bool add_map(const struct synthesis *synthesis, struct rec_mmap map, const char *notes_path,
		    struct error *err)
{
	SCOPED(buffer) struct buffer notes = { 0 };
	if (file_read_path(notes_path, LARGEST_TABLE, &notes))
		build_id_from_notes((struct bytes){ notes.data, notes.size }, &map.build_id);
	else if (!synthesize_may_skip(notes_path, err))
		return false;
	map.pid = -1;
	map.protection = PROT_READ | PROT_EXEC;
	map.executable = true;
	struct record record = {
		.raw.type = RECORD_MMAP2,
		.raw.misc = MODE_KERNEL | (map.build_id.size ? MISC_MMAP_BUILD_ID : 0),
		.mmap = map,
	};
	return synthesize_record(synthesis, &record, -1, 0, err);
}

/* "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS". The address is 0 when hidden. */
static bool parse_module(char *line, struct listed_module *module)
{
	char *size = strchr(line, ' ');
	const char *address = strstr(line, " 0x");
	if (!size || !address)
		return false;
	*module = (struct listed_module){ line, strtoull(address, NULL, 16),
					  strtoull(size, NULL, 10) };
	*size = 0;
	return module->start && module->size;
}

static int compare_starts(const void *a, const void *b)
{
	const struct listed_module *left = a, *right = b;
	return (left->start > right->start) - (left->start < right->start);
}

static bool add_module(const struct synthesis *synthesis, const struct listed_module *module,
		       uint64_t limit, struct error *err)
{
	char name[NAME_MAX], notes[PATH_MAX];
	snprintf(name, sizeof name, "[%s]", module->name);
	snprintf(notes, sizeof notes, "%s/module/%s/notes/.note.gnu.build-id",
		 synthesis->system->sys_root, module->name);
	struct rec_mmap map = { .start = module->start,
				.length = MIN(module->size, limit - module->start),
				.path = name };
	return add_map(synthesis, map, notes, err);
}

/* Since Linux 6.4 a size includes data that lies elsewhere, so each ends at the next code. */
static bool add_modules(const struct synthesis *synthesis, struct kernel_text *text,
			struct error *err)
{
	SCOPED(buffer) struct buffer table = { 0 };
	if (!read_table(synthesis, "modules", &table, err))
		return false;
	ARRAY(struct listed_module) modules = { 0 };
	bool ok = true;
	char *rest = (char *)table.data;
	for (char *line; ok && (line = synthesize_next_line(&rest));) {
		struct listed_module module;
		ok = !parse_module(line, &module) || ARRAY_PUSH(&modules, module) ||
		     FAIL_MEMORY(err);
	}
	if (modules.count)
		qsort(modules.items, modules.count, sizeof *modules.items, compare_starts);
	for (size_t i = 0; ok && i < modules.count; i++) {
		const struct listed_module *module = &modules.items[i];
		uint64_t limit = i + 1 < modules.count ? module[1].start : UINT64_MAX;
		if (module->start > text->start)
			text->end = MIN(text->end, module->start);
		else
			limit = MIN(limit, text->start);
		ok = add_module(synthesis, module, limit, err);
	}
	free(modules.items);
	return ok;
}

bool synthesize_kernel(const struct synthesis *synthesis, struct error *err)
{
	struct kernel_text text = { 0 };
	SCOPED(buffer) struct buffer modules = { .big_endian = synthesis->out->big_endian };
	struct synthesis aside = *synthesis;
	aside.out = &modules;
	if (!find_start(synthesis, &text, err) || !find_end(synthesis, &text, err) ||
	    !add_modules(&aside, &text, err))
		return false;
	/* An s390 kernel may really start at 0. */
	if (!text.start && !modules.size && !system_is_privileged(synthesis->system))
		notify(synthesis->notifier, NOTICE_WARNING,
		       "the kernel hides its addresses, so its frames will lack names\n"
		       "record as root, or set kernel.kptr_restrict to 0");

	char name[32], notes[PATH_MAX];
	snprintf(name, sizeof name, "[kernel.kallsyms]%s", text.symbol ? text.symbol : "_text");
	snprintf(notes, sizeof notes, "%s/kernel/notes", synthesis->system->sys_root);
	struct rec_mmap map = {
		.start = text.start,
		.length = text.start ? text.end - text.start : 0,
		.file_offset = text.start,
		.path = name,
	};
	if (!add_map(synthesis, map, notes, err))
		return false;
	buffer_append(synthesis->out, modules.data, modules.size);
	return !synthesis->out->failed || FAIL_MEMORY(err);
}
