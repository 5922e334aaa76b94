#include "jobs/record/mapped_file.h"

#include "base/hash.h"
#include "base/scoped.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"

#include <sys/mman.h>
#include <time.h>

enum {
	NAMES_HASHED = 1 << 20, /* bytes */
};

/* From the best to the worst. */
enum order {
	BEFORE_MAPPING,
	ABOUT_THEN,
	AFTER_MAPPING,
};

/* The present on the recording's clock and on that of files, whose times move in ticks. */
struct clocks {
	uint64_t own, wall, tick;
};

static bool read_clocks(const struct record *mapping, struct clocks *clocks)
{
	const struct attr *attr = &mapping->raw.event->attr;
	struct timespec own, wall, tick;
	if (!(attr->flags & ATTR_USE_CLOCKID) || clock_gettime(attr->clockid, &own) ||
	    clock_gettime(CLOCK_REALTIME, &wall) || clock_getres(CLOCK_REALTIME_COARSE, &tick))
		return false;
	*clocks = (struct clocks){ file_time_ns(own), file_time_ns(wall), file_time_ns(tick) };
	return true;
}

static enum order order_of(const struct record *mapping, struct timespec time)
{
	struct clocks now;
	/* A time in the future comes from another machine's clock, or from `touch`. */
	if (!mapping->raw.time || !read_clocks(mapping, &now) || file_time_ns(time) > now.wall)
		return BEFORE_MAPPING;
	uint64_t age = now.wall - file_time_ns(time), mapping_age = now.own - mapping->raw.time;
	if (age < mapping_age)
		return AFTER_MAPPING;
	/* A file gets the time of the kernel's last tick. */
	return age - mapping_age < now.tick ? ABOUT_THEN : BEFORE_MAPPING;
}

bool mapped_file_change_time(const struct record *mapping, const struct stat *status,
			     uint64_t *time)
{
	struct clocks now;
	if (!read_clocks(mapping, &now))
		return false;
	uint64_t changed = file_time_ns(status->st_ctim), margin = now.tick + now.tick / 8;
	uint64_t age = changed > now.wall ? margin : now.wall - changed;
	*time = now.own - MIN(age - margin, now.own);
	return age >= margin;
}

/* A process that still has the file mapped runs what it holds now. */
static enum stamp_match certainty_of(const struct record *mapping, const struct stat *status,
				     bool is_running)
{
	if (order_of(mapping, status->st_ctim) == BEFORE_MAPPING)
		return STAMP_MATCHES;
	if (order_of(mapping, status->st_mtim) == AFTER_MAPPING)
		return STAMP_DIFFERS;
	return is_running ? STAMP_MATCHES : STAMP_FITS;
}

static uint32_t hash_names(const struct elf_file *elf)
{
	GElf_Shdr table = elf_file_section(elf, ".strtab").header;
	uint64_t size = MIN(table.sh_size, NAMES_HASHED);
	struct bytes end = elf_file_bytes(elf, table.sh_offset + table.sh_size - size, size);
	return end.size ? (uint32_t)(hash_bytes(end.data, end.size, table.sh_size) >> 33) : 0;
}

/* The inode tells whether it is still the mapped file. The device can't: overlays change it. */
static bool open_at_path(const struct rec_mmap *map, int *fd, struct stat *status,
			 struct error *err)
{
	if (!provider_open_in_container(map->pid, map->path, fd, err) ||
	    (*fd < 0 && !provider_open_path(fd, err, "%s", map->path)))
		return false;
	if (*fd >= 0 && (fstat(*fd, status) || (map->inode && status->st_ino != map->inode) ||
			 generations_differ(file_generation(*fd), map->generation)))
		drop_fd(fd);
	return true;
}

static const struct rec_mmap *find_running(const struct process_maps *maps,
					   const struct rec_mmap *map)
{
	for (size_t i = 0; i < maps->count; i++) {
		const struct rec_mmap *running = &maps->items[i];
		if ((map->inode ? running->inode == map->inode : map->build_id.size) &&
		    map->start - running->start < running->length)
			return running;
	}
	return NULL;
}

/* With the id, a copy of a deleted file can be found, and so can its debug file. */
static bool read_id_from_memory(struct mapped_file *file, const struct process_maps *maps,
				const struct rec_mmap *running, struct error *err)
{
	SCOPED(elf_file) struct elf_file elf = { 0 };
	if (!process_copy_mapped(maps, running, &elf, err))
		return false;
	file->is_only_in_memory = elf_file_is_open(&elf);
	file->id = elf.build_id;
	file->certainty = file->id.size ? STAMP_MATCHES : STAMP_ABSENT;
	return true;
}

bool mapped_file_read(struct mapped_file *file, const struct record *mapping, struct error *err)
{
	const struct rec_mmap *map = &mapping->mmap;
	*file = (struct mapped_file){ map->inode, map->generation };
	SCOPED(fd) int fd = -1;
	SCOPED(fd) int running_fd = -1;
	SCOPED(process_maps) struct process_maps maps = { 0 };
	if (!open_at_path(map, &fd, &file->status, err) ||
	    ((fd < 0 || order_of(mapping, file->status.st_ctim) != BEFORE_MAPPING) &&
	     !process_maps_read(&maps, map->pid, err)))
		return false;
	const struct rec_mmap *running = find_running(&maps, map);
	if (running && !process_open_mapped(&maps, running, &running_fd, err))
		return false;
	bool is_running = running_fd >= 0;
	int *chosen = is_running ? &running_fd : &fd;
	if (*chosen < 0 && running && map->inode)
		return read_id_from_memory(file, &maps, running, err);
	if (*chosen < 0 || fstat(*chosen, &file->status))
		return true;
	SCOPED(elf_file) struct elf_file elf = { 0 };
	if (!elf_file_open(&elf, take_fd(chosen), err))
		return false;

	/* Such a file changes all the time, and each stamp would make another module. */
	file->holds_generated_code =
		!elf_file_is_open(&elf) && (!file->status.st_nlink || map->flags & MAP_SHARED);
	if (file->holds_generated_code)
		return true;
	if (elf_file_is_open(&elf))
		file->status = elf.status;
	file->certainty = certainty_of(mapping, &file->status, is_running);
	file->id = elf.build_id;
	file->names_hash = hash_names(&elf);
	return true;
}

bool mapped_file_is_current(const struct mapped_file *file, const struct record *mapping)
{
	const struct rec_mmap *map = &mapping->mmap;
	if (file->inode != map->inode || file->generation != map->generation)
		return false;
	if (file->holds_generated_code || file->is_only_in_memory)
		return true;
	struct stat now;
	return file->certainty == STAMP_MATCHES &&
	       (!mapping->raw.time ||
		(!stat(map->path, &now) && now.st_ino == file->status.st_ino &&
		 file_time_ns(now.st_ctim) == file_time_ns(file->status.st_ctim) &&
		 order_of(mapping, now.st_ctim) != AFTER_MAPPING));
}
