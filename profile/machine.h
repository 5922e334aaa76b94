/*
 * machine: the processes, threads and mappings of the recorded machine, as they stand after the
 * records applied so far. Recording and converting share it.
 */
#pragma once

#include "symbols/module_set.h"

struct machine;
struct address_space;

struct thread {
	int32_t pid, tid;
	const char *comm; /* one pointer for each distinct name; it lives as long as the machine */
	struct address_space *space;
};

/* Borrows `modules`. */
struct machine *machine_new(struct module_set *modules, struct error *err);
void machine_free(struct machine *machine); /* accepts NULL */

/* Takes records in time order, and ignores the types that don't change the machine. */
MUST_CHECK bool machine_apply(struct machine *machine, const struct record *record,
			      struct error *err);

/* Makes up a thread that no record announced. Valid until the next call on the machine. */
const struct thread *machine_thread(struct machine *machine, int32_t pid, int32_t tid,
				    struct error *err);

/* Where a user address of `thread` lies. NULL if nothing is mapped there. */
struct module *machine_locate_user(struct machine *machine, const struct thread *thread,
				   uint64_t address, uint64_t *offset);

struct module *machine_locate_kernel(struct machine *machine, uint64_t address, uint64_t *offset);

/*
 * Changes whenever an earlier machine_locate_user() for the thread may no longer hold. Two threads
 * have the same version only if they have the same mappings. Never 0.
 */
uint64_t machine_space_version(const struct thread *thread);

/* The same for the kernel's mappings. It never equals a thread's. */
uint64_t machine_kernel_version(const struct machine *machine);

/* machine_thread() for a sample, which also tells that an exec is over. */
const struct thread *machine_sampled_thread(struct machine *machine, const struct record *sample,
					    struct error *err);

bool machine_is_in_exec(const struct thread *thread);
