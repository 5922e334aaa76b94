/* find_package: the .dwp file of a binary. It has no build id; each of its units has an id. */
#include "base/scoped.h"
#include "symbols/find/finder.h"
#include "symbols/find/provider.h"

#include <limits.h>
#include <stdio.h>

static bool look_at(const char *root, const char *prefix, const char *path, struct elf_file *found,
		    struct error *err)
{
	int fd;
	if (elf_file_is_open(found))
		return true;
	if (!provider_open_path(&fd, err, "%s%s%s.dwp", root, prefix, path) ||
	    !elf_file_open(found, fd, err) || !elf_file_check(found, err))
		return false;
	if (!elf_file_section(found, ".debug_cu_index").index)
		elf_file_close(found);
	return true;
}

static bool look_under(const char *root, const char *path, struct elf_file *found,
		       struct error *err)
{
	return look_at(root, "", path, found, err) && look_at(root, DEBUG_FOLDER, path, found, err);
}

/* Where the file really is, which may be far from its recorded path. */
static bool look_beside(const struct elf_file *file, struct elf_file *found, struct error *err)
{
	if (!elf_file_is_open(file))
		return true;
	char descriptor[32], path[PATH_MAX] = "";
	snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", stable_file_fd(file->stable));
	return readlink(descriptor, path, sizeof path - 1) <= 0 ||
	       look_at("", "", path, found, err);
}

bool find_package_file(const struct module_set *set, const struct image_request *request,
		       struct elf_files *files, struct error *err)
{
	if (!elf_files_may_have_split_dwarf(files))
		return true;
	struct elf_file *found = &files->of[ELF_PACKAGE];
	const char *symfs = set->options->symfs;
	const char *path = request->given_path ? request->given_path : request->path;
	char root[PATH_MAX];
	pid_t entry = symfs ? 0 : provider_container_entry(request->pid);
	snprintf(root, sizeof root, "/proc/%d/root/", entry);
	if (entry && !look_under(root, path, found, err))
		return false;
	snprintf(root, sizeof root, "%s%s", symfs ? symfs : "", symfs ? "/" : "");
	return look_beside(&files->of[ELF_BINARY], found, err) &&
	       look_beside(&files->of[ELF_DEBUG], found, err) && look_under(root, path, found, err);
}
