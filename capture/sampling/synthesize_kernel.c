/* Describes where the kernel and its modules lie. */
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
static bool parse_module(const char *line, struct rec_mmap *map)
{
	const char *size = strchr(line, ' '), *address = strstr(line, " 0x");
	if (!size || !address)
		return false;
	map->length = strtoull(size, NULL, 10);
	map->start = strtoull(address, NULL, 16);
	return map->start && map->length;
}

static bool add_modules(const struct synthesis *synthesis, struct kernel_text *text,
			struct error *err)
{
	SCOPED(buffer) struct buffer table = { 0 };
	if (!read_table(synthesis, "modules", &table, err))
		return false;
	char *rest = (char *)table.data;
	for (const char *line; (line = synthesize_next_line(&rest));) {
		char name[NAME_MAX], notes[PATH_MAX];
		struct rec_mmap map = { .path = name };
		if (!parse_module(line, &map))
			continue;
		int length = (int)strcspn(line, " ");
		snprintf(name, sizeof name, "[%.*s]", length, line);
		snprintf(notes, sizeof notes, "%s/module/%.*s/notes/.note.gnu.build-id",
			 synthesis->system->sys_root, length, line);
		if (!add_map(synthesis, map, notes, err))
			return false;
		if (map.start > text->start)
			text->end = MIN(text->end, map.start);
	}
	return true;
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
