/*
 * kernel_list: finds a list of symbols that belongs to the recorded kernel.
 *
 * In order, it is the one that --kallsyms gives, the running kernel's, or the one in perf's
 * build-id cache. A list from another boot serves for the kernel proper only.
 */
#pragma once

#include "symbols/backend.h"
#include "symbols/kernel/kallsyms.h"

/* What a recording says of its kernel. */
struct kernel_identity {
	struct build_id build_id;
	const char *reference;	    /* a symbol such as "_text" */
	uint64_t reference_address; /* 0 if it was hidden */
	uint64_t end;		    /* of the mapping */
};

enum list_origin {
	LIST_NONE,
	LIST_GIVEN,
	LIST_RUNNING,
	LIST_CACHED,
};

struct kernel_list {
	enum list_origin origin;
	struct kallsyms table;
	uint64_t slide; /* a recorded address less the list's */
	struct notice problem;

	/* The running kernel takes long to print its list, so what follows its code can wait. */
	int rest_fd;
	struct buffer rest;
	uint64_t complete_below;
};

/* Starts `list`, which must be closed even after a failure. Having none to use is no failure. */
MUST_CHECK bool kernel_list_open(struct kernel_list *list, const struct module_set *set,
				 const struct kernel_identity *kernel, struct error *err);
void kernel_list_close(struct kernel_list *list);

/* Reads as much as it takes for `address`, which is one of the list's; UINT64_MAX reads all. */
MUST_CHECK bool kernel_list_reach(struct kernel_list *list, uint64_t address, struct error *err);

/* Whether the list describes the module that was recorded at `start`. */
MUST_CHECK bool kernel_list_has_module(struct kernel_list *list, const char *module, uint64_t start,
				       const struct build_id *id, bool *verdict, struct error *err);

/* Adds all of a file to `table`. `name` is for messages. */
MUST_CHECK bool kallsyms_read(struct kallsyms *table, int fd, const char *name, struct error *err);
