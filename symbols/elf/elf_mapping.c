#include "base/text.h"
#include "symbols/elf/elf_module.h"

#include <stdlib.h>

enum {
	SIMPLEPERF_JIT_SYMBOLS = 0x4000, /* in a mapping's protection */
	MOST_PARTS = 1024,
};

struct elf_modules {
	struct intern identities;
	ARRAY(struct elf_module *) by_identity;
	struct intern paths;
	ARRAY(struct path_use *) by_path;
	struct arena arena;
	uint64_t first_time; /* of a mapping that has one */
};

void elf_modules_free(struct elf_modules *elf)
{
	if (!elf)
		return;
	intern_free(&elf->identities);
	intern_free(&elf->paths);
	free(elf->by_identity.items);
	free(elf->by_path.items);
	arena_free(&elf->arena);
	free(elf);
}

static uint32_t number_path(struct elf_modules *elf, const char *path)
{
	uint32_t number = intern_find(&elf->paths, path, strlen(path));
	if (number != NO_INDEX)
		return number;
	struct path_use *use = arena_copy(&elf->arena, &(struct path_use){ 0 }, sizeof *use);
	if (!use || !ARRAY_RESERVE(&elf->by_path, elf->by_path.count + 1))
		return NO_INDEX;
	number = intern_add_text(&elf->paths, path);
	if (number != NO_INDEX)
		elf->by_path.items[elf->by_path.count++] = use;
	return number;
}

/* Records that perf synthesizes for running processes have no generation. */
static bool shows_reuse(const struct path_use *use, const struct rec_mmap *mmap)
{
	return !use->reused && mmap->inode &&
	       ((use->inode && use->inode != mmap->inode) ||
		(use->generation && mmap->generation && use->generation != mmap->generation));
}

static void note_use(struct path_use *use, const struct rec_mmap *mmap)
{
	if (!mmap->inode)
		return;
	if (shows_reuse(use, mmap))
		use->reused = true;
	use->inode = mmap->inode;
	if (mmap->generation)
		use->generation = mmap->generation;
}

static bool describes_jit_code(const struct rec_mmap *mmap)
{
	return mmap->protection & SIMPLEPERF_JIT_SYMBOLS;
}

static uint64_t mapped_offset(const struct rec_mmap *mmap)
{
	if (describes_jit_code(mmap))
		return mmap->start;
	/* Some kernels give the vdso's address as its offset. */
	return strcmp(mmap->path, "[vdso]") ? mmap->file_offset : 0;
}

/* Only a module's first mapping of code sets its request, so later ones can't race with loading. */
static bool tells_more(const struct elf_module *self, const struct rec_mmap *mmap)
{
	return (mmap->executable && !self->is_mapped_as_code) ||
	       (describes_jit_code(mmap) && !self->holds_addresses);
}

static void adopt_mapping(struct elf_module *self, const struct rec_mmap *mmap)
{
	self->is_mapped_as_code |= mmap->executable;
	self->holds_addresses |= describes_jit_code(mmap);
	self->request.file_offset = mapped_offset(mmap);
	self->request.length = mmap->length;
	self->revision++;
}

static const char vdso32[] = "[vdso32]";

/* The vdso of a 32-bit process on a 64-bit kernel is another image, which perf lists apart. */
static const char *path_to_seek(const struct module_set *set, const struct rec_mmap *mmap)
{
	const char *arch = set->recording->arch;
	if (!strcmp(mmap->path, "[vdso]") && mmap->start <= UINT32_MAX && arch &&
	    strstr(arch, "64"))
		return vdso32;
	return mmap->path;
}

static struct elf_module *add_module(struct module_set *set, const struct record *record,
				     struct path_use *use, struct error *err)
{
	const struct rec_mmap *mmap = &record->mmap;
	const char *name = mmap->path[0] == '[' ? mmap->path : text_base_name(mmap->path);
	struct elf_module *self =
		(struct elf_module *)module_set_add(set, sizeof *self, &elf_ops, MODULE_ELF,
						    mmap->path, name[0] ? name : mmap->path, err);
	if (!self)
		return NULL;
	/* Reuse only casts doubt on the header's build ids, and a recorder has no header yet. */
	if (!set->options->live)
		note_use(use, mmap);
	self->path_use = use;
	if (!set->elf->first_time)
		set->elf->first_time = record->raw.time;
	self->first_time = record->raw.time;
	self->first_time_in_set = set->elf->first_time;
	self->module.build_id = mmap->build_id;
	self->module.key = (struct module_key){
		self->module.info.path, mmap->build_id, mmap->major, mmap->minor, mmap->inode,
		mmap->generation
	};
	self->request = (struct image_request){
		.path = path_to_seek(set, mmap) == vdso32 ? vdso32 : self->module.info.path,
		.build_id = mmap->build_id,
		.major = mmap->major,
		.minor = mmap->minor,
		.inode = mmap->inode,
		.generation = mmap->generation,
	};
	adopt_mapping(self, mmap);
	return self;
}

struct identity {
	uint64_t inode, generation;
	uint32_t path, major, minor;
	uint8_t build_id[20];
};

static struct identity identity_of(const struct rec_mmap *mmap, uint32_t path)
{
	struct identity identity = { mmap->inode, mmap->generation, path, mmap->major,
				     mmap->minor };
	memcpy(identity.build_id, mmap->build_id.bytes,
	       MIN(mmap->build_id.size, sizeof identity.build_id));
	return identity;
}

/*
 * A file without a build id may be a zip of several libraries. Nothing is opened yet, so code that
 * lies apart from what was mapped before gets a module of its own.
 */
static struct elf_module **slot_of_part(const struct module_set *set, struct elf_module **first,
					const struct rec_mmap *mmap)
{
	if (mmap->build_id.size || mmap->path[0] != '/' || describes_jit_code(mmap) ||
	    embedded_symbols_present(set))
		return first;
	struct elf_module **slot = first;
	for (size_t i = 0; i < MOST_PARTS; i++, slot = &(*slot)->next_part)
		if (!*slot || mmap->file_offset - (*slot)->request.file_offset <
				      MAX((*slot)->request.length, 1))
			return slot;
	return first;
}

/* The start of the list of parts with this identity. NULL when memory runs out. */
static struct elf_module **first_part(struct elf_modules *elf, struct identity identity)
{
	uint32_t number = NO_INDEX;
	if (identity.path != NO_INDEX &&
	    ARRAY_RESERVE(&elf->by_identity, elf->by_identity.count + 1))
		number = intern_add(&elf->identities, &identity, sizeof identity);
	if (number == NO_INDEX)
		return NULL;
	if (number == elf->by_identity.count)
		elf->by_identity.items[elf->by_identity.count++] = NULL;
	return &elf->by_identity.items[number];
}

struct elf_module *elf_module_make(struct module_set *set, const struct record *record,
				   struct error *err)
{
	if (!set->elf && !(set->elf = calloc(1, sizeof *set->elf))) {
		error_set_no_memory(err);
		return NULL;
	}
	const struct rec_mmap *mmap = &record->mmap;
	struct elf_modules *elf = set->elf;
	struct identity identity = identity_of(mmap, number_path(elf, path_to_seek(set, mmap)));
	struct elf_module **first = first_part(elf, identity);
	if (!first) {
		error_set_no_memory(err);
		return NULL;
	}
	struct elf_module **self = slot_of_part(set, first, mmap);
	if (!*self)
		*self = add_module(set, record, elf->by_path.items[identity.path], err);
	return *self;
}

static bool index_module(struct elf_modules *elf, struct elf_module *self)
{
	struct rec_mmap mmap = module_key_mapping(&self->module.key);
	struct identity identity = identity_of(&mmap, number_path(elf, self->request.path));
	struct elf_module **first = first_part(elf, identity);
	if (!first)
		return false;
	*elf->by_path.items[identity.path] = *self->path_use;
	self->path_use = elf->by_path.items[identity.path];
	self->next_part = *first;
	*first = self;
	return true;
}

bool elf_modules_index_anew(struct module_set *set, struct error *err)
{
	if (!set->elf)
		return true;
	struct elf_modules *stale = set->elf, *fresh = calloc(1, sizeof *fresh);
	if (!fresh)
		return FAIL_MEMORY(err);
	bool ok = true;
	fresh->first_time = stale->first_time;
	for (size_t i = set->modules.count; ok && i-- > 0;) {
		struct elf_module *self = module_as_elf(set->modules.items[i]);
		ok = !self || index_module(fresh, self);
	}
	if (!ok)
		arena_absorb(&fresh->arena, &stale->arena); /* some modules still point there */
	elf_modules_free(stale);
	set->elf = fresh;
	return ok || FAIL_MEMORY(err);
}

bool module_set_has_file(const struct module_set *set, const char *path)
{
	return set->elf && intern_find(&set->elf->paths, path, strlen(path)) != NO_INDEX;
}

bool elf_map(struct module_set *set, const struct record *record, struct mapping *mapping,
	     struct error *err)
{
	struct elf_module *self = elf_module_make(set, record, err);
	if (!self)
		return false;
	if (tells_more(self, &record->mmap))
		adopt_mapping(self, &record->mmap);
	if (self->found_again.image)
		elf_module_revive(self);
	self->latest_pid = record->mmap.pid;
	self->mapping_count++;
	mapping->offset = mapped_offset(&record->mmap);
	mapping->module = &self->module;
	return true;
}

static uint32_t find_path(const struct module_set *set, const struct rec_mmap *mmap)
{
	const char *text = path_to_seek(set, mmap);
	return set->elf ? intern_find(&set->elf->paths, text, strlen(text)) : NO_INDEX;
}

static struct elf_module *find_module(const struct module_set *set, uint32_t path,
				      const struct rec_mmap *mmap)
{
	struct identity identity = identity_of(mmap, path);
	uint32_t number = intern_find(&set->elf->identities, &identity, sizeof identity);
	return number == NO_INDEX ? NULL
				  : *slot_of_part(set, &set->elf->by_identity.items[number], mmap);
}

struct elf_module *elf_module_of(const struct module_set *set, const struct rec_mmap *mmap)
{
	uint32_t path = find_path(set, mmap);
	return path == NO_INDEX ? NULL : find_module(set, path, mmap);
}

bool elf_map_revises(const struct module_set *set, const struct record *record)
{
	const struct rec_mmap *mmap = &record->mmap;
	uint32_t path = find_path(set, mmap);
	if (path == NO_INDEX)
		return false;
	const struct elf_module *self = find_module(set, path, mmap);
	return self ? tells_more(self, mmap) || self->found_again.image
		    : shows_reuse(set->elf->by_path.items[path], mmap);
}
