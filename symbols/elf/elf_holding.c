/* While processes run: gets hold of their files in time, and lets go when they are done. */
#include "symbols/elf/elf_module.h"
#include "symbols/find/finder.h"
#include "symbols/find/process_files.h"
#include "symbols/find/provider.h"

#include <time.h>

enum {
	CHECK_INTERVAL_NS = SECOND / 2,
	SEARCH_INTERVAL_NS =
		SECOND / 10, /* for one process that maps a missing file over and over */

	/* A process's last samples may come after its end, so one check is not enough. */
	FEWEST_IDLE_CHECKS = 2,
	MOST_IDLE_CHECKS = 120,
	MOST_IDLE_MODULES = 64,
};

static bool is_stale(const struct image *image)
{
	const struct elf_file *binary = &image_files(image)->of[ELF_BINARY];
	return !elf_file_is_unchanged(binary) || image_has_changed(image);
}

static bool may_search(struct elf_module *self, const struct record *record)
{
	if (self->sought_for_pid == record->mmap.pid &&
	    record->raw.time - self->sought_at < SEARCH_INTERVAL_NS)
		return false;
	self->sought_for_pid = record->mmap.pid;
	self->sought_at = record->raw.time;
	return true;
}

bool elf_foresee(struct module_set *set, const struct record *record, struct error *err)
{
	/* Records without a time are of processes that ran already: many, and likely to last. */
	const struct rec_mmap *mmap = &record->mmap;
	if (!record->raw.time || !mmap->executable || mmap->path[0] != '/' || set->pack)
		return true;
	bool is_live = set->options->live;
	struct elf_module *self =
		is_live ? elf_module_make(set, record, err) : elf_module_of(set, mmap);
	if (!self)
		return !is_live;
	self->latest_pid = mmap->pid;
	self->idle_checks = 0;
	if (is_live)
		module_hold(&self->module);
	if (self->loaded_version != elf_module_version(self))
		return !is_live || elf_module_load(self, err);
	struct image *image = self->image;
	if (self->found_again.image || (image && !(is_live && is_stale(image))) ||
	    !provider_is_same_host(set) || !may_search(self, record))
		return true;
	return elf_module_seek_again(self, err);
}

bool module_set_release_is_due(struct module_set *set)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	uint64_t now = (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
	if (now < set->next_release_ns)
		return false;
	set->next_release_ns = now + CHECK_INTERVAL_NS;
	return true;
}

static enum file_hold hold_on(const struct image *image, enum elf_role role)
{
	const struct elf_file *file = &image_files(image)->of[role];
	return elf_file_is_open(file) ? stable_file_hold(file->stable) : HOLDS_NOTHING;
}

static bool is_costly(const struct image *image)
{
	for (enum elf_role role = 0; role < ELF_ROLES; role++)
		if (hold_on(image, role) != HOLDS_NOTHING)
			return true;
	return image_has_changed(image);
}

void module_note_use(const struct mapping *mapping, int32_t pid)
{
	struct elf_module *self = module_as_elf(mapping->module);
	if (!self || self->is_in_use)
		return;
	/* Unmapping leaves no record. And an image may be shared with a twin that was deleted. */
	if (self->image && hold_on(self->image, ELF_BINARY) == HOLDS_A_DELETED_FILE &&
	    !process_may_map_deleted(pid, mapping->start, mapping->end))
		return;
	self->is_in_use = true;
	self->latest_pid = pid;
}

static size_t count_idle(struct module_set *set)
{
	size_t count = 0;
	for (size_t i = 0; i < set->modules.count; i++) {
		struct elf_module *self = module_as_elf(set->modules.items[i]);
		if (!self)
			continue;
		self->idle_checks = self->is_in_use || !self->image ? 0 : self->idle_checks + 1;
		self->is_in_use = false;
		count += self->idle_checks >= FEWEST_IDLE_CHECKS;
	}
	return count;
}

bool module_set_release_idle(struct module_set *set)
{
	/* A build runs its compiler again and again, so a few idle modules are worth keeping. */
	unsigned patience =
		count_idle(set) > MOST_IDLE_MODULES ? FEWEST_IDLE_CHECKS : MOST_IDLE_CHECKS;
	bool has_released = false;
	for (size_t i = 0; i < set->modules.count; i++) {
		struct elf_module *self = module_as_elf(set->modules.items[i]);
		if (!self)
			continue;
		has_released |= elf_module_drop_earlier_images(self);
		if (self->idle_checks >= patience ||
		    (self->idle_checks >= FEWEST_IDLE_CHECKS && is_costly(self->image))) {
			elf_module_unload(self);
			has_released = true;
		}
	}
	return has_released;
}

bool elf_module_may_go(const struct module *module)
{
	return !((const struct elf_module *)module)->taken.count;
}
