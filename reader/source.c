#include "reader/source.h"

#include "base/scoped.h"
#include "base/text.h"
#include "reader/header.h"
#include "reader/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static const char *name_of(const struct source *source)
{
	return (const char *)source->name.data;
}

static bool extend_name(struct source *source, struct damage *damage, const char *separator,
			const char *more, struct error *err)
{
	buffer_printf(&source->name, "%s%s", separator, more);
	damage->file = buffer_text(&source->name);
	return !source->name.failed || FAIL_MEMORY(err);
}

static bool enter_directory(struct source *source, struct damage *damage, struct error *err)
{
	drop_fd(&source->fd);
	const char *path = damage->options->path;
	if (!extend_name(source, damage, text_ends_with(path, "/") ? "" : "/", "data", err))
		return false;
	source->fd = file_open_regular(name_of(source));
	if (source->fd >= 0)
		return true;
	if (errno != ENOENT && errno != EINVAL)
		return FAIL_OS(err, errno, "can't open");
	error_set(err, STATUS_MALFORMED, NO_OFFSET,
		  "not a recording: it is a directory without a file named data");
	error_hint(err, "name a file in it, or a directory that `perf record --threads` made");
	error_in_file(err, path);
	return false;
}

static bool open_standard_input(struct source *source, struct error *err)
{
	if (isatty(STDIN_FILENO)) {
		error_set(err, STATUS_USAGE, NO_OFFSET, "it is a terminal");
		error_hint(err, "pipe a recording in, or name a file");
		return false;
	}
	source->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	return source->fd >= 0 || FAIL_OS(err, errno, "can't read");
}

static bool open_path(struct source *source, struct damage *damage, struct error *err)
{
	const char *path = damage->options->path;
	source->fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (source->fd < 0) {
		error_set_os(err, errno, "can't open");
		if (err->os_error == ENOENT && !strcmp(path, "perf.data"))
			error_hint(err, "name a recording, or make one: pconv record -- COMMAND");
		else if (err->os_error == EACCES)
			error_hint(err, "a recording is readable only by the user who made it");
		return false;
	}
	struct stat status;
	return fstat(source->fd, &status) || !S_ISDIR(status.st_mode) ||
	       enter_directory(source, damage, err);
}

static bool open_copy(struct source *source, int copy, struct error *err)
{
	source->is_on_disk = false;
	source->fd = fcntl(copy, F_DUPFD_CLOEXEC, 0);
	return source->fd >= 0 || FAIL_OS(err, errno, "can't read");
}

static bool open_input(struct source *source, struct damage *damage, struct error *err)
{
	const char *path = damage->options->path;
	source->is_on_disk = strcmp(path, "-") != 0;
	if (!extend_name(source, damage, "", source->is_on_disk ? path : "standard input", err) ||
	    !(damage->options->copy ? open_copy(source, *damage->options->copy, err)
	      : source->is_on_disk  ? open_path(source, damage, err)
				    : open_standard_input(source, err)))
		return false;

	struct stat status;
	if (fstat(source->fd, &status))
		return FAIL_OS(err, errno, "can't read");
	source->file = (struct extent){ source->fd, 0, UNKNOWN_SIZE };
	off_t position = S_ISREG(status.st_mode) ? lseek(source->fd, 0, SEEK_CUR) : -1;
	if (position >= 0 && position < status.st_size)
		source->file = (struct extent){ source->fd, (uint64_t)position,
						(uint64_t)(status.st_size - position) };
	source->input = extent_producer_over(source->file);
	window_reset(&source->window, &source->input.producer, 0);
	return true;
}

static int open_packed(void *context, const char *name)
{
	const struct source *source = context;
	return members_open_packed(&source->members, source->chosen, name);
}

static bool take_from_archive(struct source *source, struct damage *damage, struct error *err)
{
	struct members *members = &source->members;
	if (!members_collect(members, source->layers.content, source->layers.top, err) &&
	    (!members->recording_count || !damage_tolerate(damage, err)))
		return false;
	source->chosen = members_choose(members, err);
	if (source->chosen == NO_INDEX)
		return false;
	if (members->skipped_entry.status && !members->wanted)
		notify(damage->options->notifier, NOTICE_NOTE, "%s: %s; that entry is passed over",
		       damage->file, members->skipped_entry.message);

	const struct member *member = &members->all.items[source->chosen];
	source->file = member->extent;
	if (member->is_in_pack)
		source->pack = (struct file_source){ open_packed, source };
	return extend_name(source, damage, ":", intern_text(&members->names, source->chosen), err);
}

static bool can_be_read_live(struct window *window)
{
	struct bytes head = window_bytes(window);
	return header_is_pipe(head) &&
	       !tail_is_likely(window, PIPE_HEADER_SIZE, LAYOUT_PIPE, head.data[0] != 'P');
}

static bool take_recording(struct source *source, struct damage *damage, struct error *err)
{
	struct window *window = source->layers.top;
	if (damage->options->member)
		return FAIL(err, STATUS_USAGE, "--member is for archives, and this is none");
	if (window == &source->window && source->file.size != UNKNOWN_SIZE)
		return true;
	window_fill(window, PIPE_HEADER_SIZE);
	if (!damage->options->spool && can_be_read_live(window)) {
		source->live = window;
		return true;
	}
	return spool_add(&source->spool, window, &source->file, err) &&
	       (window_ended_well(window, err) || damage_tolerate(damage, err));
}

static bool unwrap(struct source *source, struct damage *damage, struct error *err)
{
	if (!layers_peel(&source->layers, &source->window, &source->budget, err))
		return false;
	if (content_is_archive(source->layers.content))
		return take_from_archive(source, damage, err);
	if (source->layers.content == CONTENT_RECORDING)
		return take_recording(source, damage, err);
	identify_explain(window_bytes(source->layers.top), err);
	return false;
}

bool source_open(struct source *source, struct damage *damage, struct error *err)
{
	source->fd = source->spool.fd = -1;
	source->chosen = NO_INDEX;
	source->budget.input = &source->window;
	source->spool.notifier = damage->options->notifier;
	source->members.wanted = damage->options->member;
	source->members.skips_packed_files = damage->options->skips_packed_files;
	source->members.spool = &source->spool;
	source->members.budget = &source->budget;
	if (!open_input(source, damage, err) || !unwrap(source, damage, err))
		return false;
	if (!source->live) {
		drop_layers(&source->layers);
		drop_window(&source->window);
	}
	return true;
}

void source_close(struct source *source)
{
	drop_layers(&source->layers);
	drop_window(&source->window);
	members_free(&source->members);
	drop_fd(&source->spool.fd);
	drop_fd(&source->fd);
	free(source->parts.items);
	buffer_free(&source->name);
}

static bool add_part(struct source *source, struct part part, struct error *err)
{
	if (source->parts.count == LIMIT_DIRECTORY_FILES)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "the directory has more data.N files than the limit of %u",
			    LIMIT_DIRECTORY_FILES);
	return ARRAY_PUSH(&source->parts, part) || FAIL_MEMORY(err);
}

static bool list_members(struct source *source, struct error *err)
{
	const struct members *members = &source->members;
	const char *first = intern_text(&members->names, source->chosen);
	if (strcmp(text_base_name(first), "data") != 0)
		return true;
	size_t folder_length = (size_t)(text_base_name(first) - first);
	for (uint32_t i = 0; i < members->all.count; i++) {
		const char *name = intern_text(&members->names, i);
		struct part part = { .member = i, .size = members->all.items[i].extent.size };
		if (!strncmp(name, first, folder_length) && !members->all.items[i].is_recording &&
		    members_is_part(name + folder_length, &part.number) &&
		    !add_part(source, part, err))
			return false;
	}
	return true;
}

static bool list_folder(struct source *source, struct error *err)
{
	const char *path = name_of(source), *base = text_base_name(path);
	if (!source->is_on_disk || strcmp(base, "data") != 0)
		return true;
	SCOPED(buffer) struct buffer folder = { 0 };
	buffer_printf(&folder, "%.*s.", (int)(base - path), path);
	if (folder.failed)
		return FAIL_MEMORY(err);
	SCOPED(dir) DIR *dir = opendir(buffer_text(&folder));
	for (const struct dirent *entry; dir && (errno = 0, entry = readdir(dir));) {
		struct part part = { .member = NO_INDEX };
		struct stat status;
		if (!members_is_part(entry->d_name, &part.number))
			continue;
		if (!fstatat(dirfd(dir), entry->d_name, &status, 0))
			part.size = (uint64_t)status.st_size;
		if (!add_part(source, part, err))
			return false;
	}
	return !errno || FAIL_OS(err, errno, "can't list its directory");
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;
	return (a->number > b->number) - (a->number < b->number);
}

bool source_find_parts(struct source *source, struct damage *damage, struct error *err)
{
	if (!(source->chosen != NO_INDEX ? list_members(source, err) : list_folder(source, err)))
		return false;
	if (source->parts.count)
		qsort(source->parts.items, source->parts.count, sizeof *source->parts.items,
		      compare_parts);
	uint32_t present = 0;
	while (present < source->parts.count && source->parts.items[present].number == present)
		present++;
	if (present && present == source->parts.count)
		return true;
	error_set(err, STATUS_TRUNCATED, NO_OFFSET,
		  "this heads a directory recording, but data.%u is missing", present);
	error_hint(err,
		   "name the whole directory that `perf record --threads` made, or a tar of it");
	return damage_tolerate(damage, err);
}

bool source_open_part(const struct source *source, size_t index, struct extent *extent,
		      struct buffer *name, struct error *err)
{
	const struct part *part = &source->parts.items[index];
	name->size = 0;
	buffer_printf(name, "%s.%u", name_of(source), part->number);
	const char *path = buffer_text(name);
	if (name->failed)
		return FAIL_MEMORY(err);
	if (part->member == NO_INDEX) {
		*extent = (struct extent){ file_open_regular(path), 0, part->size };
	} else {
		*extent = source->members.all.items[part->member].extent;
		extent->fd = fcntl(extent->fd, F_DUPFD_CLOEXEC, 0);
	}
	if (extent->fd >= 0)
		return true;
	if (errno == EINVAL)
		error_set(err, STATUS_MALFORMED, NO_OFFSET, "it is not a regular file");
	else
		error_set_os(err, errno, "can't open");
	error_in_file(err, path);
	return false;
}
