/*
 * provider: opens the files that a recording names, wherever they are now.
 *
 * Only regular files are opened. A file that is absent or unusable is no failure: `fd` is then -1
 * and errno says why. Calls fail when the system is out of memory or descriptors.
 */
#pragma once

#include "symbols/backend.h"

/* Opens the path that `format` makes, on disk. */
MUST_CHECK bool provider_open_path(int *fd, struct error *err, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Opens an entry of the set's pack. */
MUST_CHECK bool provider_open_packed(const struct module_set *set, const char *name, int *fd,
				     struct error *err);

/* Opens `path` as process `pid` sees it, if that still runs and has its own mount namespace. */
MUST_CHECK bool provider_open_in_container(int32_t pid, const char *path, int *fd,
					   struct error *err);

/*
 * With a pack, opens its entry `packed_name`. Otherwise opens `path`: under --symfs if given, else
 * in the container of `pid` (-1 for none), else as it is.
 */
MUST_CHECK bool provider_open(const struct module_set *set, const char *path, int32_t pid,
			      const char *packed_name, int *fd, struct error *err);

/* Opens `leaf`, such as "elf" or "kallsyms", in perf's build-id cache, on disk. */
MUST_CHECK bool provider_open_cached(const struct module_set *set, const struct build_id *id,
				     const char *leaf, int *fd, struct error *err);

#define DEBUG_FOLDER "/usr/lib/debug"

/* Opens what distributions install by build id under `root`. `suffix` is "" or ".debug". */
MUST_CHECK bool provider_open_by_build_id(const char *root, const struct build_id *id,
					  const char *suffix, int *fd, struct error *err);

/* The number in /proc of a process, which need not be its pid; 0 if it is not to be found there. */
pid_t provider_proc_entry(int32_t pid);

/* The same, but 0 also unless it has a mount namespace of its own. */
pid_t provider_container_entry(int32_t pid);

/* Whether the recording's host name is this machine's. */
bool provider_is_same_host(const struct module_set *set);
