/* jit_problem: what the user is told when JIT code has no name, or a doubtful one. */
#include "base/scoped.h"
#include "symbols/jit/jit_module.h"

#include <errno.h>

static const char other_clock[] = "the recording's clock is not that of ",
		  other_clock_effect[] = ", so code that was replaced may have the wrong name";

/* The file's path goes between `before` and `after`. */
static const struct wording {
	const char *before, *after, *remedy, *name;
} wordings[] = {
	[JIT_UNLISTED] = { "", " does not list some of the code",
			   "have the runtime list all of its code, stubs too, from its start" },
	[JIT_DAMAGED] = { "", " is damaged or cut short",
			  "let the runtime exit normally, so that it finishes the file" },
	[JIT_NO_MAP] = { "it is JIT code, and there is no ", "",
			 "have the runtime write that file, as 'pconv record --runtimes' does, or "
			 "for a JVM that still runs, 'jcmd PID Compiler.perfmap'; copy a "
			 "container's there under this pid" },
	[JIT_NO_DUMP] = { "its JIT code was described in ", ", which is missing",
			  "restore the file, or give the folder above its path with --symfs" },
	[JIT_UNREADABLE] = { "", " can't be read, or is no regular file", "check its permissions" },
	[JIT_STALE_MAP] = { "",
			    " was written well before or after the recording, perhaps by another "
			    "process of that pid",
			    "run pconv pack right after recording", PROBLEM_UNVERIFIED },
	[JIT_UNFINISHED_LINE] = { "the last line of ",
				  " has no newline, so its name may be cut short",
				  "convert again once the runtime has finished the file",
				  PROBLEM_UNVERIFIED },
	[JIT_NOT_MONOTONIC] = { other_clock, other_clock_effect, "record with -k mono",
				PROBLEM_UNVERIFIED },
	[JIT_NOT_CYCLES] = { other_clock, other_clock_effect, "record without -k",
			     PROBLEM_UNVERIFIED },
};

bool jit_report(struct jit_module *self, enum jit_trouble trouble, const struct jit_file *file,
		struct error *err)
{
	/* The path settles a tie, so that the order of lookups does not. */
	if (trouble < self->trouble ||
	    (trouble == self->trouble && strcmp(file->path, self->troubled_path) >= 0))
		return true;
	const struct wording *wording = &wordings[trouble];
	SCOPED(buffer) struct buffer text = { 0 };
	buffer_printf(&text, "%s%s%s", wording->before, file->path, wording->after);
	const char *kept = module_keep(&self->module, buffer_text(&text), err);
	if (!kept || text.failed)
		return FAIL_MEMORY(err);
	self->trouble = trouble;
	self->troubled_path = file->path;
	pthread_mutex_lock(&self->module.lock);
	self->module.problem = (struct notice){ kept, wording->remedy, wording->name };
	pthread_mutex_unlock(&self->module.lock);
	return true;
}

void jit_forget_problem(struct jit_module *self)
{
	self->trouble = JIT_FINE;
	pthread_mutex_lock(&self->module.lock);
	self->module.problem = (struct notice){ 0 };
	pthread_mutex_unlock(&self->module.lock);
}

static enum jit_trouble why_missing(const struct jit_file *file)
{
	if (!file->was_found && file->open_error != ENOENT)
		return JIT_UNREADABLE;
	if (!file->was_found)
		return file->is_dump ? JIT_NO_DUMP : JIT_NO_MAP;
	if (file->code.is_damaged || (file->is_dump && file->consumed < file->size))
		return JIT_DAMAGED;
	return JIT_UNLISTED;
}

bool jit_report_miss(struct jit_module *self, struct error *err)
{
	const struct jit_file *file = &self->map;
	if (self->dumps.count && (self->dumps.items[0].was_found || !file->was_found))
		file = &self->dumps.items[0];
	return jit_report(self, why_missing(file), file, err);
}

bool jit_report_doubt(struct jit_module *self, const struct jit_file *file, struct error *err)
{
	if (!file->is_dump)
		return !jit_file_looks_stale(file, self->module.set) ||
		       jit_report(self, JIT_STALE_MAP, file, err);
	return file->is_timed ||
	       jit_report(self, file->code.dump.counts_cycles ? JIT_NOT_CYCLES : JIT_NOT_MONOTONIC,
			  file, err);
}
