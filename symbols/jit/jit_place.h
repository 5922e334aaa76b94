/*
 * jit_place: opens a process's perf map or jitdump, wherever it is now.
 *
 * A container's files are reached through its processes, but a JVM writes its map as it ends. So
 * while recording, their folders are held open. The caller holds the lock of the JIT modules.
 */
#pragma once

#include "symbols/backend.h"

enum {
	JIT_FOLDERS_HELD = 32,
};

/* Zeroed is empty. The oldest gives way, and is opened again if its process still runs. */
struct jit_folders {
	uint64_t last_ticket;
	struct jit_folder {
		uint64_t ticket; /* 0 if the slot is free */
		int fd;
	} slots[JIT_FOLDERS_HELD];
};

void jit_folders_free(struct jit_folders *folders);

/* Zeroed is on the host. */
struct jit_place {
	bool is_contained;
	int32_t own_pid; /* in the container */
	uint64_t ticket;
};

struct jit_file;

/* While recording, holds the file's folder if its process is in a container. */
void jit_place_hold(struct jit_file *file, const struct module_set *set);

/* Whether its folder is held though the process has ended. Then one more read is the last. */
bool jit_place_is_deserted(const struct jit_file *file, const struct module_set *set);
void jit_place_let_go(const struct jit_file *file, const struct module_set *set);

/* As provider_open(). */
MUST_CHECK bool jit_place_open(struct jit_file *file, const struct module_set *set, int *fd,
			       struct error *err);
