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

/* Reads a list in pieces, which are parsed while they are in the CPU's cache. */
struct list_reader {
	int fd;
	const char *name;   /* for messages */
	struct buffer text; /* read, but not yet parsed */
	size_t total;
	bool has_ended;
};

struct kernel_list {
	enum list_origin origin;
	struct kallsyms table;
	uint64_t slide; /* recorded address minus the list's */
	struct notice problem;

	/* The running kernel prints its list slowly, so what follows its code is read on demand. */
	struct list_reader rest;
	uint64_t end_of_code; /* the address of _etext in that list, or 0 */
};

/* Close `list` even after a failure. If none is found, its origin is LIST_NONE. */
MUST_CHECK bool kernel_list_open(struct kernel_list *list, const struct module_set *set,
				 const struct kernel_identity *kernel, struct error *err);
void kernel_list_close(struct kernel_list *list);

/* Reads the list far enough to name `address`, given without the slide. UINT64_MAX reads all. */
MUST_CHECK bool kernel_list_reach(struct kernel_list *list, uint64_t address, struct error *err);

/* Whether the list describes the module that was recorded at `start`. */
MUST_CHECK bool kernel_list_has_module(struct kernel_list *list, const char *module, uint64_t start,
				       const struct build_id *id, bool *verdict, struct error *err);

/* Adds all of a file to `table`. `name` is for messages. */
MUST_CHECK bool kallsyms_read(struct kallsyms *table, int fd, const char *name, struct error *err);
