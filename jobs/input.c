#include "jobs/input.h"

#include "profile/waits.h"
#include "symbols/find/file_stamp.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* 0 where the file system or the C library can't tell. */
static uint64_t time_of_birth(const char *path)
{
#ifdef STATX_BTIME
	struct statx status;
	bool is_stdin = !strcmp(path, "-");
	if (!statx(is_stdin ? STDIN_FILENO : AT_FDCWD, is_stdin ? "" : path,
		   is_stdin ? AT_EMPTY_PATH : 0, STATX_BTIME, &status) &&
	    status.stx_mask & STATX_BTIME)
		return file_time_ns((struct timespec){ (time_t)status.stx_btime.tv_sec,
						       (long)status.stx_btime.tv_nsec });
#endif
	(void)path;
	return 0;
}

/* Lets symbols/ notice a binary that was overwritten after it was mapped. */
static void tell_time_of_writing(struct module_set *modules, const char *path)
{
	struct stat status;
	struct timespec now;
	if (strcmp(path, "-") != 0 ? stat(path, &status) : fstat(STDIN_FILENO, &status))
		return;
	if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
		module_set_written_at(modules, time_of_birth(path),
				      S_ISREG(status.st_mode) ? file_time_ns(status.st_mtim) : 0);
	else if (!clock_gettime(CLOCK_REALTIME, &now))
		module_set_written_at(modules, file_time_ns(now), 0);
}

bool input_can_be_read_twice(const char *path)
{
	struct stat file;
	return strcmp(path, "-") != 0 &&
	       (stat(path, &file) || S_ISREG(file.st_mode) || S_ISDIR(file.st_mode));
}

uint64_t input_recorded_ns(const struct input_options *input, uint64_t start_wall_ns)
{
	uint64_t oldest = UINT64_MAX;
	struct stat status;
	for (size_t i = 0; !start_wall_ns && i < input->path_count; i++)
		if (strcmp(input->paths[i], "-") != 0 && !stat(input->paths[i], &status))
			oldest = MIN(oldest, file_time_ns(status.st_mtim));
	return oldest == UINT64_MAX ? start_wall_ns : oldest;
}

bool input_open(struct opened_input *opened, const struct input_options *input,
		struct reader_options options, struct image_cache *images, struct error *err)
{
	opened->input = input;
	opened->reader_options = options;
	opened->reader_options.tail_first = true;
	opened->name = input_name_of(options.path);
	if (!(opened->reader = reader_open(&opened->reader_options, err)))
		return false;
	opened->recording = reader_recording(opened->reader);
	if (!images && !(images = opened->own_images = image_cache_new(&input->symbols, err)))
		return false;
	opened->modules =
		module_set_new(images, opened->recording, reader_pack(opened->reader), err);
	if (opened->modules)
		tell_time_of_writing(opened->modules, options.path);
	return opened->modules;
}

void drop_opened_input(struct opened_input *opened)
{
	module_set_free(opened->modules);
	image_cache_free(opened->own_images);
	reader_free(opened->reader);
}

bool input_asks_for_wall(const struct input_options *input)
{
	return wait_request_of(input->filter.event) == REQUEST_WALL;
}

bool input_has_chosen_event(const struct opened_input *opened, const struct census *census,
			    struct error *err)
{
	if (waits_check_event(opened->recording, census, opened->input->filter.event, err))
		return true;
	error_in_file(err, opened->name);
	return false;
}
