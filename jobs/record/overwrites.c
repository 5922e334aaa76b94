#include "jobs/record/overwrites.h"

#include "base/scoped.h"
#include "capture/system.h"
#include "jobs/record/mapped_file.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

enum {
	/* The checks take at most one part in so many of the time, however many files there are. */
	PAUSE_FACTOR = 300,
};

struct watched_file {
	struct record mapping; /* the first, with a path of its own */
	dev_t device;
	ino_t inode;
	uint64_t change_ns;
};

void overwrites_free(struct overwrites *overwrites)
{
	for (size_t i = 0; i < overwrites->files.count; i++)
		free((char *)overwrites->files.items[i].mapping.mmap.path);
	free(overwrites->files.items);
	map_free(&overwrites->by_inode);
}

static uint64_t key_of(const struct watched_file *file)
{
	const char *path = file->mapping.mmap.path;
	return hash_bytes(path, strlen(path), hash_u64(file->device) ^ file->inode);
}

bool overwrites_watch(struct overwrites *overwrites, const struct record *mapping,
		      const struct stat *status, struct error *err)
{
	struct watched_file file = { *mapping, status->st_dev, status->st_ino,
				     file_time_ns(status->st_ctim) };
	uint32_t known = map_get(&overwrites->by_inode, key_of(&file));
	if (known != NO_INDEX) {
		/* The way into a container is through a process that still runs. */
		overwrites->files.items[known].mapping.mmap.pid = mapping->mmap.pid;
		return true;
	}
	char *path = strdup(mapping->mmap.path);
	file.mapping.mmap.path = path;
	if (!path || !ARRAY_PUSH(&overwrites->files, file)) {
		free(path);
		return FAIL_MEMORY(err);
	}
	return map_put(&overwrites->by_inode, key_of(&file),
		       (uint32_t)overwrites->files.count - 1) ||
	       FAIL_MEMORY(err);
}

static bool is_at(const char *path, const struct watched_file *file, struct stat *status)
{
	return !stat(path, status) && status->st_dev == file->device &&
	       status->st_ino == file->inode;
}

static bool find_again(const struct watched_file *file, struct stat *status)
{
	const struct rec_mmap *map = &file->mapping.mmap;
	if (is_at(map->path, file, status))
		return true;
	char path[PATH_MAX];
	pid_t entry = provider_container_entry(map->pid);
	return entry &&
	       snprintf(path, sizeof path, "/proc/%d/root%s", entry, map->path) < PATH_MAX &&
	       is_at(path, file, status);
}

struct users {
	struct record model; /* of their new mappings */
	ARRAY(struct rec_mmap);
	bool has_failed;
};

static void collect_user(void *context, const struct mapping *mapping, int32_t pid)
{
	struct users *users = context;
	const struct module_info *module = module_info(mapping->module);
	struct rec_mmap map = users->model.mmap;
	if (module->kind != MODULE_ELF || strcmp(module->path, map.path) != 0)
		return;
	map.pid = map.tid = pid;
	map.start = mapping->start;
	map.length = mapping->end - mapping->start;
	map.file_offset = mapping->offset;
	users->has_failed |= !ARRAY_PUSH(users, map);
}

/* The path may have led to another file when the process mapped it. */
static bool maps_another_file(const struct rec_mmap *map, bool *verdict, struct error *err)
{
	SCOPED(process_maps) struct process_maps maps = { 0 };
	if (!process_maps_read(&maps, map->pid, err))
		return false;
	*verdict = false;
	for (size_t i = 0; i < maps.count; i++)
		if (map->start - maps.items[i].start < maps.items[i].length)
			*verdict = maps.items[i].inode != map->inode;
	return true;
}

static bool map_again(struct overwrites *overwrites, struct live *live,
		      const struct watched_file *file, uint64_t time, struct error *err)
{
	struct users users = { file->mapping };
	struct record *record = &users.model;
	record->raw.misc = MODE_USER;
	record->mmap = (struct rec_mmap){ .major = major(file->device),
					  .minor = minor(file->device),
					  .inode = file->inode,
					  .protection = PROT_READ | PROT_EXEC,
					  .flags = MAP_PRIVATE,
					  .executable = true,
					  .path = file->mapping.mmap.path };
	bool ok = live_visit_mappings(live, &time, collect_user, &users, err) &&
		  (!users.has_failed || FAIL_MEMORY(err));
	record->raw.time = record->trailer.time = time;
	for (size_t i = 0; ok && i < users.count; i++) {
		bool is_another;
		record->mmap = users.items[i];
		record->trailer.pid = record->trailer.tid = record->mmap.pid;
		ok = maps_another_file(&record->mmap, &is_another, err) &&
		     (is_another || overwrites->add(overwrites->context, record, err));
	}
	free(users.items);
	return ok;
}

static bool index_files(struct overwrites *overwrites, struct error *err)
{
	map_free(&overwrites->by_inode);
	for (uint32_t i = 0; i < overwrites->files.count; i++)
		if (!map_put(&overwrites->by_inode, key_of(&overwrites->files.items[i]), i))
			return FAIL_MEMORY(err);
	return true;
}

bool overwrites_check(struct overwrites *overwrites, struct live *live, struct error *err)
{
	uint64_t began = system_now_ns();
	if (began < overwrites->next_check_ns)
		return true;
	bool ok = true;
	size_t kept = 0, count = overwrites->files.count;
	uint64_t spent_mapping = 0;
	for (size_t i = 0; i < count; i++) {
		struct watched_file file = overwrites->files.items[i];
		struct stat status;
		if (!find_again(&file, &status)) {
			free((char *)file.mapping.mmap.path);
			continue;
		}
		uint64_t time;
		if (ok && file_time_ns(status.st_ctim) != file.change_ns &&
		    mapped_file_change_time(&file.mapping, &status, &time)) {
			uint64_t before = system_now_ns();
			ok = map_again(overwrites, live, &file, time, err);
			file.change_ns = file_time_ns(status.st_ctim);
			spent_mapping += system_now_ns() - before;
		}
		overwrites->files.items[kept++] = file;
	}
	overwrites->files.count = kept;
	overwrites->next_check_ns =
		began + PAUSE_FACTOR * (system_now_ns() - began - spent_mapping);
	return ok && (kept == count || index_files(overwrites, err));
}
