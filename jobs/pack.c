#include "jobs/pack.h"

#include "base/scoped.h"
#include "convert/diagnosis.h"
#include "jobs/pass.h"
#include "writer/pack.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

/* The recording goes in byte for byte, but out of the wrappers that it came in. */
static bool add_recording(const struct pass *pass, struct pack *pack, struct error *err)
{
	bool is_directory = pass->recording->layout == LAYOUT_DIRECTORY;
	for (size_t i = 0; i < reader_file_count(pass->reader); i++) {
		struct reader_file file;
		if (!reader_open_file(pass->reader, i, &file, err))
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
static bool add_modules(const struct pass *pass, struct pack *pack, struct pack_summary *summary,
			struct error *err)
{
	size_t count = module_set_count(pass->modules);
	bool *touched = calloc(count + 1, sizeof *touched);
	if (!touched)
		return FAIL_MEMORY(err);
	for (uint32_t i = 0; i < pass->summary.locations.count; i++) {
		const struct module *module = profile_location_module(pass->profile, i);
		if (module)
			touched[module_info(module)->index] = true;
	}

	const struct file_sink sink = { add_exported, pack };
	bool ok = true;
	for (size_t i = 0; ok && i < count; i++) {
		if (!touched[i])
			continue;
		notify_progress(pass->input->notifier, "packing", i, count);
		ok = module_export(module_set_at(pass->modules, i), &sink, err);
		summary->modules++;
	}
	free(touched);
	return ok;
}

bool pack_recording(const struct input_options *input, struct output *out,
		    struct pack_summary *summary, struct error *err)
{
	*summary = (struct pack_summary){ 0 };
	SCOPED(pass) struct pass pass = { .reader_options = input_reader_options(input, 0) };
	pass.reader_options.spool = true;
	if (!pass_open(&pass, input, 0, NULL, err) ||
	    !pass_run(&pass, (struct summary_detail){ 0 }, (struct sample_sink){ 0 }, err))
		return false;

	struct pack *pack = pack_open(out, err);
	bool ok = pack && add_recording(&pass, pack, err) &&
		  add_modules(&pass, pack, summary, err) && pack_finish(pack, err);
	summary->bytes = ok ? pack_size(pack) : 0;
	pack_free(pack);
	return ok && diagnose_aloud(&pass, err);
}
