#include "jobs/record/overwrites.h"

#include "base/scoped.h"
#include "capture/system.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

enum {
	PAUSE_FOR_EACH_FILE_NS = 500 * 1000, /* a check of one takes a few microseconds */
};

struct watched_file {
	struct record mapping; /* the latest, with a path of its own */
	dev_t device;
	ino_t inode;
	uint64_t change_ns, write_ns;
	struct build_id id; /* as of those times */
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
		      const struct mapped_file *mapped, struct error *err)
{
	const struct stat *status = &mapped->status;
	struct watched_file file = { *mapping,
				     status->st_dev,
				     status->st_ino,
				     file_time_ns(status->st_ctim),
				     file_time_ns(status->st_mtim),
				     mapped->id };
	uint32_t known = map_get(&overwrites->by_inode, key_of(&file));
	if (known != NO_INDEX) {
		/* The way to a file in a container, or to a deleted one, is through a process. */
		struct rec_mmap *latest = &overwrites->files.items[known].mapping.mmap;
		latest->pid = mapping->mmap.pid;
		latest->start = mapping->mmap.start;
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

/* A file may have been overwritten just before it was renamed or deleted. */
static bool take_last_look(const struct watched_file *file, struct stat *status, bool *was_written,
			   struct error *err)
{
	SCOPED(process_maps) struct process_maps maps = { 0 };
	SCOPED(fd) int fd = -1;
	if (!process_maps_read(&maps, file->mapping.mmap.pid, err))
		return false;
	const struct rec_mmap *running = process_maps_find(&maps, file->mapping.mmap.start);
	if (running && running->inode == file->inode &&
	    !process_open_mapped(&maps, running, &fd, err))
		return false;
	*was_written = fd >= 0 && !fstat(fd, status) && status->st_ino == file->inode &&
		       file_time_ns(status->st_mtim) != file->write_ns;
	return true;
}

struct users {
	const struct watched_file *file;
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
	/* The path may have led to another file when the process mapped it. */
	const struct module_key *key = module_key(mapping->module);
	if (key->build_id.size ? !build_ids_are_equal(&key->build_id, &users->file->id)
			       : key->inode != users->file->inode)
		return;
	map.pid = map.tid = pid;
	map.start = mapping->start;
	map.length = mapping->end - mapping->start;
	map.file_offset = mapping->offset;
	users->has_failed |= !ARRAY_PUSH(users, map);
}

/* A copy has the same build id. */
static bool maps_another_file(const struct rec_mmap *map, bool *verdict, struct error *err)
{
	SCOPED(process_maps) struct process_maps maps = { 0 };
	if (!process_maps_read(&maps, map->pid, err))
		return false;
	const struct rec_mmap *running = process_maps_find(&maps, map->start);
	*verdict = running && running->inode != map->inode;
	return true;
}

static bool map_again(struct overwrites *overwrites, struct live *live, struct watched_file *file,
		      uint64_t time, struct error *err)
{
	struct users users = { file, file->mapping };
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
	struct mapped_file now = { 0 };
	ok = ok && mapped_file_read(&now, record, err);
	file->id = now.id;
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

static bool check_file(struct overwrites *overwrites, struct live *live, struct watched_file *file,
		       bool *is_done, struct error *err)
{
	struct stat status;
	bool is_there = find_again(file, &status);
	bool has_changed = is_there && file_time_ns(status.st_ctim) != file->change_ns;
	if (!is_there && !take_last_look(file, &status, &has_changed, err))
		return false;
	uint64_t time;
	*is_done = !is_there && !has_changed;
	if (!has_changed || !mapped_file_change_time(&file->mapping, &status, &time))
		return true;
	file->change_ns = file_time_ns(status.st_ctim);
	file->write_ns = file_time_ns(status.st_mtim);
	return map_again(overwrites, live, file, time, err);
}

bool overwrites_check(struct overwrites *overwrites, struct live *live, struct error *err)
{
	uint64_t began = system_now_ns();
	if (began < overwrites->next_check_ns)
		return true;
	bool ok = true;
	size_t kept = 0, count = overwrites->files.count;
	for (size_t i = 0; i < count; i++) {
		struct watched_file file = overwrites->files.items[i];
		bool is_done = !build_ids_know(overwrites->ids, file.mapping.mmap.path);
		ok = ok && (is_done || check_file(overwrites, live, &file, &is_done, err));
		if (is_done)
			free((char *)file.mapping.mmap.path);
		else
			overwrites->files.items[kept++] = file;
	}
	overwrites->files.count = kept;
	overwrites->next_check_ns = began + kept * PAUSE_FOR_EACH_FILE_NS;
	return ok && (kept == count || index_files(overwrites, err));
}
