#include "base/procfs.h"
#include "base/text.h"
#include "symbols/find/provider.h"
#include "symbols/jit/jit_module.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static void let_go(struct jit_folder *folder)
{
	if (folder->ticket)
		close(folder->fd);
	folder->ticket = 0;
}

void jit_folders_free(struct jit_folders *folders)
{
	for (size_t i = 0; i < JIT_FOLDERS_HELD; i++)
		let_go(&folders->slots[i]);
}

static struct jit_folder *held_folder(const struct jit_place *place, const struct module_set *set)
{
	struct jit_folder *folder = &set->jit->folders.slots[place->ticket % JIT_FOLDERS_HELD];
	return place->ticket && folder->ticket == place->ticket ? folder : NULL;
}

void jit_place_hold(struct jit_file *file, const struct module_set *set)
{
	struct jit_place *place = &file->place;
	pid_t entry =
		set->options->live && !held_folder(place, set) ? provider_proc_entry(file->pid) : 0;
	pid_t own_pid = entry ? procfs_innermost_id_of("/proc", entry) : 0;
	if (!own_pid || (own_pid == file->pid && !provider_container_entry(file->pid)))
		return;

	char path[PATH_MAX];
	int length = snprintf(path, sizeof path, "/proc/%d/root/%.*s", entry,
			      (int)(text_base_name(file->path) - file->path), file->path);
	int fd = (size_t)length < sizeof path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	if (fd < 0)
		return;
	struct jit_folders *folders = &set->jit->folders;
	*place = (struct jit_place){ true, own_pid, ++folders->last_ticket };
	struct jit_folder *folder = &folders->slots[place->ticket % JIT_FOLDERS_HELD];
	let_go(folder);
	*folder = (struct jit_folder){ place->ticket, fd };
}

static bool open_in_held_folder(const struct jit_file *file, const struct jit_folder *folder,
				int *fd, struct error *err)
{
	return file->is_dump ? provider_open_path(fd, err, "/proc/self/fd/%d/%s", folder->fd,
						  text_base_name(file->path))
			     : provider_open_path(fd, err, "/proc/self/fd/%d/perf-%d.map",
						  folder->fd, file->place.own_pid);
}

bool jit_place_is_deserted(const struct jit_file *file, const struct module_set *set)
{
	return held_folder(&file->place, set) && !provider_proc_entry(file->pid);
}

void jit_place_let_go(const struct jit_file *file, const struct module_set *set)
{
	struct jit_folder *folder = held_folder(&file->place, set);
	if (folder)
		let_go(folder);
}

bool jit_place_open(struct jit_file *file, const struct module_set *set, int *fd, struct error *err)
{
	jit_place_hold(file, set);
	struct jit_folder *folder = held_folder(&file->place, set);
	if (folder)
		return open_in_held_folder(file, folder, fd, err);
	/* What the host has under that name is another process's. */
	if (file->place.is_contained && !provider_proc_entry(file->pid)) {
		*fd = -1;
		errno = ENOENT;
		return true;
	}

	bool may_run = !set->pack && !set->options->symfs && provider_is_same_host(set);
	/* A process names its map by the pid that it has in its own namespace. */
	pid_t entry = may_run && !file->is_dump ? provider_proc_entry(file->pid) : 0;
	pid_t own_pid = entry ? procfs_innermost_id_of("/proc", entry) : 0;
	if (own_pid && own_pid != file->pid &&
	    !provider_open_path(fd, err, "/proc/%d/root/tmp/perf-%d.map", entry, own_pid))
		return false;
	return *fd >= 0 ||
	       provider_open(set, file->path, may_run ? file->pid : -1, file->packed_name, fd, err);
}
