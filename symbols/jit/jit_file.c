#include "symbols/jit/jit_file.h"

#include "base/scoped.h"
#include "symbols/jit/jit_known.h"

#include <errno.h>
#include <sys/stat.h>

enum {
	PIECE_SIZE = 256 << 10, /* stays in the CPU's cache from the read to the parser */
	ENTRY_SIZE_LIMIT = 256 << 20,
	TAIL_SIZE = 4096,
	SAMPLE_SIZE = 16 << 10,
	MOST_RESTARTS = 3, /* in one read */
	RECORDED_MONOTONIC = 1,
};

/* For a file that was written anew. */
static void start_over(struct jit_file *file, const struct module_set *set)
{
	file->consumed = file->tail_size = 0;
	if (file->is_dump) {
		/* Its entries have times, so the old ones still hold for earlier samples. */
		jitdump_restart(&file->code);
		return;
	}
	/* Names that were given out have to last. While recording, those are copies. */
	struct arena names = { 0 };
	if (!set->options->live)
		arena_absorb(&names, &file->code.names);
	jit_code_free(&file->code);
	file->code.names = names;
}

static bool starts_with_tail(const struct jit_file *file, struct bytes piece)
{
	return !file->tail_size || (piece.size >= file->tail_size &&
				    hash_bytes(piece.data, file->tail_size, 0) == file->tail_hash);
}

/* `piece` starts with the tail. */
static bool parse_piece(struct jit_file *file, struct bytes piece, bool is_all, size_t *consumed,
			struct error *err)
{
	jit_parser *parse = file->is_dump ? jitdump_parse : perf_map_parse;
	struct bytes fresh = { piece.data + file->tail_size, piece.size - file->tail_size };
	if (!parse(&file->code, fresh, is_all, consumed, err))
		return false;
	size_t end = file->tail_size + *consumed;
	file->consumed += *consumed;
	file->tail_size = MIN(end, TAIL_SIZE);
	file->tail_hash = hash_bytes(piece.data + end - file->tail_size, file->tail_size, 0);
	return true;
}

/* Each read overlaps the one before, which shows whether the file has only grown. */
static bool parse_rest(struct jit_file *file, int fd, bool *was_rewritten, struct error *err)
{
	SCOPED(buffer) struct buffer piece = { 0 };
	*was_rewritten = false;
	for (size_t wanted = PIECE_SIZE; file->consumed < file->size;) {
		wanted = MIN(wanted, file->size - file->consumed);
		size_t size = file->tail_size + wanted, consumed;
		if (!buffer_reserve(&piece, size))
			return FAIL_MEMORY(err);
		ssize_t got = file_read_at(fd, piece.data, size, file->consumed - file->tail_size);
		if (got < 0)
			return FAIL_OS(err, errno, "can't read %s", file->path);
		struct bytes bytes = { piece.data, (size_t)got };
		if ((*was_rewritten = !starts_with_tail(file, bytes)))
			break;
		bool is_all = bytes.size < size || file->consumed + wanted == file->size;
		if (!parse_piece(file, bytes, is_all, &consumed, err))
			return false;
		if (is_all || file->code.dump.has_ended)
			break;
		if (!consumed && wanted >= ENTRY_SIZE_LIMIT) {
			file->code.is_damaged = true;
			break;
		}
		wanted *= consumed ? 1 : 2;
	}
	return true;
}

static bool uses_clock(const struct recording *recording, bool monotonic)
{
	for (size_t i = 0; i < recording->events.all.count; i++) {
		const struct attr *attr = &recording->events.all.items[i]->attr;
		if (attr->sample_type & SAMPLE_TIME)
			return attr->flags & ATTR_USE_CLOCKID
				       ? monotonic && attr->clockid == RECORDED_MONOTONIC
				       : !monotonic;
	}
	return false;
}

static bool clocks_agree(const struct recording *recording, const struct jit_file *dump)
{
	if (dump->code.dump.counts_cycles)
		return recording->time_conversion.present && uses_clock(recording, false);
	return uses_clock(recording, true);
}

static bool read_changes(struct jit_file *file, const struct module_set *set, int fd,
			 bool was_rewritten, struct error *err)
{
	for (int restarts = 0; !restarts || (was_rewritten && restarts < MOST_RESTARTS);
	     restarts++) {
		if (was_rewritten)
			start_over(file, set);
		file->code.keeps_lines = set->options->lines;
		file->code.cycles_to_time = &set->recording->time_conversion;
		if (!parse_rest(file, fd, &was_rewritten, err))
			return false;
	}
	file->is_timed = file->is_dump && clocks_agree(set->recording, file);
	return jit_ranges_index(&file->code.ranges) || FAIL_MEMORY(err);
}

bool jit_file_read(struct jit_file *file, const struct module_set *set, struct error *err)
{
	SCOPED(fd) int fd = -1;
	bool is_last_read = jit_place_is_deserted(file, set);
	if (!jit_place_open(file, set, &fd, err))
		return false;
	file->was_sought = true;
	file->open_error = fd < 0 ? errno : 0;
	if (is_last_read)
		jit_place_let_go(file, set);
	if (fd < 0)
		return true;
	struct stat status;
	if (fstat(fd, &status) != 0)
		return FAIL_OS(err, errno, "can't read %s", file->path);
	if (!module_set_has_doubt(set, file->packed_name, &file->was_packed_stale, err))
		return false;
	uint64_t size = (uint64_t)status.st_size;
	uint64_t modified_ns =
		(uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
	/* A pack gives a new file each time. */
	if (file->was_found &&
	    (set->pack || (size == file->size && modified_ns == file->modified_ns &&
			   status.st_ino == file->inode)))
		return true;
	/* An append sets the time before the size. Only for a map is a needless restart harmless.
	 */
	bool was_rewritten =
		file->was_found && (status.st_ino != file->inode || size < file->size ||
				    (size == file->size && !file->is_dump));
	file->was_found = true;
	file->size = size;
	file->modified_ns = modified_ns;
	file->inode = status.st_ino;
	return read_changes(file, set, fd, was_rewritten, err);
}

bool jit_file_find_map_kind(struct jit_file *map, const struct module_set *set,
			    enum jit_map_kind *kind, struct error *err)
{
	SCOPED(fd) int fd = -1;
	if (!jit_place_open(map, set, &fd, err))
		return false;
	if (fd < 0)
		return true;
	struct stat status;
	uint8_t end[SAMPLE_SIZE];
	ssize_t got = fstat(fd, &status)
			      ? -1
			      : file_read_at(fd, end, sizeof end,
					     (uint64_t)MAX(status.st_size - SAMPLE_SIZE, 0));
	if (got < 0)
		return FAIL_OS(err, errno, "can't read %s", map->path);
	if (jit_known_is_in_map((struct bytes){ end, (size_t)got }))
		*kind = JIT_MAP_WITH_KNOWN_CODE;
	else if (got)
		*kind = JIT_MAP_PLAIN;
	return true;
}

bool jit_file_looks_stale(const struct jit_file *file, const struct module_set *set)
{
	const struct recording *recording = set->recording;
	const struct clock_data *clock = &recording->clock;
	if (!file->was_found || set->pack || set->options->symfs)
		return file->was_packed_stale;
	/* A JVM can be asked for its map after the recording, but hardly much later. */
	if (set->written_ns && file->modified_ns > set->written_ns + 3600 * SECOND)
		return true;
	if (!file->first_use)
		return false;
	if (clock->present)
		return file->modified_ns + 2 * SECOND < clock_wall_time(*clock, file->first_use);
	/* The recording was finished some time after its last sample. */
	if (!set->written_ns || !recording->sample_times.present)
		return false;
	uint64_t age =
		recording->sample_times.last - MIN(recording->sample_times.last, file->first_use);
	return add_saturating(file->modified_ns + 60 * SECOND, age) < set->written_ns;
}

bool jit_file_export(struct jit_file *file, struct module_set *set, const struct file_sink *sink,
		     struct error *err)
{
	SCOPED(fd) int fd = -1;
	if (!jit_place_open(file, set, &fd, err))
		return false;
	if (fd < 0)
		return true;
	bool is_doubted = !file->is_dump && jit_file_looks_stale(file, set);
	return module_set_export_once(set, sink, file->packed_name, fd, (struct bytes){ 0 }, err) &&
	       (!is_doubted || module_set_export_doubt(set, sink, file->packed_name, err));
}
