#include "symbols/find/provider.h"

#include "base/file.h"
#include "base/procfs.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* A lack of memory or descriptors is an error: the file may well be there. */
static bool check_open(int fd, const char *name, struct error *err)
{
	if (fd < 0 && file_lacks_resources(errno))
		return FAIL_OS(err, errno, "can't open %s", name);
	return true;
}

static bool absent(int *fd)
{
	*fd = -1;
	errno = ENOENT;
	return true;
}

bool provider_open_path(int *fd, struct error *err, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);
	if (length < 0 || (size_t)length >= sizeof path)
		return absent(fd);
	*fd = file_open_regular(path);
	return check_open(*fd, path, err);
}

bool provider_open_packed(const struct module_set *set, const char *name, int *fd,
			  struct error *err)
{
	*fd = set->pack->open(set->pack->context, name);
	if (*fd < 0 && errno != ENOENT)
		return FAIL_OS(err, errno, "can't read %s from the pack", name);
	return true;
}

pid_t provider_proc_entry(int32_t pid)
{
	return pid > 0 ? procfs_entry_of(procfs_at("/proc"), pid) : 0;
}

pid_t provider_container_entry(int32_t pid)
{
	char path[64];
	struct stat ours, theirs;
	pid_t entry = provider_proc_entry(pid);
	snprintf(path, sizeof path, "/proc/%d/ns/mnt", entry);
	bool has_own_mounts = entry && !stat(path, &theirs) && !stat("/proc/self/ns/mnt", &ours) &&
			      ours.st_ino != theirs.st_ino;
	return has_own_mounts ? entry : 0;
}

bool provider_open_in_container(int32_t pid, const char *path, int *fd, struct error *err)
{
	pid_t entry = provider_container_entry(pid);
	return entry ? provider_open_path(fd, err, "/proc/%d/root/%s", entry, path) : absent(fd);
}

bool provider_open(const struct module_set *set, const char *path, int32_t pid,
		   const char *packed_name, int *fd, struct error *err)
{
	if (set->pack)
		return provider_open_packed(set, packed_name, fd, err);
	if (set->options->symfs)
		return provider_open_path(fd, err, "%s/%s", set->options->symfs, path);
	if (!provider_open_in_container(pid, path, fd, err))
		return false;
	return *fd >= 0 || provider_open_path(fd, err, "%s", path);
}

static bool open_in_cache(const char *parent, const char *folder, const char *id, const char *leaf,
			  int *fd, struct error *err)
{
	if (!provider_open_path(fd, err, "%s%s/.build-id/%.2s/%s/%s", parent, folder, id, id + 2,
				leaf))
		return false;
	/* In old caches the link leads to the binary, not to a folder. */
	if (*fd < 0 && errno == ENOTDIR && (!strcmp(leaf, "elf") || !strcmp(leaf, "vdso")))
		return provider_open_path(fd, err, "%s%s/.build-id/%.2s/%s", parent, folder, id,
					  id + 2);
	return true;
}

bool provider_open_cached(const struct module_set *set, const struct build_id *id, const char *leaf,
			  int *fd, struct error *err)
{
	const char *parent = set->options->symfs, *folder = "/.debug";
	if (!parent && (parent = secure_getenv("PERF_BUILDID_DIR")))
		folder = "";
	if (!parent)
		parent = secure_getenv("HOME");
	if (!parent || !id->size)
		return absent(fd);
	char text[BUILD_ID_TEXT_SIZE];
	struct build_id exact = build_id_without_padding(id);
	build_id_to_text(id, text);
	if (!open_in_cache(parent, folder, text, leaf, fd, err))
		return false;
	build_id_to_text(&exact, text);
	return *fd >= 0 || exact.size == id->size ||
	       open_in_cache(parent, folder, text, leaf, fd, err);
}

bool provider_open_by_build_id(const char *root, const struct build_id *id, const char *suffix,
			       int *fd, struct error *err)
{
	if (!id->size)
		return absent(fd);
	char text[BUILD_ID_TEXT_SIZE];
	struct build_id exact = build_id_without_padding(id);
	build_id_to_text(&exact, text);
	return provider_open_path(fd, err, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s%s", root, text,
				  text + 2, suffix);
}

bool provider_is_same_host(const struct module_set *set)
{
	struct utsname host;
	const char *recorded = set->recording->hostname;
	return set->options->live ||
	       (recorded && !uname(&host) && !strcmp(host.nodename, recorded));
}
