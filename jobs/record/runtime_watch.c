#include "jobs/record/runtime_watch.h"

#include "base/text.h"
#include "convert/diagnosis.h"
#include "symbols/find/file_stamp.h"
#include "symbols/find/provider.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	MOST_PROCESSES = 1 << 16,
	FEWEST_SAMPLES = 20,
	FEWEST_PYTHON_FRAMES = 3, /* the interpreter is both above and below a Python function */
	FIRST_PYTHON_WITH_NAMES = 12, /* 3.12 */
};

struct runtime_process {
	int32_t pid;
	enum runtime runtime;
	bool is_too_old, is_unwound;
	uint64_t start, end;   /* the runtime's own code */
	uint64_t since, until; /* after that, the pid runs something else */
	uint64_t samples;
	uint64_t
		shallow; /* of those, the ones whose chain is too short to hold a Python function */
};

/* Each is followed by nothing, a version or " (deleted)". */
static const struct {
	const char *stem;
	enum runtime runtime;
} files[] = {
	{ "python", RUNTIME_PYTHON },
	{ "libpython", RUNTIME_PYTHON },
	{ "node", RUNTIME_NODE },
	{ "nodejs", RUNTIME_NODE },
	{ "libnode.so", RUNTIME_NODE },
	{ "libjvm.so", RUNTIME_JAVA },
	{ "libcoreclr.so", RUNTIME_DOTNET },
	{ "beam.smp", RUNTIME_ERLANG },
};

void runtime_watch_init(struct runtime_watch *watch, enum runtime_start start)
{
	struct timespec now = { 0 };
	clock_gettime(CLOCK_REALTIME_COARSE, &now); /* as files have it */
	*watch = (struct runtime_watch){ .start = start, .began_wall_ns = file_time_ns(now) };
}

void runtime_watch_free(struct runtime_watch *watch)
{
	free(watch->items);
	map_free(&watch->by_pid);
}

/* Following processes. These fail only when memory runs out. */

static struct runtime_process *process_at(const struct runtime_watch *watch, int32_t pid,
					  uint64_t time)
{
	uint32_t index = map_get(&watch->by_pid, (uint32_t)pid);
	return index != NO_INDEX && time < watch->items[index].until ? &watch->items[index] : NULL;
}

static bool add_process(struct runtime_watch *watch, struct runtime_process process)
{
	return watch->count == MOST_PROCESSES ||
	       (ARRAY_PUSH(watch, process) &&
		map_put(&watch->by_pid, (uint32_t)process.pid, (uint32_t)watch->count - 1));
}

static bool is_old_python(const char *version)
{
	if (!text_starts_with(version, "3."))
		return version[0] == '2';
	unsigned long minor = strtoul(version + 2, NULL, 10); /* 0 in "libpython3.so" */
	return minor && minor < FIRST_PYTHON_WITH_NAMES;
}

static bool recognize(const char *name, struct runtime_process *process)
{
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		if (!text_starts_with(name, files[i].stem))
			continue;
		const char *rest = name + strlen(files[i].stem);
		if (rest[0] && !strchr("0123456789. ", rest[0]))
			continue;
		process->runtime = files[i].runtime;
		process->is_too_old = process->runtime == RUNTIME_PYTHON && is_old_python(rest);
		return true;
	}
	return false;
}

static bool add_mapping(struct runtime_watch *watch, const struct rec_mmap *map, uint64_t time)
{
	struct runtime_process process = { map->pid, .start = map->start,
					   .end = map->start + map->length, .since = time,
					   .until = UINT64_MAX };
	if (!map->executable || !recognize(text_base_name(map->path), &process))
		return true;
	struct runtime_process *known = process_at(watch, map->pid, time);
	if (!known)
		return add_process(watch, process);
	/* The program may be a small one that only calls the library. */
	if (map->length > known->end - known->start)
		*known = process;
	return true;
}

/* Records of different CPUs come in any order. */
static void end_process(struct runtime_watch *watch, int32_t pid, uint64_t time)
{
	struct runtime_process *process = process_at(watch, pid, time);
	if (process && time > process->since)
		process->until = time;
}

static bool add_fork(struct runtime_watch *watch, const struct rec_task *task, uint64_t time)
{
	end_process(watch, task->pid, time);
	const struct runtime_process *parent = process_at(watch, task->ppid, time);
	/* The others fork only to start another program. */
	if (!parent || parent->runtime != RUNTIME_PYTHON || process_at(watch, task->pid, time))
		return true;
	struct runtime_process child = *parent;
	child.pid = task->pid;
	child.since = time;
	const struct recent_exec *exec = &watch->execs[(uint32_t)task->pid % RECENT_EXECS];
	child.until = exec->pid == task->pid && exec->time > time ? exec->time : UINT64_MAX;
	child.samples = child.shallow = 0;
	return add_process(watch, child);
}

bool runtime_watch_add(struct runtime_watch *watch, const struct raw_record *raw, struct error *err)
{
	bool is_mapping = raw->type == RECORD_MMAP || raw->type == RECORD_MMAP2;
	bool is_exec = raw->type == RECORD_COMM && raw->misc & MISC_COMM_EXEC;
	if (!is_mapping && !is_exec && !(watch->count && raw->type == RECORD_FORK))
		return true;
	struct record record;
	if (!record_decode(raw, HOST_BIG_ENDIAN, &record, err))
		return false;
	if (is_exec) {
		int32_t pid = record.comm.pid;
		watch->execs[(uint32_t)pid % RECENT_EXECS] = (struct recent_exec){ pid, raw->time };
		end_process(watch, pid, raw->time);
		return true;
	}
	return (is_mapping ? add_mapping(watch, &record.mmap, raw->time)
			   : record.task.pid == record.task.ppid ||
				     add_fork(watch, &record.task, raw->time)) ||
	       FAIL_MEMORY(err);
}

void runtime_watch_forget(struct runtime_watch *watch, int32_t pid)
{
	end_process(watch, pid, UINT64_MAX - 1);
	map_remove(&watch->by_pid, (uint32_t)pid);
}

bool runtime_watch_start_anew(struct runtime_watch *watch, struct error *err)
{
	size_t count = watch->count;
	watch->count = watch->samples = 0;
	map_free(&watch->by_pid);
	for (size_t i = 0; i < count; i++) {
		struct runtime_process process = watch->items[i];
		process.samples = process.shallow = 0;
		if (process.until == UINT64_MAX && !add_process(watch, process))
			return FAIL_MEMORY(err);
	}
	return true;
}

void runtime_watch_hold_modules(const struct runtime_watch *watch, const struct module_set *modules)
{
	for (size_t i = 0; i < watch->count; i++)
		if (watch->items[i].samples)
			module_hold(module_set_jit_of(modules, watch->items[i].pid));
}

/* Counting. */

static size_t frames_in_runtime(const struct runtime_process *process, struct words chain)
{
	size_t count = 0;
	for (size_t i = 0; i < chain.count && count < FEWEST_PYTHON_FRAMES; i++)
		count += words_at(chain, i) - process->start < process->end - process->start;
	return count;
}

/* Many programs hold a Python that they hardly use. A compiler's code can be anywhere. */
static void count_sample(struct runtime_process *process, struct words chain)
{
	bool is_python = process->runtime == RUNTIME_PYTHON;
	size_t frames = is_python ? frames_in_runtime(process, chain) : 0;
	process->samples += frames || !is_python;
	process->shallow += frames && frames < FEWEST_PYTHON_FRAMES;
}

static bool take_samples(void *context, const struct sample_group *group, struct error *err)
{
	(void)err;
	struct runtime_watch *watch = context;
	watch->samples += group->count;
	for (size_t i = 0; watch->count && i < group->count; i++) {
		const struct record *record = group->samples[i].record;
		struct runtime_process *process =
			process_at(watch, record->sample.pid, record->raw.time);
		if (!process)
			continue;
		count_sample(process, group->samples[i].chain);
		process->is_unwound |= record->sample.user_stack_size != 0;
	}
	return true;
}

struct sink runtime_watch_sink(struct runtime_watch *watch)
{
	return (struct sink){ .resolution = RESOLVE_CHAIN, .take = take_samples, .context = watch };
}

/* Advice. The tests follow each piece. */

void drop_runtime_advice(struct runtime_advice *advice)
{
	buffer_free(&advice->text);
	buffer_free(&advice->remedy);
}

/* One that has ended, but has not been waited for, has no program. */
static bool is_running(int32_t pid)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%d/exe", provider_proc_entry(pid));
	return !access(path, F_OK) || errno != ENOENT;
}

static bool can_be_asked(const struct runtime_watch *watch, const struct runtime_process *process)
{
	return (watch->start == STARTED_ELSEWHERE || watch->goes_on) &&
	       process->runtime == RUNTIME_JAVA && process->until == UINT64_MAX &&
	       is_running(process->pid);
}

struct unnamed_share {
	uint64_t samples;
	const struct runtime_process *busiest;
	bool has_old_names; /* the busiest */
};

static bool find_largest_share(const struct runtime_watch *watch, struct module_set *modules,
			       struct unnamed_share *largest, struct error *err)
{
	struct unnamed_share shares[RUNTIME_COUNT] = { 0 };
	for (size_t i = 0; i < watch->count; i++) {
		const struct runtime_process *process = &watch->items[i];
		if (!process->samples)
			continue;
		uint64_t written_ns;
		if (!module_set_jit_names_written(modules, process->pid, &written_ns, err))
			return false;
		/* A JVM's map has only what was compiled when it was asked. */
		if (written_ns &&
		    !(written_ns < watch->began_wall_ns && can_be_asked(watch, process)))
			continue;
		struct unnamed_share *share = &shares[process->runtime];
		share->samples += process->samples;
		if (!share->busiest || process->samples > share->busiest->samples)
			*share = (struct unnamed_share){ share->samples, process, written_ns };
		if (share->samples > largest->samples)
			*largest = *share;
	}
	return true;
}

static void explain_failed_setup(enum runtime runtime, struct buffer *remedy)
{
	if (runtime == RUNTIME_PYTHON) {
		buffer_append_text(remedy, "give Python the option -X perf: its environment did "
					   "not have that effect, as with -I or -E");
		return;
	}
	buffer_append_text(remedy, "see that ");
	runtime_append_setting(runtime, remedy);
	buffer_append_text(remedy, " reaches it");
	if (runtime == RUNTIME_JAVA)
		buffer_append_text(remedy,
				   ", and that it exits before the recording ends, not by SIGKILL");
	if (runtime == RUNTIME_NODE)
		buffer_append_text(remedy, ", and that it runs without --jitless");
}

static void choose_remedy(const struct runtime_watch *watch, const struct runtime_process *process,
			  struct runtime_advice *advice)
{
	enum runtime_start start = watch->start;
	struct buffer *remedy = &advice->remedy;
	if (watch->goes_on && can_be_asked(watch, process)) {
		buffer_printf(
			remedy,
			"run 'jcmd %d Compiler.perfmap' now and then (Java 17 or later); a file "
			"gets the names that are there when it is finished",
			process->pid);
		return;
	}
	if (start == STARTED_WITH_SETUP && !process->is_too_old) {
		explain_failed_setup(process->runtime, remedy);
		return;
	}
	if (can_be_asked(watch, process)) {
		buffer_printf(remedy,
			      "run 'jcmd %d Compiler.perfmap' now (Java 17 or later), and then "
			      "convert this recording",
			      process->pid);
		return;
	}
	advice->needs_new_run = true;
	if (process->is_too_old)
		buffer_append_text(remedy, "use Python 3.12 or later, and ");
	if (start == STARTED_ELSEWHERE) {
		buffer_append_text(remedy, "start it with ");
		runtime_append_setting(process->runtime, remedy);
		buffer_append_text(remedy, " in its environment, and record again");
	} else {
		buffer_append_text(remedy, "record with --runtimes");
	}
	/* Python's functions are only ever callers, of C code that seldom has frame pointers. */
	if (process->runtime == RUNTIME_PYTHON && !process->is_unwound)
		buffer_append_text(remedy, ", using --call-graph auto");
}

static bool is_most(const struct runtime_watch *watch, uint64_t samples)
{
	return samples >= FEWEST_SAMPLES && samples > watch->samples / 2;
}

static void advise_on_shallow_chains(const struct runtime_watch *watch,
				     struct runtime_advice *advice)
{
	uint64_t shallow = 0;
	for (size_t i = 0; i < watch->count; i++)
		shallow += watch->items[i].is_unwound ? 0 : watch->items[i].shallow;
	if (!is_most(watch, shallow))
		return;
	buffer_printf(&advice->text,
		      "%" PRIu64 " of %" PRIu64 " samples (%s) are in Python, but their stacks end "
		      "before the program's functions",
		      shallow, watch->samples, share_of(shallow, watch->samples).text);
	buffer_append_text(&advice->remedy, "record with --call-graph auto");
}

static void advise_on_names(const struct runtime_watch *watch, struct unnamed_share share,
			    struct runtime_advice *advice)
{
	choose_remedy(watch, share.busiest, advice);
	buffer_printf(&advice->text,
		      "%" PRIu64 " of %" PRIu64
		      " samples (%s) seem to be in %s, which has written no names for the "
		      "program's functions%s",
		      share.samples, watch->samples, share_of(share.samples, watch->samples).text,
		      runtime_name(share.busiest->runtime),
		      share.has_old_names ? " since before the recording" : "");
}

bool runtime_watch_advise(const struct runtime_watch *watch, struct module_set *modules,
			  struct runtime_advice *advice, struct error *err)
{
	struct unnamed_share share = { 0 };
	if (!find_largest_share(watch, modules, &share, err))
		return false;
	if (!is_most(watch, share.samples))
		advise_on_shallow_chains(watch, advice);
	else if (runtime_can_name(share.busiest->runtime))
		advise_on_names(watch, share, advice);
	return !(advice->text.failed || advice->remedy.failed) || FAIL_MEMORY(err);
}
