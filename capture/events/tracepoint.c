#include "capture/events/tracepoint.h"

#include "base/text.h"
#include "capture/events/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static bool refuse_tracefs(const char *path, int os_error, struct error *err)
{
	error_set_os(err, os_error, "can't read the tracepoints in %s", path);
	if (os_error == EACCES || os_error == EPERM) {
		err->name = REFUSED_TRACEFS;
		error_hint(err, "run as root, or: sudo mount -o remount,mode=755 %s", path);
	}
	return false;
}

static bool has_events(const char *root)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/events", root);
	return !faccessat(AT_FDCWD, path, F_OK, AT_EACCESS);
}

bool tracefs_find(const struct capture_system *system, struct buffer *path, struct error *err)
{
	static const char *const usual[] = { "kernel/tracing", "kernel/debug/tracing" };
	for (size_t i = 0; i < COUNT_OF(usual); i++) {
		path->size = 0;
		buffer_printf(path, "%s/%s", system->sys_root, usual[i]);
		const char *root = buffer_text(path);
		if (path->failed)
			return FAIL_MEMORY(err);
		if (has_events(root))
			return true;
		/* Only the first root counts: debugfs gives users EACCES even without tracefs. */
		if (errno != ENOENT && i == 0)
			return refuse_tracefs(root, errno, err);
	}
	if (system_find_mount(system, "tracefs", NULL, path))
		return has_events(buffer_text(path)) ||
		       refuse_tracefs(buffer_text(path), errno, err);
	if (errno != ENOENT)
		return FAIL_OS(err, errno, "can't read %s/mounts", system->proc_root);
	error_set(err, STATUS_SYSTEM, NO_OFFSET, "tracepoints need tracefs, which is not mounted");
	error_hint(err, "sudo mount -t tracefs tracefs %s/kernel/tracing", system->sys_root);
	err->name = REFUSED_TRACEFS;
	return false;
}

struct search {
	const char *root, *event_glob;
	tracepoint_visitor *visit;
	void *context;
};

static bool search_system(const struct search *search, const char *system, struct error *err)
{
	SCOPED(folder) struct folder events = { 0 };
	SCOPED(buffer) struct buffer text = { 0 };
	/* Control files such as `enable` lie between the folders. */
	if (!system_list_folder(&events, "%s/events/%s", search->root, system))
		return errno == ENOTDIR || errno == ENOENT ||
		       refuse_tracefs(search->root, errno, err);
	for (size_t i = 0; i < events.count; i++) {
		const char *event = events.items[i];
		if (fnmatch(search->event_glob, event, 0))
			continue;
		if (!system_read_text(&text, "%s/events/%s/%s/id", search->root, system, event)) {
			if (errno == ENOTDIR || errno == ENOENT)
				continue;
			return refuse_tracefs(search->root, errno, err);
		}
		char name[2 * NAME_MAX + 2];
		snprintf(name, sizeof name, "%s:%s", system, event);
		uint64_t id;
		if (!text_to_u64(buffer_text(&text), 10, &id))
			return FAIL(err, STATUS_UNSUPPORTED, "tracefs gives %s no number", name);
		if (!search->visit(search->context, name, id, err))
			return false;
	}
	return true;
}

bool tracepoint_each(const struct capture_system *system, const char *system_glob,
		     const char *event_glob, tracepoint_visitor *visit, void *context,
		     struct error *err)
{
	SCOPED(buffer) struct buffer root = { 0 };
	SCOPED(folder) struct folder systems = { 0 };
	if (!tracefs_find(system, &root, err))
		return false;
	struct search search = { buffer_text(&root), event_glob, visit, context };
	if (!system_list_folder(&systems, "%s/events", search.root))
		return refuse_tracefs(search.root, errno, err);
	for (size_t i = 0; i < systems.count; i++)
		if (!fnmatch(system_glob, systems.items[i], 0) &&
		    !search_system(&search, systems.items[i], err))
			return false;
	return true;
}
