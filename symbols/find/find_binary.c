#include "base/scoped.h"
#include "base/text.h"
#include "symbols/find/finder.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"
#include "symbols/find/remote.h"
#include "symbols/find/zip_member.h"

#include <errno.h>
#include <limits.h>
#include <sys/utsname.h>

enum {
	MOST_TRIES = 16, /* among the mappings of a process */
};

struct search {
	const struct module_set *set;
	const struct image_request *request;
	struct elf_files *files;
	char path[PATH_MAX];	  /* without " (deleted)" */
	struct process_maps maps; /* of the process, once it has been looked at */
	bool done;
	struct error *err;
};

static void note_verdict(struct search *search, enum verdict verdict)
{
	search->files->verdict = MAX(search->files->verdict, verdict);
}

/* Keeps `file` if it is better than what was found so far. */
static void offer(struct search *search, struct elf_file *file, enum verdict verdict)
{
	struct elf_file *best = &search->files->of[ELF_BINARY];
	bool has_code = !elf_file_is_debug_only(file);
	bool better =
		verdict > search->files->verdict ||
		(verdict == search->files->verdict && has_code && elf_file_is_debug_only(best));
	if (verdict >= VERDICT_UNVERIFIED && better)
		elf_file_move(best, file);
	note_verdict(search, verdict);
	search->done |= verdict == VERDICT_SAME && has_code;
}

/* Takes `fd`. */
static bool open_candidate(const struct search *search, struct elf_file *file, int fd)
{
	uint64_t offset = search->request->file_offset;
	if (fd < 0 || !offset || elf_file_has_magic(fd))
		return elf_file_open(file, fd, search->err);
	return zip_member_open(file, fd, offset, search->set->options->notifier, search->err);
}

/* Takes `fd`. If it is -1, errno says why. */
static bool consider(struct search *search, int fd)
{
	if (fd < 0) {
		if (errno == EINVAL || errno == EACCES)
			note_verdict(search,
				     errno == EINVAL ? VERDICT_NOT_REGULAR : VERDICT_UNREADABLE);
		return true;
	}
	SCOPED(elf_file) struct elf_file file = { 0 };
	if (!open_candidate(search, &file, fd))
		return false;
	offer(search, &file, verdict_on(search->set, search->request, &file));
	return true;
}

/* For places that are only guesses: a wrong file there is no problem to report. */
static bool consider_if_same(struct search *search, int fd)
{
	SCOPED(elf_file) struct elf_file file = { 0 };
	if (!open_candidate(search, &file, fd))
		return false;
	if (verdict_on(search->set, search->request, &file) == VERDICT_SAME)
		offer(search, &file, VERDICT_SAME);
	return true;
}

static const char *root_of(const struct search *search)
{
	return search->set->options->symfs ? search->set->options->symfs : "";
}

static bool is_vdso(const char *path)
{
	return text_starts_with(path, "[vdso");
}

static bool look_at_path(struct search *search)
{
	const char *root = root_of(search);
	int fd;
	return search->path[0] == '[' || (provider_open_path(&fd, search->err, "%s%s%s", root,
							     root[0] ? "/" : "", search->path) &&
					  consider(search, fd));
}

static bool look_in_container(struct search *search)
{
	int fd;
	return search->set->options->symfs ||
	       (provider_open_in_container(search->request->pid, search->path, &fd, search->err) &&
		consider_if_same(search, fd));
}

static bool consider_mapped(struct search *search, int fd)
{
	SCOPED(elf_file) struct elf_file file = { 0 };
	if (!open_candidate(search, &file, fd))
		return false;
	if (verdict_on_running(search->set, search->request, &file) == VERDICT_SAME)
		offer(search, &file, VERDICT_SAME);
	return true;
}

/* A file may have been renamed. Without an inode, its build id has to confirm the guess. */
static bool may_be_wanted(const struct search *search, const struct rec_mmap *map)
{
	const struct image_request *request = search->request;
	if (!map->executable || !map->inode)
		return false;
	if (request->inode)
		return map->inode == request->inode;
	return request->build_id.size &&
	       (text_starts_with(map->path, search->path) ||
		(map->file_offset == request->file_offset && map->length == request->length));
}

/* What a process still runs can be opened through /proc, even if it was deleted. */
static bool look_at_process(struct search *search)
{
	if (search->set->options->symfs || search->path[0] != '/' ||
	    !provider_is_same_host(search->set))
		return true;
	if (!process_maps_read(&search->maps, search->request->pid, search->err))
		return false;
	for (size_t i = 0, tries = 0; i < search->maps.count && !search->done && tries < MOST_TRIES;
	     i++) {
		const struct rec_mmap *map = &search->maps.items[i];
		int fd;
		if (!may_be_wanted(search, map))
			continue;
		tries++;
		if (!process_open_mapped(&search->maps, map, &fd, search->err) ||
		    !consider_mapped(search, fd))
			return false;
	}
	return true;
}

/* The last resort, because only what the loader needs is there. */
static bool look_in_memory(struct search *search)
{
	const struct image_request *request = search->request;
	for (size_t i = 0, tries = 0; i < search->maps.count && !search->done && tries < MOST_TRIES;
	     i++) {
		const struct rec_mmap *map = &search->maps.items[i];
		if (!may_be_wanted(search, map) || !text_ends_with(map->path, DELETED_SUFFIX))
			continue;
		tries++;
		SCOPED(elf_file) struct elf_file file = { 0 };
		if (!process_copy_mapped(&search->maps, map, &file, search->err))
			return false;
		if (elf_file_is_open(&file) &&
		    (request->build_id.size ? build_id_matches(&request->build_id, &file.build_id)
					    : text_starts_with(map->path, search->path)))
			offer(search, &file, VERDICT_SAME);
	}
	return true;
}

static bool look_in_flat_symfs(struct search *search)
{
	const char *symfs = search->set->options->symfs;
	int fd;
	return !symfs || (provider_open_path(&fd, search->err, "%s/%s", symfs,
					     text_base_name(search->path)) &&
			  consider_if_same(search, fd));
}

static bool look_in_cache(struct search *search)
{
	int fd;
	return provider_open_cached(search->set, &search->request->build_id,
				    is_vdso(search->path) ? "vdso" : "elf", &fd, search->err) &&
	       consider_if_same(search, fd);
}

static bool look_by_build_id(struct search *search, const char *suffix)
{
	int fd;
	return provider_open_by_build_id(root_of(search), &search->request->build_id, suffix, &fd,
					 search->err) &&
	       consider_if_same(search, fd);
}

static bool look_for_linked_binary(struct search *search)
{
	return look_by_build_id(search, "");
}

/* A debug file alone still has the names. */
static bool look_for_debug_file(struct search *search)
{
	int fd;
	return look_by_build_id(search, ".debug") &&
	       provider_open_cached(search->set, &search->request->build_id, "debug", &fd,
				    search->err) &&
	       consider_if_same(search, fd);
}

static bool ask_debuginfod(struct search *search)
{
	const struct build_id *id = &search->request->build_id;
	int fd;
	if (!remote_fetch(search->set, REMOTE_BINARY, id, &fd, search->err) ||
	    !consider_if_same(search, fd))
		return false;
	return search->files->verdict == VERDICT_SAME ||
	       (remote_fetch(search->set, REMOTE_DEBUG, id, &fd, search->err) &&
		consider_if_same(search, fd));
}

static bool runs_recorded_kernel(const struct module_set *set)
{
	struct utsname host;
	const char *release = set->recording->os_release;
	return provider_is_same_host(set) && release && !uname(&host) &&
	       !strcmp(host.release, release);
}

static bool look_at_own_vdso(struct search *search)
{
	if (!is_vdso(search->path))
		return true;
	SCOPED(elf_file) struct elf_file file = { 0 };
	if (!elf_file_open_own_vdso(&file, search->err))
		return false;
	const struct build_id *id = &search->request->build_id;
	bool may_be_ours = elf_file_is_open(&file) && !id->size && !strcmp(search->path, "[vdso]");
	if (build_id_matches(id, &file.build_id) || (may_be_ours && search->set->options->live))
		offer(search, &file, VERDICT_SAME);
	else if (may_be_ours && runs_recorded_kernel(search->set))
		offer(search, &file, VERDICT_UNVERIFIED);
	return true;
}

/*
 * GNU ld keeps the build id when only names change. So if the file was replaced since it ran,
 * perf's cached copy is preferred.
 */
static bool prefer_cached_copy(struct search *search)
{
	struct elf_file *found = &search->files->of[ELF_BINARY];
	if (search->set->options->symfs || !search->request->inode || !elf_file_has_symtab(found) ||
	    is_mapped_file(search->set, search->request, found))
		return true;
	int fd;
	SCOPED(elf_file) struct elf_file copy = { 0 };
	if (!provider_open_cached(search->set, &search->request->build_id, "elf", &fd,
				  search->err) ||
	    !elf_file_open(&copy, fd, search->err))
		return false;
	if (verdict_on(search->set, search->request, &copy) == VERDICT_SAME &&
	    elf_file_has_symtab(&copy) && is_mapped_file(search->set, search->request, &copy))
		elf_file_move(found, &copy);
	return true;
}

/* The header's id is then that of the new contents, wherever a file with it is found. */
static bool has_doubtful_id(const struct search *search)
{
	const struct image_request *request = search->request;
	struct stat status;
	return request->has_id_from_header && request->inode && !search->set->options->symfs &&
	       !stat(search->path, &status) && was_written_meanwhile(search->set, request, &status);
}

static enum verdict verdict_if_absent(const char *path)
{
	if (is_vdso(path))
		return VERDICT_OTHER_VDSO;
	if (path[0] == '[' || text_starts_with(path, "/memfd:"))
		return VERDICT_NO_FILE;
	return text_ends_with(path, DELETED_SUFFIX) ? VERDICT_DELETED : VERDICT_MISSING;
}

bool find_binary(const struct module_set *set, const struct image_request *request,
		 struct elf_files *files, struct error *err)
{
	static bool (*const places[])(struct search *) = {
		look_at_path,	  look_in_container, look_in_flat_symfs,     look_in_cache,
		look_at_own_vdso, look_at_process,   look_for_linked_binary, look_for_debug_file,
		ask_debuginfod,	  look_in_memory,
	};
	struct search search = { .set = set, .request = request, .files = files, .err = err };
	if (request->given_path) {
		int fd;
		return provider_open_path(&fd, err, "%s", request->given_path) &&
		       consider(&search, fd);
	}

	size_t length = strlen(request->path);
	if (text_ends_with(request->path, DELETED_SUFFIX))
		length -= strlen(DELETED_SUFFIX);
	if (length < sizeof search.path)
		memcpy(search.path, request->path, length);
	files->verdict = verdict_if_absent(request->path);
	struct image_request doubting = *request;
	doubting.path_is_reused |= has_doubtful_id(&search);
	search.request = &doubting;
	bool ok = true;
	for (size_t i = 0; ok && i < COUNT_OF(places) && !search.done; i++)
		ok = places[i](&search);
	drop_process_maps(&search.maps);
	return ok && prefer_cached_copy(&search);
}
