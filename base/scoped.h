/*
 * scoped: cleanup at scope exit. Initialise such a variable where it is declared.
 * Close a descriptor that was written to by hand, because that result matters.
 */
#pragma once

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

static inline void drop_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void drop_dir(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

#define SCOPED(kind) __attribute__((cleanup(drop_##kind)))

/* Moves a descriptor out of a scoped variable. */
static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
