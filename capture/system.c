#include "capture/system.h"

#include "base/array.h"
#include "base/file.h"
#include "base/libc.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum {
	LONGEST_TEXT = 8 << 20,
	CAPABILITY_SYS_ADMIN = 21,
	CAPABILITY_PERFMON = 38,
};

static int real_open_event(void *context, struct perf_event_attr *attr, int pid, int cpu,
			   int group_fd, unsigned long flags)
{
	(void)context;
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags);
}

static int real_ioctl(void *context, int fd, unsigned long request, unsigned long argument)
{
	(void)context;
	return ioctl(fd, request, argument);
}

static ssize_t real_read(void *context, int fd, void *data, size_t size)
{
	(void)context;
	return read(fd, data, size);
}

static void *real_map(void *context, int fd, size_t size)
{
	(void)context;
	void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return address == MAP_FAILED ? NULL : address;
}

static void real_unmap(void *context, void *address, size_t size)
{
	(void)context;
	munmap(address, size);
}

const struct capture_system real_system = {
	.open_event = real_open_event,
	.ioctl = real_ioctl,
	.read = real_read,
	.map = real_map,
	.unmap = real_unmap,
	.sys_root = "/sys",
	.proc_root = "/proc",
};

static bool fail_with(int os_error)
{
	errno = os_error;
	return false;
}

static bool end_text(struct buffer *text)
{
	buffer_text(text);
	return !text->failed || fail_with(ENOMEM);
}

static PRINTF_LIKE(2, 0) bool format_path(char path[static PATH_MAX], const char *format,
					  va_list args)
{
	return vsnprintf(path, PATH_MAX, format, args) < PATH_MAX || fail_with(ENAMETOOLONG);
}

bool system_read_text(struct buffer *text, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	va_start(args, path_format);
	bool fits = format_path(path, path_format, args);
	va_end(args);
	if (!fits)
		return false;

	text->size = 0;
	if (!file_read_path(path, LONGEST_TEXT, text))
		return false;
	while (text->size && isspace(text->data[text->size - 1]))
		text->size--;
	return end_text(text);
}

void drop_folder(struct folder *folder)
{
	for (size_t i = 0; i < folder->count; i++)
		free(folder->items[i]);
	free(folder->items);
	*folder = (struct folder){ 0 };
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool system_list_folder(struct folder *folder, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	va_start(args, path_format);
	bool fits = format_path(path, path_format, args);
	va_end(args);
	if (!fits)
		return false;

	drop_folder(folder);
	SCOPED(dir) DIR *dir = opendir(path);
	if (!dir)
		return false;
	for (struct dirent *entry; (errno = 0, entry = readdir(dir));) {
		if (entry->d_name[0] == '.')
			continue;
		char *name = strdup(entry->d_name);
		if (!name || !ARRAY_PUSH(folder, name)) {
			free(name);
			return fail_with(ENOMEM);
		}
	}
	if (errno)
		return false;
	if (folder->count)
		qsort(folder->items, folder->count, sizeof *folder->items, compare_names);
	return true;
}

bool system_find_mount(const struct capture_system *system, const char *type, const char *option,
		       struct buffer *path)
{
	char line[2 * PATH_MAX];
	snprintf(line, sizeof line, "%s/mounts", system->proc_root);
	FILE *mounts = setmntent(line, "re");
	if (!mounts)
		return false;
	struct mntent mount;
	bool found = false;
	while (!found && getmntent_r(mounts, &mount, line, sizeof line))
		found = !strcmp(mount.mnt_type, type) && (!option || hasmntopt(&mount, option));
	endmntent(mounts);
	if (!found)
		return fail_with(ENOENT);
	path->size = 0;
	buffer_append_text(path, mount.mnt_dir);
	return end_text(path);
}

bool system_task_status(const struct capture_system *system, const char *task, const char *key,
			struct buffer *value)
{
	SCOPED(buffer) struct buffer status = { 0 };
	if (!system_read_text(&status, "%s/%s/status", system->proc_root, task))
		return false;
	for (char *rest = (char *)status.data, *line; (line = strsep(&rest, "\n"));) {
		if (!text_starts_with(line, key))
			continue;
		line += strlen(key);
		value->size = 0;
		buffer_append_text(value, line + strspn(line, " \t"));
		return end_text(value);
	}
	return fail_with(ENODATA);
}

int64_t system_setting(const struct capture_system *system, const char *name, int64_t fallback)
{
	SCOPED(buffer) struct buffer text = { 0 };
	if (!system_read_text(&text, "%s/sys/kernel/%s", system->proc_root, name) || !text.size)
		return fallback;
	char *end;
	int64_t value = strtoll(buffer_text(&text), &end, 10);
	return *end ? fallback : value;
}

static bool has_any_capability(const struct capture_system *system, uint64_t wanted)
{
	SCOPED(buffer) struct buffer text = { 0 };
	uint64_t capabilities;
	if (!system_task_status(system, "self", "CapEff:", &text) ||
	    !text_to_u64(buffer_text(&text), 16, &capabilities) || !(capabilities & wanted))
		return false;
	/* Capabilities count only in the initial user namespace, which maps every uid. */
	return !system_read_text(&text, "%s/self/uid_map", system->proc_root) ||
	       text_ends_with(buffer_text(&text), " 4294967295");
}

bool system_is_privileged(const struct capture_system *system)
{
	return has_any_capability(system, BIT(CAPABILITY_SYS_ADMIN) | BIT(CAPABILITY_PERFMON));
}

bool system_is_administrator(const struct capture_system *system)
{
	return has_any_capability(system, BIT(CAPABILITY_SYS_ADMIN));
}

uint64_t system_clock_ns(clockid_t clock)
{
	struct timespec now;
	return clock_gettime(clock, &now)
		       ? 0
		       : (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t system_now_ns(void)
{
	return system_clock_ns(CLOCK_MONOTONIC);
}

void system_sleep_ms(long milliseconds)
{
	struct timespec left = { .tv_nsec = milliseconds * 1000000 };
	RETRY_INTERRUPTED(nanosleep(&left, &left));
}
