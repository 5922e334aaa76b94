/*
 * live: the recorder's use of the pipeline that converters use, and of modules.
 *
 * It writes every record. On the way, the unwinder turns copies of the stack into chains, and the
 * namer stores the names of what was sampled.
 */
#pragma once

#include "jobs/record/runtime_watch.h"
#include "jobs/record/unwinder.h"
#include "profile/history.h"

struct live_options {
	/* It has the events with their output attrs. Records come with those of the kernel. */
	const struct recording *recording;
	struct outlet *output; /* which has begun */
	const struct notifier *notifier;
	bool reads_files; /* without that, it only keeps the history */
	enum runtime_start runtime_start;
	struct wait_stack_sink wait_stacks;
};

struct live;

/* Borrows all. */
struct live *live_new(const struct live_options *options, struct error *err);
void live_free(struct live *live); /* accepts NULL */

/* `written` goes to the file in place of `raw`, which may say more. A sample is both. */
MUST_CHECK bool live_add(struct live *live, const struct raw_record *raw, struct bytes written,
			 struct error *err);

/* A sample that is not written here. Its chain goes to `wait_stacks`, unless it is a whole wait. */
MUST_CHECK bool live_add_wait_stack(struct live *live, const struct raw_record *sample,
				    struct error *err);

/* As pipeline_visit_mappings(). */
MUST_CHECK bool live_visit_mappings(struct live *live, uint64_t *time, mapping_visitor *visit,
				    void *context, struct error *err);

/* As pipeline_settled_state(). */
struct thread_state live_settled_state(const struct live *live, int32_t pid, int32_t tid);

const struct module_set *live_modules(const struct live *live);

/* After each pass over the rings, once the output's round has ended. */
MUST_CHECK bool live_end_round(struct live *live, struct error *err);

/* Lets naming go on between rounds. */
MUST_CHECK bool live_tend(struct live *live, struct error *err);

/* Once the outlet has begun the next stretch. */
MUST_CHECK bool live_begin_stretch(struct live *live, struct error *err);

/* As pipeline_forget_gone(), the next time that no name is being sought. */
void live_forget_soon(struct live *live, struct gone_threads gone);
bool live_is_yet_to_forget(const struct live *live);
void live_forget_process(struct live *live, int32_t pid); /* for its callback */

/* After the names: warns if many stacks were cut, and if a runtime has not named its code. */
MUST_CHECK bool live_advise(struct live *live, struct error *err);
