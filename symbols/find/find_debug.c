#include "base/cursor.h"
#include "base/scoped.h"
#include "base/text.h"
#include "symbols/find/finder.h"
#include "symbols/find/provider.h"
#include "symbols/find/remote.h"

#include <limits.h>
#include <stdio.h>
#include <zlib.h>

struct search {
	const struct module_set *set;
	const struct image_request *request;
	const struct elf_file *referrer;
	struct elf_file *found;
	struct build_id build_id;
	const char *link; /* the name that the referrer gives, or "" */
	bool has_checksum;
	uint32_t checksum;
	bool done;
	struct error *err;
};

static void add_to_checksum(void *context, struct bytes piece)
{
	unsigned long *checksum = context;
	*checksum = crc32_z(*checksum, piece.data, piece.size);
}

static bool belongs(const struct search *search, const struct elf_file *file)
{
	if (search->build_id.size && file->build_id.size)
		return build_id_matches(&search->build_id, &file->build_id);
	unsigned long checksum = 0;
	return search->has_checksum && elf_file_scan(file, add_to_checksum, &checksum) &&
	       checksum == search->checksum;
}

/* A dwz file may hold nothing but strings. */
static bool has_debug_data(const struct search *search, const struct elf_file *file)
{
	return elf_file_has_dwarf(file) ||
	       (elf_file_has_dwarf(search->referrer) && elf_file_section(file, ".debug_str").index);
}

/* Takes `fd`. A file with symbols but no DWARF is kept while the search goes on. */
static bool consider(struct search *search, int fd)
{
	SCOPED(elf_file) struct elf_file file = { 0 };
	if (!elf_file_open(&file, fd, search->err))
		return false;
	if (!elf_file_is_open(&file) || search->done || elf_file_is_truncated(&file))
		return true;
	bool complete = has_debug_data(search, &file);
	bool adds_symbols = !elf_file_is_open(search->found) && elf_file_has_symtab(&file) &&
			    !elf_file_has_symtab(search->referrer);
	if ((complete || adds_symbols) && belongs(search, &file)) {
		elf_file_move(search->found, &file);
		search->done = complete;
	}
	return elf_file_check(&file, search->err);
}

static bool look_at(struct search *search, const char *root, const char *prefix, const char *folder,
		    const char *name, const char *suffix)
{
	int fd;
	return search->done || !name[0] ||
	       (provider_open_path(&fd, search->err, "%s%s%s%s%s", root, prefix, folder, name,
				   suffix) &&
		consider(search, fd));
}

static bool look_under(struct search *search, const char *root)
{
	int fd;
	if (search->done)
		return true;
	if (!provider_open_by_build_id(root, &search->build_id, ".debug", &fd, search->err) ||
	    !consider(search, fd))
		return false;
	if (search->link[0] == '/')
		return look_at(search, root, "", "", search->link, "");

	const struct image_request *request = search->request;
	const char *path = request->given_path ? request->given_path : request->path;
	const char *name = text_base_name(path);
	char folder[PATH_MAX], hidden[PATH_MAX];
	if (path[0] == '[')
		return true;
	snprintf(folder, sizeof folder, "%.*s", (int)(name - path), path);
	snprintf(hidden, sizeof hidden, "%s.debug/", folder);
	return look_at(search, root, "", folder, search->link, "") &&
	       look_at(search, root, "", hidden, search->link, "") &&
	       look_at(search, root, DEBUG_FOLDER, folder, search->link, "") &&
	       look_at(search, root, DEBUG_FOLDER, folder, name, ".debug") &&
	       look_at(search, root, DEBUG_FOLDER, folder, name, "") &&
	       look_at(search, root, "", folder, name, ".debug") &&
	       look_at(search, root, "", hidden, name, "");
}

static bool look_in_cache(struct search *search, const char *leaf)
{
	int fd;
	return search->done ||
	       (provider_open_cached(search->set, &search->build_id, leaf, &fd, search->err) &&
		consider(search, fd));
}

static bool look_on_disk(struct search *search)
{
	const char *symfs = search->set->options->symfs;
	char root[PATH_MAX];
	snprintf(root, sizeof root, "%s%s", symfs ? symfs : "", symfs ? "/" : "");
	if (!look_under(search, root) || !look_in_cache(search, "debug") ||
	    !look_in_cache(search, "elf"))
		return false;
	pid_t entry = search->done || symfs ? 0 : provider_container_entry(search->request->pid);
	if (!entry)
		return true;
	snprintf(root, sizeof root, "/proc/%d/root/", entry);
	return look_under(search, root);
}

static bool ask_debuginfod(struct search *search)
{
	int fd;
	return search->done ||
	       (remote_fetch(search->set, REMOTE_DEBUG, &search->build_id, &fd, search->err) &&
		consider(search, fd));
}

static struct cursor cursor_over_section(const struct elf_file *file, const char *name)
{
	return elf_file_cursor(file, elf_section_bytes(file, elf_file_section(file, name)));
}

bool find_debug_file(const struct module_set *set, const struct image_request *request,
		     struct elf_files *files, struct error *err)
{
	const struct elf_file *binary = &files->of[ELF_BINARY];
	if (!elf_file_is_open(binary) || elf_file_has_dwarf(binary))
		return true;
	struct cursor link = cursor_over_section(binary, ".gnu_debuglink");
	struct search search = {
		.set = set,
		.request = request,
		.referrer = binary,
		.found = &files->of[ELF_DEBUG],
		.build_id = binary->build_id,
		.link = cursor_string(&link, "name"),
		.err = err,
	};
	cursor_bytes(&link, align_up(link.position, 4) - link.position, "padding");
	search.checksum = cursor_u32(&link, "checksum");
	search.has_checksum = cursor_ok(&link);
	return look_on_disk(&search) && ask_debuginfod(&search);
}

/* A relative link starts at the folder that really holds the referrer. */
static bool look_beside_referrer(struct search *search)
{
	char descriptor[32], folder[PATH_MAX];
	snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d",
		 stable_file_fd(search->referrer->stable));
	ssize_t length = readlink(descriptor, folder, sizeof folder - 1);
	if (length <= 0 || search->link[0] == '/')
		return true;
	folder[length] = '\0';
	folder[text_base_name(folder) - folder] = '\0';
	return look_at(search, "", "", folder, search->link, "");
}

bool find_alt_file(const struct module_set *set, const struct image_request *request,
		   struct elf_files *files, struct error *err)
{
	const struct elf_file *referrer = elf_files_with_dwarf(files);
	if (!referrer)
		return true;
	struct cursor link = cursor_over_section(referrer, ".gnu_debugaltlink");
	struct search search = {
		.set = set,
		.request = request,
		.referrer = referrer,
		.found = &files->of[ELF_ALT],
		.link = cursor_string(&link, "name"),
		.err = err,
	};
	struct bytes id =
		cursor_bytes(&link, MIN(cursor_left(&link), sizeof search.build_id.bytes), "id");
	if (!id.size)
		return true;
	search.build_id.size = (uint8_t)id.size;
	memcpy(search.build_id.bytes, id.data, id.size);
	return look_beside_referrer(&search) && look_on_disk(&search) && ask_debuginfod(&search);
}
