#include "reader/members.h"

#include "base/file.h"
#include "base/scoped.h"
#include "base/text.h"
#include "reader/archive.h"
#include "reader/damage.h"
#include "reader/layers.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

enum {
	MOST_LISTED = 20,
};

/* One archive, while it is walked. */
struct walk {
	struct members *members;
	struct window entry;
	struct buffer name; /* of the current entry, after those of the archives around it */
	size_t root_length;
	bool is_pack;
};

static bool collect(struct members *members, enum content content, struct window *from,
		    const char *root, struct error *err);

void members_free(struct members *members)
{
	intern_free(&members->names);
	free(members->all.items);
}

bool members_is_part(const char *name, uint32_t *number)
{
	uint64_t value;
	if (!text_starts_with(name, "data."))
		return false;
	const char *digits = name + strlen("data.");
	if ((digits[0] == '0' && digits[1]) || !text_to_u64(digits, 10, &value) ||
	    value >= UINT32_MAX)
		return false;
	*number = (uint32_t)value;
	return true;
}

static const char *without_dots(const char *name)
{
	while (text_starts_with(name, "./"))
		name += 2;
	return name;
}

/* A directory recording goes by the name of its folder too. */
static bool is_wanted(const struct members *members, const char *name)
{
	const char *wanted = without_dots(members->wanted);
	if (!text_starts_with(name, wanted))
		return false;
	const char *rest = name + strlen(wanted);
	return !rest[0] || !strcmp(rest, text_ends_with(wanted, "/") ? "data" : "/data");
}

/* A later entry replaces an earlier one of the same name, as it does when a tar is unpacked. */
static bool enlist(struct walk *walk, struct member member, struct error *err)
{
	struct members *members = walk->members;
	if (members->names.arena.total > LIMIT_ENTRY_NAME_BYTES)
		return FAIL(err, STATUS_UNSUPPORTED,
			    "the names in the archive are past the limit of %u MiB",
			    LIMIT_ENTRY_NAME_BYTES >> 20);
	if (!ARRAY_RESERVE(&members->all, members->all.count + 1))
		return FAIL_MEMORY(err);
	uint32_t index = intern_add_text(&members->names, buffer_text(&walk->name));
	if (index == NO_INDEX)
		return FAIL_MEMORY(err);
	if (index == members->all.count)
		members->all.count++;
	else
		members->recording_count -= members->all.items[index].is_recording;
	member.is_in_pack = walk->is_pack;
	member.root_length = (uint32_t)walk->root_length;
	members->all.items[index] = member;
	members->recording_count += member.is_recording;
	return true;
}

static bool keep(struct walk *walk, struct window *from, bool is_recording, struct error *err)
{
	struct member member = { .is_recording = is_recording };
	if (!spool_add(walk->members->spool, from, &member.extent, err))
		return false;
	member.is_truncated = from->failure.status != STATUS_OK;
	return enlist(walk, member, err) && window_ended_well(from, err);
}

static bool keep_recording(struct walk *walk, struct window *from, struct error *err)
{
	struct members *members = walk->members;
	if (!members->wanted || is_wanted(members, buffer_text(&walk->name)))
		return keep(walk, from, true, err);
	return enlist(walk, (struct member){ .is_recording = true }, err);
}

static bool start_pack(struct walk *walk, struct error *err)
{
	static const char version[] = "1\n";
	window_fill(&walk->entry, sizeof version);
	if (!window_ended_well(&walk->entry, err))
		return false;
	struct bytes stated = window_bytes(&walk->entry);
	walk->is_pack =
		stated.size == strlen(version) && !memcmp(stated.data, version, stated.size);
	return walk->is_pack ||
	       FAIL(err, STATUS_UNSUPPORTED, "the pack is of a version that this pconv can't read");
}

/* A damaged entry is skipped, unless a recording was found in it. */
static bool look_inside(struct walk *walk, struct error *err) /* NOLINT(misc-no-recursion) */
{
	struct members *members = walk->members;
	size_t before = members->all.count;
	SCOPED(layers) struct layers layers = { 0 };
	bool ok = layers_peel(&layers, &walk->entry, members->budget, err);
	/* A tiny entry that happens to start like a recording is not a truncated one. */
	if (ok && layers.content == CONTENT_RECORDING && window_left(layers.top) >= SIGNATURE_SIZE)
		return keep_recording(walk, layers.top, err);
	if (ok && content_is_archive(layers.content))
		ok = collect(members, layers.content, layers.top, buffer_text(&walk->name), err);
	if (ok || !error_is_damage(err) || members->all.count != before)
		return ok;
	if (!members->skipped_entry.status)
		error_set(&members->skipped_entry, err->status, NO_OFFSET, "in its entry %s, %s",
			  buffer_text(&walk->name), err->message);
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as LIMIT_NESTING */
static bool visit(struct walk *walk, const char *name, bool is_first, struct error *err)
{
	walk->name.size = walk->root_length;
	buffer_append_text(&walk->name, name);
	buffer_text(&walk->name);
	if (walk->name.failed)
		return FAIL_MEMORY(err);

	uint32_t number;
	if (is_first && !strcmp(name, "pconv-pack"))
		return start_pack(walk, err);
	if (walk->is_pack)
		return keep(walk, &walk->entry,
			    !strcmp(name, "perf.data") || !strcmp(name, "perf.data/data"), err);
	if (members_is_part(text_base_name(name), &number) && !identify(&walk->entry))
		return keep(walk, &walk->entry, false, err);
	return look_inside(walk, err);
}

static bool is_past_recording(const struct walk *walk, const char *name)
{
	return walk->members->skips_packed_files && walk->is_pack && !walk->root_length &&
	       walk->members->recording_count && !text_starts_with(name, "perf.data");
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as LIMIT_NESTING */
static bool visit_all(struct walk *walk, struct producer *archive, struct error *err)
{
	for (bool is_first = true;; is_first = false) {
		const char *name;
		if (!archive_producer_next(archive, &name, err))
			return false;
		if (!name || is_past_recording(walk, without_dots(name)))
			return true;
		window_reset(&walk->entry, archive, 0);
		if (!visit(walk, without_dots(name), is_first, err))
			return false;
		/* Read the rest here: what libarchive skips would escape the budget. */
		window_skip(&walk->entry, UNKNOWN_SIZE);
		if (!window_ended_well(&walk->entry, err))
			return false;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as LIMIT_NESTING */
static bool collect(struct members *members, enum content content, struct window *from,
		    const char *root, struct error *err)
{
	if (!budget_descend(members->budget, err))
		return false;
	struct walk walk = { .members = members };
	if (root)
		buffer_printf(&walk.name, "%s/", root);
	walk.root_length = walk.name.size;

	struct producer *archive = archive_producer_open(content, from, members->budget, err);
	bool ok = archive && visit_all(&walk, archive, err);
	if (archive)
		archive->free(archive);
	drop_window(&walk.entry);
	buffer_free(&walk.name);
	members->budget->depth--;
	return ok;
}

bool members_collect(struct members *members, enum content content, struct window *from,
		     struct error *err)
{
	return collect(members, content, from, NULL, err);
}

static void fail_with_list(const struct members *members, struct error *err)
{
	SCOPED(buffer) struct buffer list = { 0 };
	size_t listed = 0;
	for (uint32_t i = 0; i < members->all.count && listed < MOST_LISTED; i++) {
		if (members->all.items[i].is_recording) {
			buffer_printf(&list, "\n%s", intern_text(&members->names, i));
			listed++;
		}
	}
	if (listed < members->recording_count)
		buffer_printf(&list, "\nand %zu more", members->recording_count - listed);
	if (members->wanted)
		error_set(err, STATUS_USAGE, NO_OFFSET,
			  "the archive has no recording named %s, but has:%s", members->wanted,
			  buffer_text(&list));
	else
		error_set(err, STATUS_USAGE, NO_OFFSET, "the archive holds %zu recordings:%s",
			  members->recording_count, buffer_text(&list));
	error_hint(err, "choose one with --member NAME");
	if (list.failed)
		error_set_no_memory(err);
}

uint32_t members_choose(const struct members *members, struct error *err)
{
	for (uint32_t i = 0; i < members->all.count; i++)
		if (members->all.items[i].is_recording &&
		    (members->wanted ? is_wanted(members, intern_text(&members->names, i))
				     : members->recording_count == 1))
			return i;

	if (members->recording_count) {
		fail_with_list(members, err);
	} else if (members->skipped_entry.status) {
		*err = members->skipped_entry;
	} else {
		error_set(err, STATUS_MALFORMED, NO_OFFSET, "the archive holds no recording");
		error_hint(err,
			   "one from `perf archive` has only binaries: unpack that into ~/.debug");
	}
	return NO_INDEX;
}

static bool copy_out(struct extent extent, int fd)
{
	uint8_t block[32 << 10];
	for (uint64_t done = 0; done < extent.size;) {
		ssize_t got = file_read_at(extent.fd, block, MIN(sizeof block, extent.size - done),
					   extent.offset + done);
		if (!got)
			errno = EIO;
		if (got <= 0 || !file_write_at(fd, block, (size_t)got, done))
			return false;
		done += (size_t)got;
	}
	return true;
}

int members_open_packed(const struct members *members, uint32_t recording, const char *name)
{
	char key[3 * PATH_MAX];
	int length =
		snprintf(key, sizeof key, "%.*s%s", (int)members->all.items[recording].root_length,
			 intern_text(&members->names, recording), name);
	uint32_t index = (size_t)length < sizeof key
				 ? intern_find(&members->names, key, (size_t)length)
				 : NO_INDEX;
	if (index == NO_INDEX || members->all.items[index].is_truncated) {
		errno = ENOENT;
		return -1;
	}
	struct error err;
	int fd = file_open_temporary(&err);
	if (fd >= 0 && copy_out(members->all.items[index].extent, fd))
		return fd;
	int cause = fd < 0 ? err.os_error : errno;
	drop_fd(&fd);
	errno = cause;
	return -1;
}
