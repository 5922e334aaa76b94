/* elf_module: the modules that stand for mapped files and for the vdso. */
#include "base/scoped.h"
#include "base/text.h"
#include "symbols/backend.h"
#include "symbols/elf/image.h"
#include "symbols/embedded.h"

enum {
	BUILD_IDS_PER_PATH = 16,
	SIMPLEPERF_JIT_SYMBOLS = 0x4000, /* in a mapping's protection */
};

/* What was mapped under one path. */
struct path_use {
	uint64_t inode, generation;
	bool reused; /* by files that differ */
};

struct elf_module {
	struct module module;
	struct image_request request;
	const struct path_use *path_use;
	bool loaded, loaded_as_reused;
	struct image *image;
	bool has_bias; /* for a debug file without its binary */
	uint64_t bias;
	bool holds_addresses; /* it describes JIT code, so offsets are addresses */
	struct embedded_symbols embedded;
	struct source_frames frames;
};

struct elf_modules {
	struct intern identities;
	ARRAY(struct elf_module *) by_identity;
	struct intern paths;
	ARRAY(struct path_use *) by_path;
	struct arena arena;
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

/*
 * One request for each build id that the file may have. perf lists a path once for each file that
 * ran under it, but reads all their ids from the file that is there when the recording ends.
 */
struct requests {
	struct image_request items[BUILD_IDS_PER_PATH];
	size_t count;
};

static bool list_requests(const struct elf_module *self, struct requests *requests,
			  struct error *err)
{
	struct build_id ids[BUILD_IDS_PER_PATH];
	size_t count = self->request.build_id.size ? 0 : COUNT_OF(ids);
	if (count && !module_set_build_ids(self->module.set, self->request.path, ids, &count, err))
		return false;
	requests->items[0] = self->request;
	requests->count = MAX(count, 1);
	for (size_t i = 0; i < count; i++) {
		requests->items[i] = self->request;
		requests->items[i].build_id = ids[i];
		requests->items[i].path_is_reused =
			self->request.inode && (count > 1 || self->path_use->reused);
	}
	return true;
}

static bool load(struct elf_module *self, struct error *err)
{
	struct module *module = &self->module;
	struct requests requests;
	/* Unwinding loads early, and a later mapping may cast doubt on the header's build id. */
	if (self->loaded && self->loaded_as_reused == self->path_use->reused)
		return true;
	self->loaded_as_reused = self->path_use->reused;
	self->loaded = self->has_bias = false;
	self->image = NULL;
	if (!list_requests(self, &requests, err))
		return false;
	module->info.build_id = requests.items[0].build_id;
	for (size_t i = 0; i < requests.count && !self->image; i++)
		if (!image_find(module->set, &requests.items[i], &self->image, &module->problem,
				err))
			return false;
	if (!embedded_symbols_load(module->set, module->info.path, &self->embedded, err))
		return false;
	self->loaded = true;
	/* What the recorder saved is a fact, unlike a file that only has the right path. */
	if (self->embedded.table.symbols.count && notice_is(&module->problem, PROBLEM_UNVERIFIED)) {
		self->image = NULL;
		module->problem = (struct notice){ 0 };
	}
	if (!self->image)
		return true;
	module->info.build_id = *image_build_id(self->image);
	self->has_bias = image_address_of_mapping(self->image, self->request.length, &self->bias);
	self->bias -= self->request.file_offset;
	return true;
}

static bool address_of(const struct elf_module *self, uint64_t offset, uint64_t *address)
{
	*address = offset + self->bias;
	return self->has_bias || (self->image && image_address_of(self->image, offset, address));
}

static void explain_missing_name(struct elf_module *self)
{
	struct notice *problem = &self->module.problem;
	if (problem->text)
		return;
	if (image_is_stripped(self->image))
		*problem = (struct notice){
			"the file is stripped",
			"install its debug symbols, or try --debuginfod",
		};
	else if (image_is_debug_only(self->image) && !self->has_bias)
		*problem = (struct notice){
			"only its debug file was found",
			"give a folder that holds the recorded file with --symfs",
		};
}

static bool find_embedded_name(struct elf_module *self, uint64_t offset, struct error *err)
{
	struct source_frame frame = { 0 };
	if (!(self->holds_addresses
		      ? symbol_table_find(&self->embedded.table, offset, &frame.function, err)
		      : embedded_symbols_find(&self->embedded, offset, self->request.file_offset,
					      &frame.function, err)))
		return false;
	return !frame.function || ARRAY_PUSH(&self->frames, frame) || FAIL_MEMORY(err);
}

static bool symbolize(struct module *module, uint64_t offset, const struct source_frame **frames,
		      size_t *count, struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	uint64_t address;
	if (!load(self, err))
		return false;
	self->frames.count = 0;
	if (address_of(self, offset, &address) &&
	    !image_symbolize(self->image, address, &self->frames, err))
		return false;
	if (!self->frames.count && !find_embedded_name(self, offset, err))
		return false;
	*frames = self->frames.items;
	*count = self->frames.count;
	if (self->image && !*count)
		explain_missing_name(self);
	return true;
}

static bool unwind_rule(struct module *module, uint64_t offset, const struct unwind_rule **rule,
			struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	uint64_t address;
	if (!load(self, err))
		return false;
	return !address_of(self, offset, &address) ||
	       image_unwind_rule(self->image, address, rule, err);
}

static bool export(struct module *module, const struct file_sink *sink, struct error *err)
{
	struct requests requests;
	if (!list_requests((struct elf_module *)module, &requests, err))
		return false;
	for (size_t i = 0; i < requests.count; i++)
		if (!image_export(module->set, &requests.items[i], sink, err))
			return false;
	return true;
}

static void release(struct module *module)
{
	struct elf_module *self = (struct elf_module *)module;
	symbol_table_free(&self->embedded.table);
	free(self->frames.items);
}

static const struct module_ops elf_ops = {
	.symbolize = symbolize,
	.unwind_rule = unwind_rule,
	.export = export,
	.release = release,
};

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

/* Records that perf makes up for running processes have no generation. */
static void note_use(struct path_use *use, const struct rec_mmap *mmap)
{
	if (!mmap->inode)
		return;
	if ((use->inode && use->inode != mmap->inode) ||
	    (use->generation && mmap->generation && use->generation != mmap->generation))
		use->reused = true;
	use->inode = mmap->inode;
	if (mmap->generation)
		use->generation = mmap->generation;
}

static struct elf_module *add_module(struct module_set *set, const struct rec_mmap *mmap,
				     const char *path, struct path_use *use, struct error *err)
{
	const char *name = mmap->path[0] == '[' ? mmap->path : text_base_name(mmap->path);
	struct elf_module *self =
		(struct elf_module *)module_set_add(set, sizeof *self, &elf_ops, MODULE_ELF,
						    mmap->path, name[0] ? name : mmap->path, err);
	if (!self)
		return NULL;
	note_use(use, mmap);
	self->path_use = use;
	self->module.info.build_id = mmap->build_id;
	self->request = (struct image_request){
		.path = path,
		.build_id = mmap->build_id,
		.major = mmap->major,
		.minor = mmap->minor,
		.inode = mmap->inode,
		.generation = mmap->generation,
	};
	return self;
}

/* The vdso of a 32-bit process on a 64-bit kernel is another image, which perf lists apart. */
static const char *path_to_seek(const struct module_set *set, const struct rec_mmap *mmap)
{
	const char *arch = set->recording->arch;
	if (!strcmp(mmap->path, "[vdso]") && mmap->start <= UINT32_MAX && arch &&
	    strstr(arch, "64"))
		return "[vdso32]";
	return mmap->path;
}

struct identity {
	uint64_t inode, generation;
	uint32_t path, major, minor;
	uint8_t build_id[20];
};

static struct elf_module *module_for(struct module_set *set, const struct rec_mmap *mmap,
				     struct error *err)
{
	struct elf_modules *elf = set->elf;
	struct identity identity = {
		mmap->inode, mmap->generation, number_path(elf, path_to_seek(set, mmap)),
		mmap->major, mmap->minor,
	};
	memcpy(identity.build_id, mmap->build_id.bytes,
	       MIN(mmap->build_id.size, sizeof identity.build_id));
	uint32_t number = NO_INDEX;
	if (identity.path != NO_INDEX &&
	    ARRAY_RESERVE(&elf->by_identity, elf->by_identity.count + 1))
		number = intern_add(&elf->identities, &identity, sizeof identity);
	if (number == NO_INDEX) {
		error_set_no_memory(err);
		return NULL;
	}
	if (number == elf->by_identity.count)
		elf->by_identity.items[elf->by_identity.count++] = NULL;
	struct elf_module **self = &elf->by_identity.items[number];
	if (!*self)
		*self = add_module(set, mmap, intern_text(&elf->paths, identity.path),
				   elf->by_path.items[identity.path], err);
	return *self;
}

bool elf_map(struct module_set *set, const struct record *record, struct mapping *mapping,
	     struct error *err)
{
	if (!set->elf && !(set->elf = calloc(1, sizeof *set->elf)))
		return FAIL_MEMORY(err);
	struct elf_module *self = module_for(set, &record->mmap, err);
	if (!self)
		return false;
	if (!strcmp(record->mmap.path, "[vdso]"))
		mapping->offset = 0; /* some kernels give its address there */
	if (record->mmap.protection & SIMPLEPERF_JIT_SYMBOLS) {
		mapping->offset = mapping->start;
		self->holds_addresses = true;
	}
	if (!self->loaded) {
		/* The latest process is the likeliest to be running still. */
		self->request.pid = record->mmap.pid;
		self->request.file_offset = mapping->offset;
		self->request.length = record->mmap.length;
	}
	mapping->module = &self->module;
	return true;
}
