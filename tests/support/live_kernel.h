/* helpers: what the tests that record their own process share. */
#pragma once

#include "capture/sampling/session.h"

/* Skips the test where the kernel forbids events. */
void need_events(void);

struct session *open_or_fail(const struct session_options *options);

/* Two CPUs that this thread may run on, or skips the test. */
void need_two_cpus(int *first, int *second);
void move_to_cpu(int cpu);

/* Causes one page fault for each page of a new mapping, and returns its start. */
char *touch_pages(size_t count);

size_t count_descriptors(void);

/* A new folder that remove_scratch() deletes. Paths in it are valid until the next call. */
const char *scratch_path(const char *name);
void write_scratch(const char *name, const char *text); /* makes the folders on the way */
void remove_scratch(void);
