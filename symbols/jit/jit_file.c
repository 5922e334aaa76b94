#include "symbols/jit/jit_file.h"

#include "base/procfs.h"
#include "base/scoped.h"
#include "symbols/find/provider.h"

#include <errno.h>
#include <sys/stat.h>

enum {
	PIECE_SIZE = 256 << 10, /* stays in the CPU's cache from the read to the parser */
	ENTRY_SIZE_LIMIT = 256 << 20,
	RECORDED_MONOTONIC = 1,
};

static bool open_file(const struct jit_file *file, const struct module_set *set, int *fd,
		      struct error *err)
{
	bool may_run = !set->pack && !set->options->symfs && provider_is_same_host(set);
	/* A process names its map by the pid that it has in its own namespace. */
	pid_t entry = may_run && !file->is_dump ? provider_proc_entry(file->pid) : 0;
	pid_t own_pid = entry ? procfs_innermost_id_of("/proc", entry) : 0;
	if (own_pid && own_pid != file->pid &&
	    !provider_open_path(fd, err, "/proc/%d/root/tmp/perf-%d.map", entry, own_pid))
		return false;
	return *fd >= 0 ||
	       provider_open(set, file->path, may_run ? file->pid : -1, file->packed_name, fd, err);
}

static bool parse_rest(struct jit_file *file, int fd, struct error *err)
{
	jit_parser *parse = file->is_dump ? jitdump_parse : perf_map_parse;
	SCOPED(buffer) struct buffer piece = { 0 };
	for (size_t wanted = PIECE_SIZE; file->consumed < file->size;) {
		wanted = MIN(wanted, file->size - file->consumed);
		if (!buffer_reserve(&piece, wanted))
			return FAIL_MEMORY(err);
		ssize_t got = file_read_at(fd, piece.data, wanted, file->consumed);
		if (got < 0)
			return FAIL_OS(err, errno, "can't read %s", file->path);
		bool is_all = (size_t)got < wanted || file->consumed + wanted == file->size;
		size_t consumed;
		if (!parse(&file->code, (struct bytes){ piece.data, (size_t)got }, is_all,
			   &consumed, err))
			return false;
		file->consumed += consumed;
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

bool jit_file_read(struct jit_file *file, const struct module_set *set, struct error *err)
{
	SCOPED(fd) int fd = -1;
	if (!open_file(file, set, &fd, err))
		return false;
	file->was_sought = true;
	if (fd < 0) {
		file->open_error = errno;
		return true;
	}
	struct stat status;
	if (fstat(fd, &status) != 0)
		return FAIL_OS(err, errno, "can't read %s", file->path);
	file->was_found = true;
	if (!module_set_has_doubt(set, file->packed_name, &file->was_packed_stale, err))
		return false;
	file->modified_ns =
		(uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
	if ((uint64_t)status.st_size <= file->size)
		return true;
	file->size = (uint64_t)status.st_size;
	file->code.keeps_lines = set->options->lines;
	file->code.cycles_to_time = &set->recording->time_conversion;
	if (!parse_rest(file, fd, err))
		return false;
	file->is_timed = file->is_dump && clocks_agree(set->recording, file);
	return jit_ranges_index(&file->code.ranges) || FAIL_MEMORY(err);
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
		return file->modified_ns + 2 * SECOND <
		       clock->wall_ns + (file->first_use - clock->clock_ns);
	/* The recording was finished some time after its last sample. */
	if (!set->written_ns || !recording->sample_times.present)
		return false;
	uint64_t age =
		recording->sample_times.last - MIN(recording->sample_times.last, file->first_use);
	return add_saturating(file->modified_ns + 60 * SECOND, age) < set->written_ns;
}

bool jit_file_export(const struct jit_file *file, struct module_set *set,
		     const struct file_sink *sink, struct error *err)
{
	SCOPED(fd) int fd = -1;
	if (!open_file(file, set, &fd, err))
		return false;
	if (fd < 0)
		return true;
	bool is_doubted = !file->is_dump && jit_file_looks_stale(file, set);
	return module_set_export_once(set, sink, file->packed_name, fd, (struct bytes){ 0 }, err) &&
	       (!is_doubted || module_set_export_doubt(set, sink, file->packed_name, err));
}
