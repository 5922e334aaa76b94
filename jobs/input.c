#include "jobs/input.h"

#include "profile/event_match.h"

#include <sys/stat.h>
#include <unistd.h>

/* Lets symbols/ notice a binary that was overwritten after it was recorded. */
static void tell_time_of_writing(struct module_set *modules, const char *path)
{
	struct stat status;
	if (strcmp(path, "-") != 0 ? stat(path, &status) : fstat(STDIN_FILENO, &status))
		return;
	if (S_ISREG(status.st_mode) && status.st_mtim.tv_sec > 0)
		module_set_written_at(modules, (uint64_t)status.st_mtim.tv_sec * 1000000000 +
						       (uint64_t)status.st_mtim.tv_nsec);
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

bool input_has_chosen_event(const struct opened_input *opened, struct error *err)
{
	const char *event = opened->input->filter.event;
	if (!event || event_match_any(&opened->recording->events, event, err))
		return true;
	error_in_file(err, opened->name);
	return false;
}
