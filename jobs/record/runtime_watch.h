/*
 * runtime_watch: the sink that notices when most samples are in a language runtime that has not
 * named its code, and says what to do about it.
 *
 * A runtime is known by the name of the file that holds it.
 */
#pragma once

#include "base/notice.h"
#include "capture/runtime_setup.h"
#include "profile/sink.h"
#include "symbols/module_set.h"

/* How the sampled processes came by their environment. */
enum runtime_start {
	STARTED_ELSEWHERE,
	STARTED_AS_COMMAND,
	STARTED_WITH_SETUP,
};

enum {
	RECENT_EXECS = 256,
};

struct runtime_watch {
	enum runtime_start start;
	bool goes_on; /* the advice comes while the recording runs */
	uint64_t began_wall_ns;
	ARRAY(struct runtime_process);
	struct map by_pid;
	uint64_t samples;

	/* An exec can come before the fork that it followed, if that was on another CPU. */
	struct recent_exec {
		int32_t pid;
		uint64_t time;
	} execs[RECENT_EXECS];
};

void runtime_watch_init(struct runtime_watch *watch, enum runtime_start start);
void runtime_watch_free(struct runtime_watch *watch);

/* Takes every record that is not a sample. */
MUST_CHECK bool runtime_watch_add(struct runtime_watch *watch, const struct raw_record *raw,
				  struct error *err);

/* For a process of which no further record can come. */
void runtime_watch_forget(struct runtime_watch *watch, int32_t pid);

/* Counts from 0 again, and drops the processes that have ended. */
MUST_CHECK bool runtime_watch_start_anew(struct runtime_watch *watch, struct error *err);

/* Calls module_hold() on what the advice will need. */
void runtime_watch_hold_modules(const struct runtime_watch *watch,
				const struct module_set *modules);

struct sink runtime_watch_sink(struct runtime_watch *watch);

/* Zeroed is empty. */
struct runtime_advice {
	struct buffer text, remedy; /* empty if there is nothing to say */
	bool needs_new_run;	    /* which will also have frame pointers */
};

void drop_runtime_advice(struct runtime_advice *advice);

/* Once the runtimes have had their chance to write their names. */
MUST_CHECK bool runtime_watch_advise(const struct runtime_watch *watch, struct module_set *modules,
				     struct runtime_advice *advice, struct error *err);
