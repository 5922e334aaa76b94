#include "base/scoped.h"
#include "base/text.h"
#include "convert/annotation_view.h"
#include "profile/short_name.h"

#include <stdio.h>

enum {
	NAME_COLUMNS = 100,
};

static const char *way_to_lines(const struct annotated_part *part,
				const struct summary_module *module)
{
	if (part->kind == LOCATION_JIT || text_ends_with(part->function, "@plt"))
		return NULL;
	if (!HAVE_LIBDW)
		return "this pconv was built without libdw, which reads lines";
	if (part->kind == LOCATION_KERNEL)
		return strcmp(module->name, "[kernel.kallsyms]") != 0
			       ? NULL
			       : "give a kernel image that has debug information with --vmlinux";
	return module->path[0] == '/'
		       ? "install its debug package, or build it with -g and record again"
		       : NULL;
}

/* A compiler leaves a few instructions without a line, and that needs no advice. */
static bool has_lines_in(const struct summary *summary, uint32_t module)
{
	for (size_t i = 0; i < summary->locations.count; i++) {
		const struct summary_location *location = &summary->locations.items[i];
		if (location->module == module && location->frame_count &&
		    summary->frames.items[location->first_frame].line)
			return true;
	}
	return false;
}

static bool has_own_lines(const struct annotation *annotation)
{
	for (size_t i = 0; i < annotation->parts.count; i++)
		if (annotation->parts.items[i].file)
			return true;
	return false;
}

static bool tell_of_no_lines(const struct annotation_view *view, const struct annotated_part *part,
			     const struct notifier *notifier)
{
	const struct summary *summary = view->annotation->summary;
	if (part->file || part->is_inlined || part->module == NO_INDEX ||
	    (has_own_lines(view->annotation) && has_lines_in(summary, part->module)))
		return true;
	const struct summary_module *module = &summary->modules.items[part->module];
	const struct code_file *code = code_files_find(view->files, module);
	if (!code)
		return false;
	SCOPED(buffer) struct buffer text = { 0 };
	bool is_lost = part->kind == LOCATION_USER && view->annotation->function->is_unnamed &&
		       !code->image;
	buffer_printf(&text, "%s has no %s for ", module->name,
		      part->kind == LOCATION_JIT || is_lost ? "source lines" : "debug information");
	name_append_fitted(&text, part->function, NAME_COLUMNS);
	const char *way = way_to_lines(part, module);
	if (is_lost) {
		buffer_printf(&text, ": %s", code->problem.text);
		way = code->problem.remedy;
	}
	if (way)
		buffer_printf(&text, "\n%s", way);
	if (code->image)
		buffer_append_text(&text, "\n--asm shows its instructions");
	const char *message = buffer_text(&text);
	if (!text.failed)
		notify(notifier, NOTICE_WARNING, "%s", message);
	return !text.failed;
}

static void tell_of_state(const struct source_set *sources, enum source_state state,
			  const struct notifier *notifier)
{
	const struct annotated_source *first = NULL;
	size_t count = 0;
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i].is_shown && sources->items[i].file.state == state && !count++)
			first = &sources->items[i];
	if (!first)
		return;
	char others[64] = "";
	if (count > 1)
		snprintf(others, sizeof others, "; the same goes for %zu more", count - 1);
	notify(notifier, NOTICE_WARNING, "the source file %s %s%s%s", first->file.path,
	       source_state_text(state), others,
	       state == SOURCE_MISSING && first->name[0] != '/'
		       ? "\n--source-prefix .=FOLDER says where relative paths start"
	       : state == SOURCE_MISSING ? "\n--source-prefix OLD=NEW finds a tree that has moved"
	       : state >= SOURCE_TOO_SHORT
		       ? "\nbuild and record again, or lead to the source that was built with "
			 "--source-prefix OLD=NEW"
		       : "");
}

bool annotation_diagnose(const struct annotation_view *view, const struct notifier *notifier,
			 struct error *err)
{
	for (size_t i = 0; !view->listing && i < view->annotation->parts.count; i++)
		if (!tell_of_no_lines(view, &view->annotation->parts.items[i], notifier))
			return FAIL_MEMORY(err);
	for (enum source_state state = 0; state < SOURCE_READ; state++)
		tell_of_state(view->sources, state, notifier);
	return true;
}
