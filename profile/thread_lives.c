#include "profile/thread_lives.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	MOST_LIVES = 1 << 22,
	MOST_EVENTS = 1 << 22,
	LONGEST_AFTERLIFE_NS = 1000 * 1000 * 1000, /* in which an ended thread is still described */
};

void thread_lives_free(struct thread_lives *lives)
{
	free(lives->threads.items);
	free(lives->processes.items);
	free(lives->events.items);
	map_free(&lives->latest_by_ids);
	map_free(&lives->found_by_ids);
	map_free(&lives->count_by_tid);
	map_free(&lives->latest_by_pid);
	intern_free(&lives->names);
	intern_free(&lives->seen_before);
	intern_free(&lives->seen);
}

void thread_lives_begin_file(struct thread_lives *lives, uint64_t start)
{
	intern_free(&lives->seen_before);
	lives->seen_before = lives->seen;
	lives->seen = (struct intern){ 0 };
	lives->file_start = start;
	lives->is_in_run = true;
}

/* What the resolver calls a thread whose name it does not know. */
static const char *make_up_name(struct thread_lives *lives, int32_t tid)
{
	char name[16];
	snprintf(name, sizeof name, ":%d", tid);
	return intern_keep(&lives->names, tid ? name : "swapper");
}

/* Puts the life that is added next into its process. */
static bool join_process(struct thread_lives *lives, struct thread_life *life)
{
	uint32_t number = (uint32_t)lives->threads.count;
	uint32_t earlier = map_get(&lives->latest_by_pid, (uint32_t)life->pid);
	bool is_main = life->pid == life->tid;
	life->process = earlier;
	if (earlier == NO_INDEX || (is_main && life->start)) {
		uint32_t reuses =
			earlier == NO_INDEX ? 0 : lives->processes.items[earlier].reuses + 1;
		struct process_life fresh = { life->pid, reuses, is_main ? life->start : 0, number,
					      NO_INDEX };
		life->process = (uint32_t)lives->processes.count;
		if (!ARRAY_PUSH(&lives->processes, fresh) ||
		    !map_put(&lives->latest_by_pid, (uint32_t)life->pid, life->process))
			return false;
	}
	struct process_life *process = &lives->processes.items[life->process];
	life->sibling = process->last_thread;
	process->last_thread = number;
	if (is_main)
		process->named_after = number;
	return true;
}

static uint32_t add_life(struct thread_lives *lives, int32_t pid, int32_t tid, uint64_t start,
			 struct error *err)
{
	uint32_t number = (uint32_t)lives->threads.count;
	if (number == MOST_LIVES) {
		error_set(err, STATUS_UNSUPPORTED, NO_OFFSET,
			  "more than %d threads, the limit of a timeline", MOST_LIVES);
		return NO_INDEX;
	}
	uint64_t ids = pair_key(pid, tid);
	uint32_t earlier = map_get(&lives->latest_by_ids, ids);
	uint32_t reuses = map_get(&lives->count_by_tid, (uint32_t)tid);
	struct thread_life life = { pid,
				    tid,
				    reuses == NO_INDEX ? 0 : reuses,
				    .start = start,
				    .name = make_up_name(lives, tid),
				    .next = NO_INDEX };
	if (!life.name || !join_process(lives, &life) || !ARRAY_PUSH(&lives->threads, life) ||
	    !map_put(&lives->latest_by_ids, ids, number) ||
	    !map_put(&lives->count_by_tid, (uint32_t)tid, life.reuses + 1) ||
	    (earlier == NO_INDEX && !map_put(&lives->found_by_ids, ids, number))) {
		error_set_no_memory(err);
		return NO_INDEX;
	}
	if (earlier != NO_INDEX) {
		struct thread_life *before = &lives->threads.items[earlier];
		before->next = number;
		before->end = before->end ? before->end : start; /* its EXIT was lost */
	}
	return number;
}

static uint32_t latest_life(struct thread_lives *lives, int32_t pid, int32_t tid, struct error *err)
{
	uint32_t life = map_get(&lives->latest_by_ids, pair_key(pid, tid));
	return life != NO_INDEX ? life : add_life(lives, pid, tid, 0, err);
}

static bool add_event(struct thread_lives *lives, struct life_event event, struct error *err)
{
	if (lives->events.count == MOST_EVENTS)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "more than %d forks, execs and renames, the limit of a timeline",
			    MOST_EVENTS);
	return ARRAY_PUSH(&lives->events, event) || FAIL_MEMORY(err);
}

/* Without sample_id_all, a FORK or EXIT has its time only in its body. */
static uint64_t task_time(const struct record *record)
{
	if (record->raw.time)
		return record->raw.time;
	return is_possible_time(record->task.time) ? record->task.time : 0;
}

/* A synthesized fork describes a thread that ran already, whose parent may be of no interest. */
static bool add_running(struct thread_lives *lives, const struct rec_task *fork, struct error *err)
{
	uint32_t parent = map_get(&lives->latest_by_ids, pair_key(fork->ppid, fork->ptid));
	uint32_t child = latest_life(lives, fork->pid, fork->tid, err);
	if (child == NO_INDEX)
		return false;
	struct thread_life *all = lives->threads.items;
	if (parent != NO_INDEX && all[parent].is_named && !all[child].is_named)
		all[child].name = all[parent].name;
	return true;
}

static bool add_fork(struct thread_lives *lives, const struct record *record, struct error *err)
{
	const struct rec_task *fork = &record->task;
	uint64_t time = task_time(record);
	if (!time || record->raw.misc & MISC_FORK_SYNTHESIZED)
		return add_running(lives, fork, err);

	/* Each event that tracks tasks reports the fork. */
	uint32_t known = map_get(&lives->latest_by_ids, pair_key(fork->pid, fork->tid));
	if (known != NO_INDEX && lives->threads.items[known].start == time)
		return true;

	uint32_t parent = latest_life(lives, fork->ppid, fork->ptid, err);
	uint32_t child =
		parent == NO_INDEX ? NO_INDEX : add_life(lives, fork->pid, fork->tid, time, err);
	if (child == NO_INDEX)
		return false;
	struct thread_life *all = lives->threads.items;
	const char *name = all[parent].name;
	all[child].is_named = all[parent].is_named;
	if (all[parent].is_named)
		all[child].name = name;
	return add_event(lives,
			 (struct life_event){ LIFE_FORK, parent, child, record->trailer.cpu, time,
					      name, name },
			 err);
}

/* Any thread that execs goes on as the main one, and leaves its own id without an EXIT. */
static void leave_alone(struct thread_lives *lives, uint32_t survivor, uint64_t time)
{
	struct thread_life *all = lives->threads.items;
	struct process_life *process = &lives->processes.items[all[survivor].process];
	for (uint32_t i = process->last_thread; i != NO_INDEX; i = all[i].sibling)
		all[i].end = all[i].end ? all[i].end : time;
	process->last_thread = survivor;
	all[survivor].sibling = NO_INDEX;
	all[survivor].end = 0;
}

/* A thread that a file describes long after its end is another, whose FORK is in no file. */
static uint32_t described_life(struct thread_lives *lives, int32_t pid, int32_t tid,
			       struct error *err)
{
	uint32_t number = latest_life(lives, pid, tid, err);
	uint64_t end = number == NO_INDEX ? 0 : lives->threads.items[number].end;
	return end && add_saturating(end, LONGEST_AFTERLIFE_NS) < lives->file_start
		       ? add_life(lives, pid, tid, lives->file_start, err)
		       : number;
}

static bool add_comm(struct thread_lives *lives, const struct record *record, bool is_repeat,
		     struct error *err)
{
	const struct rec_comm *comm = &record->comm;
	uint32_t number =
		(is_repeat ? latest_life : described_life)(lives, comm->pid, comm->tid, err);
	if (number == NO_INDEX)
		return false;
	struct thread_life *life = &lives->threads.items[number];
	bool is_exec = record->raw.misc & MISC_COMM_EXEC;
	struct life_event event = { is_exec ? LIFE_EXEC : LIFE_RENAME,
				    number,
				    NO_INDEX,
				    record->trailer.cpu,
				    record->raw.time,
				    life->is_named ? life->name : NULL,
				    intern_keep(&lives->names, record->comm.name) };
	if (!event.name)
		return FAIL_MEMORY(err);
	life->name = event.name;
	life->is_named = true;
	if (!event.time || is_repeat ||
	    (!is_exec && (!event.name_before || event.name_before == event.name)))
		return true;
	if (is_exec)
		leave_alone(lives, number, event.time);
	return add_event(lives, event, err);
}

static bool find_repeat(struct thread_lives *lives, const struct record *record, bool *is_repeat)
{
	bool is_comm = record->raw.type == RECORD_COMM;
	uint64_t key[] = { record->raw.type, record->raw.time,
			   is_comm ? pair_key(record->comm.pid, record->comm.tid)
				   : pair_key(record->task.pid, record->task.tid) };
	*is_repeat = intern_find(&lives->seen_before, key, sizeof key) != NO_INDEX;
	return lives->seen.entries.count >= MOST_EVENTS ||
	       intern_add(&lives->seen, key, sizeof key) != NO_INDEX;
}

bool thread_lives_add(struct thread_lives *lives, const struct record *record, struct error *err)
{
	bool is_repeat = false;
	if (lives->is_in_run && record->raw.time && !find_repeat(lives, record, &is_repeat))
		return FAIL_MEMORY(err);
	/* A repeated name undoes the older one that the file has described. */
	if (record->raw.type == RECORD_COMM)
		return add_comm(lives, record, is_repeat, err);
	if (is_repeat)
		return true;
	if (record->raw.type == RECORD_FORK)
		return add_fork(lives, record, err);
	uint32_t life = latest_life(lives, record->task.pid, record->task.tid, err);
	if (life != NO_INDEX)
		lives->threads.items[life].end = task_time(record);
	return life != NO_INDEX;
}

uint32_t thread_lives_find(struct thread_lives *lives, int32_t pid, int32_t tid, uint64_t time,
			   struct error *err)
{
	uint64_t ids = pair_key(pid, tid);
	uint32_t found = map_get(&lives->found_by_ids, ids), life = found;
	if (found == NO_INDEX)
		return add_life(lives, pid, tid, 0, err);
	const struct thread_life *all = lives->threads.items;
	while (all[life].next != NO_INDEX && all[all[life].next].start <= time)
		life = all[life].next;
	if (life == found || map_put(&lives->found_by_ids, ids, life))
		return life;
	error_set_no_memory(err);
	return NO_INDEX;
}
