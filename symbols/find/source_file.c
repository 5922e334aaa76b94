#include "symbols/find/source_file.h"

#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"
#include "symbols/backend.h"
#include "symbols/elf/elf_file.h"
#include "symbols/find/file_stamp.h"

#include <errno.h>

enum {
	TAB_COLUMNS = 8,
};

static const struct {
	const char *word, *text;
} states[] = {
	[SOURCE_MISSING] = { "missing", "is missing" },
	[SOURCE_NOT_REGULAR] = { "not-regular", "is not a regular file" },
	[SOURCE_UNREADABLE] = { "unreadable", "can't be read" },
	[SOURCE_TOO_LARGE] = { "too-large", "is over 16 MB, and is not read" },
	[SOURCE_TOO_SHORT] = { "too-short",
			       "ends before a sampled line, so it is not what was built" },
	[SOURCE_NEWER_THAN_BINARY] = { "newer",
				       "is newer than the binary, so its lines may have moved" },
	[SOURCE_NEWER_THAN_RECORDING] = { "newer", "is newer than the recording, so its lines may "
						   "have moved" },
	[SOURCE_READ] = { "read", NULL },
};

const char *source_state_text(enum source_state state)
{
	return states[state].text;
}

const char *source_state_word(enum source_state state)
{
	return states[state].word;
}

void drop_source_file(struct source_file *file)
{
	free(file->path);
	buffer_free(&file->text);
	free(file->starts.items);
}

const char *source_file_line(const struct source_file *file, uint32_t line)
{
	return line && line <= file->starts.count
		       ? (const char *)file->text.data + file->starts.items[line - 1]
		       : NULL;
}

/* Paths. */

void source_path_append_tidy(struct buffer *out, const char *path)
{
	buffer_append_text(out, path[0] == '/' ? "/" : "");
	size_t root = out->size, undoable = 0;
	for (size_t length; *path && !out->failed; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		bool is_parent = length == 2 && !memcmp(path, "..", 2);
		if (is_parent && undoable) {
			undoable--;
			while (out->size > root && out->data[--out->size] != '/')
				continue;
		} else if (length > 1 || (length && path[0] != '.')) {
			buffer_append_text(out, out->size > root ? "/" : "");
			buffer_append(out, path, length);
			undoable += !is_parent;
		}
	}
}

/* Both are tidy. What is left of `path` after `prefix`, or NULL. */
static const char *past_prefix(const char *path, const char *prefix)
{
	size_t length = strlen(prefix);
	if (!length)
		return path[0] == '/' ? NULL : path;
	if (strncmp(path, prefix, length) != 0)
		return NULL;
	return path[length] == '/'			    ? path + length + 1
	       : !path[length] || prefix[length - 1] == '/' ? path + length
							    : NULL;
}

/* The search. */

struct seeker {
	struct source_file *file;
	int fd;
	struct buffer tidy, scratch;
	struct error *err;
};

static void drop_seeker(struct seeker *seeker)
{
	drop_fd(&seeker->fd);
	buffer_free(&seeker->tidy);
	buffer_free(&seeker->scratch);
}

/* The file keeps the first place that was tried, unless a later one has something. */
static bool try_place(struct seeker *seeker, const char *folder, const char *rest)
{
	struct source_file *file = seeker->file;
	if (seeker->fd >= 0)
		return true;
	bool needs_slash = *folder && *rest && *rest != '/' && !text_ends_with(folder, "/");
	seeker->scratch.size = 0;
	buffer_printf(&seeker->scratch, "%s%s%s", folder, needs_slash ? "/" : "", rest);
	const char *path = buffer_text(&seeker->scratch);
	if (seeker->scratch.failed)
		return FAIL_MEMORY(seeker->err);
	int code = (seeker->fd = file_open_regular(path)) < 0 ? errno : 0;
	if (file_lacks_resources(code))
		return FAIL_OS(seeker->err, code, "can't open %s", path);
	enum source_state state = !code		   ? SOURCE_READ
				  : code == EINVAL ? SOURCE_NOT_REGULAR
				  : code == ENOENT || code == ENOTDIR || code == ENAMETOOLONG
					  ? SOURCE_MISSING
					  : SOURCE_UNREADABLE;
	if (file->path && state <= file->state)
		return true;
	free(file->path);
	file->state = state;
	return (file->path = strdup(path)) || FAIL_MEMORY(seeker->err);
}

static bool try_prefixes(struct seeker *seeker, const struct source_search *search)
{
	const char *path = buffer_text(&seeker->tidy);
	/* A longer prefix leaves less. */
	for (size_t least = 0, next; least != SIZE_MAX; least = next) {
		next = SIZE_MAX;
		for (size_t i = 0; i < search->prefix_count; i++) {
			seeker->scratch.size = 0;
			source_path_append_tidy(&seeker->scratch, search->prefixes[i].from);
			const char *rest = past_prefix(path, buffer_text(&seeker->scratch));
			if (seeker->scratch.failed || seeker->tidy.failed)
				return FAIL_MEMORY(seeker->err);
			if (rest && strlen(rest) > least)
				next = MIN(next, strlen(rest));
			else if (rest && strlen(rest) == least &&
				 !try_place(seeker, search->prefixes[i].to, rest))
				return false;
		}
	}
	return true;
}

/* A path may lead through a link, or else through a build folder that is gone. */
static bool seek(struct seeker *seeker, const struct source_search *search, const char *path)
{
	source_path_append_tidy(&seeker->tidy, path);
	if (!try_prefixes(seeker, search))
		return false;
	if (seeker->file->path)
		return true;
	const char *tidy = buffer_text(&seeker->tidy);
	if ((seeker->tidy.failed && !FAIL_MEMORY(seeker->err)) ||
	    (search->symfs && !try_place(seeker, search->symfs, tidy)))
		return false;
	if (seeker->file->state == SOURCE_MISSING) { /* it is missed under its own name */
		free(seeker->file->path);
		seeker->file->path = NULL;
	}
	return try_place(seeker, "", path) && try_place(seeker, "", tidy);
}

/* Lines. */

static bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t' || letter == '\f' || letter == '\v';
}

static void append_line(struct buffer *out, const char *text, size_t length)
{
	while (length && is_blank(text[length - 1]))
		length--;
	for (size_t at = 0, columns = 0; at < length && !out->failed; at++) {
		const char *tab = memchr(text + at, '\t', length - at);
		size_t start = out->size, end = tab ? (size_t)(tab - text) : length;
		text_append_printable(out, text + at, end - at);
		if (tab && out->size > start)
			columns += text_sized_columns((char *)out->data + start, out->size - start);
		size_t blanks = tab ? TAB_COLUMNS - columns % TAB_COLUMNS : 0;
		buffer_append(out, "        ", blanks);
		columns += blanks;
		at = end;
	}
	buffer_append(out, "", 1);
}

/* Compilers end a line at LF, CRLF and CR. */
static bool split(struct source_file *file, const char *text, size_t size)
{
	size_t start = size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
	for (size_t end; start < size; start = end + 1) {
		for (end = start; end < size && text[end] != '\n' && text[end] != '\r';)
			end++;
		if (!ARRAY_PUSH(&file->starts, (uint32_t)file->text.size))
			return false;
		append_line(&file->text, text + start, end - start);
		end += end + 1 < size && text[end] == '\r' && text[end + 1] == '\n';
	}
	return !file->text.failed;
}

/* Only as much as its size says, so that nothing is taken from a file of /proc. */
static bool read_lines(struct source_file *file, int fd, size_t size, struct error *err)
{
	SCOPED(buffer) struct buffer contents = { 0 };
	uint8_t *room = buffer_reserve(&contents, size);
	if (!room)
		return FAIL_MEMORY(err);
	ssize_t got = file_read_at(fd, room, size, 0);
	if (got < 0 && file_lacks_resources(errno))
		return FAIL_OS(err, errno, "can't read %s", file->path);
	if (got < 0)
		file->state = SOURCE_UNREADABLE;
	return got < 0 || split(file, (const char *)room, (size_t)got) || FAIL_MEMORY(err);
}

bool source_file_read(struct source_file *file, const struct source_search *search,
		      const char *path, struct build_time built, uint32_t last_line,
		      struct error *err)
{
	SCOPED(seeker) struct seeker seeker = { file, -1, .err = err };
	struct stat status;
	if (!seek(&seeker, search, path))
		return false;
	if (seeker.fd < 0)
		return true;
	if (fstat(seeker.fd, &status))
		return FAIL_OS(err, errno, "can't read %s", file->path);
	if (status.st_size > SOURCE_MOST_MEGABYTES << 20)
		file->state = SOURCE_TOO_LARGE;
	else if (!read_lines(file, seeker.fd, (size_t)status.st_size, err))
		return false;
	if (file->state != SOURCE_READ)
		return true;
	if (file->starts.count < last_line)
		file->state = SOURCE_TOO_SHORT;
	else if (built.ns && file_time_ns(status.st_mtim) > built.ns)
		file->state =
			built.is_of_binary ? SOURCE_NEWER_THAN_BINARY : SOURCE_NEWER_THAN_RECORDING;
	return true;
}

/* The time of the build. */

bool source_build_time(const struct source_search *search, const char *binary,
		       const struct build_id *id, uint64_t recorded_ns, struct build_time *time,
		       struct error *err)
{
	SCOPED(buffer) struct buffer path = { 0 };
	SCOPED(elf_file) struct elf_file file = { 0 };
	*time = (struct build_time){ recorded_ns };
	if (binary[0] != '/')
		return true;
	buffer_printf(&path, "%s%s", search->symfs ? search->symfs : "", binary);
	int fd = file_open_regular(buffer_text(&path));
	if (fd < 0 && (path.failed || file_lacks_resources(errno)))
		return path.failed ? FAIL_MEMORY(err)
				   : FAIL_OS(err, errno, "can't open %s", binary);
	if (!elf_file_open(&file, fd, err))
		return false;
	/* Without a build id, only its age speaks for a file. Some packagers set all times to 1. */
	uint64_t written = file_time_ns(file.status.st_mtim);
	bool is_recorded = id->size ? build_id_matches(id, &file.build_id) : recorded_ns != 0;
	if (elf_file_is_open(&file) && is_recorded && written > SECOND &&
	    (!recorded_ns || written <= recorded_ns))
		*time = (struct build_time){ written, .is_of_binary = true };
	return true;
}
