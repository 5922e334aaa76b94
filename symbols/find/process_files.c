#include "symbols/find/process_files.h"

#include "base/scoped.h"
#include "base/text.h"
#include "format/proc_maps.h"
#include "symbols/find/provider.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/uio.h>

enum {
	LARGEST_MAPS = 64 << 20,
	MOST_DESCRIPTORS = 1 << 16, /* that are looked at */
	LINK_SIZE = 96,
};

bool process_maps_read(struct process_maps *maps, int32_t pid, struct error *err)
{
	SCOPED(fd) int fd = -1;
	maps->entry = provider_proc_entry(pid);
	if (maps->entry && !provider_open_path(&fd, err, "/proc/%d/maps", maps->entry))
		return false;
	if (fd < 0 || !file_read_rest(fd, LARGEST_MAPS, &maps->text))
		return !maps->text.failed || FAIL_MEMORY(err);
	buffer_append_zeros(&maps->text, 1);
	if (maps->text.failed)
		return FAIL_MEMORY(err);
	for (char *rest = (char *)maps->text.data, *line; (line = strsep(&rest, "\n"));) {
		struct rec_mmap map = { pid, pid };
		if (proc_maps_parse(line, &map) && !ARRAY_PUSH(maps, map))
			return FAIL_MEMORY(err);
	}
	return true;
}

const struct rec_mmap *process_maps_find(const struct process_maps *maps, uint64_t address)
{
	for (size_t i = 0; i < maps->count; i++)
		if (address - maps->items[i].start < maps->items[i].length)
			return &maps->items[i];
	return NULL;
}

void drop_process_maps(struct process_maps *maps)
{
	free(maps->items);
	buffer_free(&maps->text);
}

static void name_map_file(char link[LINK_SIZE], pid_t entry, uint64_t start, uint64_t end)
{
	snprintf(link, LINK_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, entry, start, end);
}

static bool read_link(int folder, const char *link, char target[PATH_MAX])
{
	ssize_t length = readlinkat(folder, link, target, PATH_MAX - 1);
	target[MAX(length, 0)] = '\0';
	return length > 0;
}

static bool leads_to(int folder, const char *link, const char *path)
{
	char target[PATH_MAX];
	return read_link(folder, link, target) && !strcmp(target, path);
}

/* Memfds and deleted files need not have different names. */
static bool open_descriptor(pid_t entry, const struct rec_mmap *map, int *fd, struct error *err)
{
	char path[LINK_SIZE];
	snprintf(path, sizeof path, "/proc/%d/fd", entry);
	SCOPED(dir) DIR *folder = opendir(path);
	const struct dirent *item;
	for (size_t i = 0; folder && i < MOST_DESCRIPTORS && (item = readdir(folder)); i++) {
		struct stat status;
		if (leads_to(dirfd(folder), item->d_name, map->path) &&
		    !fstatat(dirfd(folder), item->d_name, &status, 0) &&
		    status.st_ino == map->inode)
			return provider_open_path(fd, err, "%s/%s", path, item->d_name);
	}
	return true;
}

bool process_open_mapped(const struct process_maps *maps, const struct rec_mmap *map, int *fd,
			 struct error *err)
{
	char link[LINK_SIZE];
	name_map_file(link, maps->entry, map->start, map->start + map->length);
	if (!provider_open_path(fd, err, "%s", link))
		return false;
	if (*fd >= 0)
		return true;

	/* That takes privileges. The other ways are open to the process's own user. */
	snprintf(link, sizeof link, "/proc/%d/exe", maps->entry);
	if (leads_to(AT_FDCWD, link, map->path))
		return provider_open_path(fd, err, "%s", link);
	if (text_ends_with(map->path, DELETED_SUFFIX))
		return open_descriptor(maps->entry, map, fd, err);
	return provider_open_in_container(map->pid, map->path, fd, err) &&
	       (*fd >= 0 || provider_open_path(fd, err, "%s", map->path));
}

bool process_read_memory(int32_t pid, uint64_t address, void *data, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
	struct iovec theirs = { (void *)(uintptr_t)address, size }, ours = { data, size };
	return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

bool process_may_map_deleted(int32_t pid, uint64_t start, uint64_t end)
{
	char link[LINK_SIZE], target[PATH_MAX];
	pid_t entry = provider_proc_entry(pid);
	if (!entry)
		return errno != ESRCH;
	name_map_file(link, entry, start, end);
	if (read_link(AT_FDCWD, link, target))
		return text_ends_with(target, DELETED_SUFFIX);

	/* The kernel may have split or joined the mapping since. */
	SCOPED(process_maps) struct process_maps maps = { 0 };
	snprintf(link, sizeof link, "/proc/%d", entry);
	if (!process_maps_read(&maps, pid, &(struct error){ 0 }) || !maps.count)
		return !access(link, F_OK);
	const struct rec_mmap *running = process_maps_find(&maps, start);
	return running && text_ends_with(running->path, DELETED_SUFFIX);
}
