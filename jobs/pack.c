#include "jobs/pack.h"

#include "base/scoped.h"
#include "jobs/conversion.h"
#include "writer/pack.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

/* The recording goes in byte for byte, but out of the wrappers that it came in. */
static bool add_recording(const struct opened_input *opened, struct pack *pack, struct error *err)
{
	bool is_directory = opened->recording->layout == LAYOUT_DIRECTORY;
	for (size_t i = 0; i < reader_file_count(opened->reader); i++) {
		struct reader_file file;
		if (!reader_open_file(opened->reader, i, &file, err))
			return false;
		SCOPED(fd) int fd = file.fd;
		char name[sizeof "perf.data/" + sizeof file.name];
		snprintf(name, sizeof name, "perf.data%s%s", is_directory ? "/" : "",
			 is_directory ? file.name : "");
		if (!pack_add_file(pack, name, fd, file.offset, file.size, err))
			return false;
	}
	return true;
}

static bool add_exported(void *pack, const char *name, int fd, struct bytes contents,
			 struct error *err)
{
	if (fd < 0)
		return pack_add_bytes(pack, name, contents, err);
	struct stat status;
	if (fstat(fd, &status) != 0)
		return FAIL_OS(err, errno, "can't read the file for the pack's %s", name);
	return pack_add_file(pack, name, fd, 0, (uint64_t)status.st_size, err);
}

/* In the order of first mapping, which follows from the recording alone. */
static bool add_modules(const struct opened_input *opened, const struct profile *profile,
			struct pack *pack, struct pack_summary *summary, struct error *err)
{
	size_t count = module_set_count(opened->modules);
	bool *touched = calloc(count + 1, sizeof *touched);
	if (!touched)
		return FAIL_MEMORY(err);
	for (uint32_t i = 0; i < profile->origins.count; i++) {
		const struct module *module = profile->origins.items[i];
		if (module)
			touched[module_info(module)->index] = true;
	}

	const struct file_sink sink = { add_exported, pack };
	bool ok = true;
	for (size_t i = 0; ok && i < count; i++) {
		if (!touched[i])
			continue;
		notify_progress(opened->input->notifier, "packing", i, count);
		ok = module_export(module_set_at(opened->modules, i), &sink, err);
		summary->modules++;
	}
	free(touched);
	return ok;
}

bool pack_recording(const struct input_options *input, struct output *out,
		    struct pack_summary *summary, struct error *err)
{
	*summary = (struct pack_summary){ 0 };
	SCOPED(opened_input) struct opened_input opened = { 0 };
	SCOPED(profile) struct profile profile = { 0 };
	struct reader_options options = input_reader_options(input, 0);
	options.spool = true;
	if (!input_open(&opened, input, options, NULL, err) ||
	    !conversion_run(&opened, (struct summary_detail){ 0 }, NULL, &profile, err))
		return false;

	struct pack *pack = pack_open(out, err);
	bool ok = pack && add_recording(&opened, pack, err) &&
		  add_modules(&opened, &profile, pack, summary, err) && pack_finish(pack, err);
	summary->bytes = ok ? pack_size(pack) : 0;
	pack_free(pack);
	return ok && conversion_diagnose(&opened, &profile, ALL_EVENTS, err);
}
