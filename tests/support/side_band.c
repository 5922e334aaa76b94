#include "tests/support/side_band.h"

#include <criterion/criterion.h>

void missing_modules_open(struct missing_modules *modules)
{
	struct error err;
	*modules = (struct missing_modules){ 0 };
	for (uint64_t config = 0; config < 2; config++) {
		struct attr attr = { .config = config,
				     .sample_type = SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME |
						    SAMPLE_PERIOD | SAMPLE_CALLCHAIN,
				     .flags = ATTR_SAMPLE_ID_ALL };
		cr_assert(event_list_add(&modules->recording.events, &attr, (struct words){ 0 },
					 &err));
	}
	cr_assert((modules->images = image_cache_new(&modules->options, &err)));
	cr_assert(
		(modules->set = module_set_new(modules->images, &modules->recording, NULL, &err)));
}

void missing_modules_close(struct missing_modules *modules)
{
	module_set_free(modules->set);
	image_cache_free(modules->images);
	recording_free(&modules->recording);
}

struct record comm_record(int32_t pid, int32_t tid, const char *name, bool is_exec)
{
	return (struct record){ .raw = { .type = RECORD_COMM,
					 .misc = is_exec ? MISC_COMM_EXEC : 0 },
				.comm = { .pid = pid, .tid = tid, .name = name } };
}

struct record mmap_record(int32_t pid, uint64_t start, const char *path)
{
	return (struct record){ .raw = { .type = RECORD_MMAP, .misc = MODE_USER },
				.mmap = { .pid = pid,
					  .tid = pid,
					  .start = start,
					  .length = 0x1000,
					  .path = path,
					  .executable = true } };
}

struct record fork_record(int32_t pid, int32_t parent)
{
	return (struct record){
		.raw.type = RECORD_FORK,
		.task = { .pid = pid, .tid = pid, .ppid = parent, .ptid = parent, .time = 1 }
	};
}

struct record exit_record(int32_t pid)
{
	return (struct record){ .raw.type = RECORD_EXIT, .task = { .pid = pid, .tid = pid } };
}
