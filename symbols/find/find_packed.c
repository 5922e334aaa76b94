/*
 * A pack has one small entry for each module, "modules/KEY". Its first line is the verdict, and the
 * next name the entry for each elf_role, or are empty. Older packs have fewer roles. For a library
 * from a zip, the key depends on the mapping's offset, and its start there follows its entry's
 * name.
 */
#include "base/scoped.h"
#include "base/text.h"
#include "symbols/find/finder.h"
#include "symbols/find/provider.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <xxhash.h>

enum {
	NAME_SIZE = 128,
	MANIFEST_LIMIT = 4096,
};

static void name_manifest(const struct image_request *request, bool is_in_zip, char name[NAME_SIZE])
{
	char id[BUILD_ID_TEXT_SIZE], identity[NAME_SIZE];
	build_id_to_text(&request->build_id, id);
	snprintf(identity, sizeof identity, "%s %u %u %" PRIu64 " %" PRIu64, id, request->major,
		 request->minor, request->inode, request->generation);
	uint64_t key =
		XXH64(request->path, strlen(request->path),
		      XXH64(identity, strlen(identity), is_in_zip ? request->file_offset : 0));
	snprintf(name, NAME_SIZE, "modules/%016" PRIx64, key);
}

static const char *next_field(char **rest, const char *separator)
{
	const char *field = strsep(rest, separator);
	return field ? field : "";
}

static bool open_entry(const struct module_set *set, char *line, struct elf_file *file,
		       struct error *err)
{
	const char *name = next_field(&line, " ");
	int fd;
	if (!text_starts_with(name, "elf/"))
		return true;
	if (!provider_open_packed(set, name, &fd, err) || !elf_file_open(file, fd, err))
		return false;
	file->zip.start = line ? strtoull(line, NULL, 10) : 0;
	return true;
}

static bool read_manifest(const struct module_set *set, const struct image_request *request,
			  struct buffer *manifest, struct error *err)
{
	char name[NAME_SIZE];
	SCOPED(fd) int fd = -1;
	for (int is_in_zip = 1; fd < 0 && is_in_zip >= 0; is_in_zip--) {
		name_manifest(request, is_in_zip, name);
		if (!provider_open_packed(set, name, &fd, err))
			return false;
	}
	if (fd >= 0 && !file_read_rest(fd, MANIFEST_LIMIT, manifest) && errno != EFBIG)
		return FAIL_OS(err, errno, "can't read %s from the pack", name);
	buffer_append_zeros(manifest, 1);
	return !manifest->failed || FAIL_MEMORY(err);
}

bool find_packed_files(const struct module_set *set, const struct image_request *request,
		       struct elf_files *files, struct error *err)
{
	SCOPED(buffer) struct buffer manifest = { 0 };
	if (!read_manifest(set, request, &manifest, err))
		return false;
	char *rest = (char *)manifest.data;
	files->packed = true;
	files->verdict = verdict_from_word(next_field(&rest, "\n"));
	if (files->verdict < VERDICT_UNVERIFIED)
		return true;
	for (size_t role = 0; role < ELF_ROLES; role++)
		if (!open_entry(set, strsep(&rest, "\n"), &files->of[role], err))
			return false;

	const struct elf_file *binary = &files->of[ELF_BINARY];
	if (!elf_file_is_open(binary))
		files->verdict = VERDICT_NOT_PACKED;
	else if (request->build_id.size && !build_id_matches(&request->build_id, &binary->build_id))
		files->verdict = VERDICT_OTHER_BUILD_ID;
	if (files->verdict < VERDICT_UNVERIFIED)
		drop_elf_files(files);
	return true;
}

bool module_set_export_once(struct module_set *set, const struct file_sink *sink, const char *name,
			    int fd, struct bytes contents, struct error *err)
{
	pthread_mutex_lock(&set->lock);
	size_t earlier = set->exported.entries.count;
	uint32_t number = intern_add_text(&set->exported, name);
	pthread_mutex_unlock(&set->lock);
	if (number == NO_INDEX)
		return FAIL_MEMORY(err);
	return number < earlier || sink->add(sink->context, name, fd, contents, err);
}

#define DOUBT_NAME "%s.unverified"

bool module_set_export_doubt(struct module_set *set, const struct file_sink *sink, const char *name,
			     struct error *err)
{
	char marker[PATH_MAX];
	snprintf(marker, sizeof marker, DOUBT_NAME, name);
	return module_set_export_once(set, sink, marker, -1, (struct bytes){ 0 }, err);
}

bool module_set_has_doubt(const struct module_set *set, const char *name, bool *verdict,
			  struct error *err)
{
	char marker[PATH_MAX];
	snprintf(marker, sizeof marker, DOUBT_NAME, name);
	SCOPED(fd) int fd = -1;
	bool ok = !set->pack || provider_open_packed(set, marker, &fd, err);
	*verdict = fd >= 0;
	return ok;
}

static void add_to_hash(void *state, struct bytes piece)
{
	XXH3_128bits_update(state, piece.data, piece.size);
}

static bool fail_for_change(const struct elf_file *file, const char *path, struct error *err)
{
	return elf_file_check(file, err) &&
	       FAIL(err, STATUS_SYSTEM, "%s or its debug file changed while it was packed", path);
}

/* Names it by its contents, so that modules share it and no recorded path is in the name. */
static bool pack_file(struct module_set *set, const char *path, const struct elf_file *file,
		      const struct file_sink *sink, char name[NAME_SIZE], struct error *err)
{
	XXH3_state_t *state = XXH3_createState();
	if (!state)
		return FAIL_MEMORY(err);
	XXH3_128bits_reset(state);
	bool is_read = elf_file_scan(file, add_to_hash, state);
	XXH128_hash_t hash = XXH3_128bits_digest(state);
	XXH3_freeState(state);
	snprintf(name, NAME_SIZE, "elf/%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
	if (is_read && !module_set_export_once(set, sink, name, stable_file_fd(file->stable),
					       (struct bytes){ 0 }, err))
		return false;
	return (is_read && elf_file_is_unchanged(file)) || fail_for_change(file, path, err);
}

bool pack_files(struct module_set *set, const struct image_request *request,
		const struct elf_files *files, const struct file_sink *sink, struct error *err)
{
	SCOPED(buffer) struct buffer manifest = { 0 };
	char name[NAME_SIZE];
	buffer_printf(&manifest, "%s\n", verdict_word(files->verdict));
	for (size_t role = 0; role < ELF_ROLES; role++) {
		const struct elf_file *file = &files->of[role];
		name[0] = '\0';
		if (elf_file_is_open(file) && !pack_file(set, request->path, file, sink, name, err))
			return false;
		if (file->zip.start)
			buffer_printf(&manifest, "%s %" PRIu64 "\n", name, file->zip.start);
		else
			buffer_printf(&manifest, "%s\n", name);
	}
	buffer_printf(&manifest, "%.1024s\n", request->path); /* for people who look inside */
	if (manifest.failed)
		return FAIL_MEMORY(err);
	name_manifest(request, files->of[ELF_BINARY].zip.start, name);
	return module_set_export_once(set, sink, name, -1,
				      (struct bytes){ manifest.data, manifest.size }, err);
}
