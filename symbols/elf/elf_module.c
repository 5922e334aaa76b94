/* elf_module: the modules that stand for mapped files and for the vdso. */
#include "base/scoped.h"
#include "base/text.h"
#include "base/threshold.h"
#include "symbols/backend.h"
#include "symbols/elf/image.h"
#include "symbols/embedded.h"
#include "symbols/find/finder.h"

#include <stdatomic.h>

enum {
	BUILD_IDS_PER_PATH = 16,
	MOST_ATTEMPTS = 3,
	REQUESTS_BEFORE_ROUNDING = THRESHOLD(1024, 2),
	SIMPLEPERF_JIT_SYMBOLS = 0x4000, /* in a mapping's protection */
};

/* What was mapped under one path. */
struct path_use {
	uint64_t inode, generation;
	bool reused; /* by files that differ */
};

struct elf_module {
	struct module module;

	/* Mapping sets these. Only a record that revises the module changes them later. */
	struct image_request request;
	const struct path_use *path_use;
	bool is_mapped_as_code;
	bool holds_addresses; /* it describes JIT code, so offsets are addresses */
	unsigned revision;

	_Atomic int32_t latest_pid; /* the last to map it, and so the likeliest to be running */
	atomic_uint mapping_count, rounding_requests;

	/* Loading sets these, under the module's lock. They are read without it afterwards. */
	atomic_uint loaded_version;    /* see version_of(); 0 until it is loaded */
	_Atomic(struct image *) image; /* renew_image() may replace it by an equal one */
	bool has_bias;		       /* for a debug file without its binary */
	uint64_t bias;
	struct embedded_symbols embedded; /* lookups write to it, so they take the lock */
	unsigned renewal_failed_at;	  /* the mapping count then; under the lock */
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
	requests->items[0].pid = self->latest_pid;
	requests->count = MAX(count, 1);
	for (size_t i = 0; i < count; i++) {
		requests->items[i] = requests->items[0];
		requests->items[i].build_id = ids[i];
		requests->items[i].path_is_reused =
			self->request.inode && (count > 1 || self->path_use->reused);
	}
	return true;
}

static bool search(const struct elf_module *self, const struct requests *requests,
		   struct image **image, struct notice *problem, struct error *err)
{
	*image = NULL;
	for (size_t i = 0; i < requests->count && !*image; i++)
		if (!image_find(self->module.set, &requests->items[i], image, problem, err))
			return false;
	return true;
}

static bool find_image(struct elf_module *self, struct error *err)
{
	struct module *module = &self->module;
	struct requests requests;
	self->has_bias = false;
	self->image = NULL;
	if (!list_requests(self, &requests, err))
		return false;
	module->build_id = requests.items[0].build_id;
	struct image *image;
	if (!search(self, &requests, &image, &module->problem, err))
		return false;
	self->image = image;
	if (!embedded_symbols_load(module->set, module->info.path, &self->embedded, err))
		return false;
	/* Symbols that the recorder saved are more certain than a file that only has the right
	 * path. */
	if (self->embedded.table.symbols.count && notice_is(&module->problem, PROBLEM_UNVERIFIED)) {
		self->image = NULL;
		module->problem = (struct notice){ 0 };
	}
	if (!self->image)
		return true;
	module->build_id = *image_build_id(self->image);
	self->has_bias = image_address_of_mapping(self->image, self->request.length, &self->bias);
	self->bias -= self->request.file_offset;
	return true;
}

/* Changes whenever a mapping revises the module, which then has to be loaded again. */
static unsigned version_of(const struct elf_module *self)
{
	return 1 + self->revision + self->path_use->reused;
}

static bool load(struct elf_module *self, struct error *err)
{
	unsigned version = version_of(self);
	if (self->loaded_version == version)
		return true;
	pthread_mutex_lock(&self->module.lock);
	bool ok = self->loaded_version == version || find_image(self, err);
	if (ok)
		self->loaded_version = version;
	pthread_mutex_unlock(&self->module.lock);
	return ok;
}

/* Without a build id, nothing shows that a file has the same contents as before. */
static bool seek_equal_image(struct elf_module *self, struct error *err)
{
	struct requests requests;
	struct image *old = self->image, *found;
	if (!list_requests(self, &requests, err) ||
	    !search(self, &requests, &found, &(struct notice){ 0 }, err))
		return false;
	if (found && build_id_matches(image_build_id(found), image_build_id(old)) &&
	    elf_files_have_same_sizes(image_files(found), image_files(old)))
		self->image = found;
	return true;
}

/* A problem explains only frames without names. Callers and inlined frames may be lost too. */
static void note_change(struct elf_module *self, struct image *changed)
{
	image_warn_of_change(changed, self->module.info.path);
	if (!self->module.problem.text)
		self->module.problem = (struct notice){
			"the file changed while it was being read",
			"give a folder that holds the recorded file with --symfs",
			PROBLEM_MISMATCHED,
		};
}

/*
 * For an image whose file has changed. The same contents may be elsewhere: the image may have come
 * from another module's copy. If not, the search is repeated when the file is next mapped.
 */
static bool renew_image(struct elf_module *self, struct image *changed, struct error *err)
{
	pthread_mutex_lock(&self->module.lock);
	unsigned mapping_count = self->mapping_count;
	bool ok = true;
	if (self->image == changed && self->renewal_failed_at != mapping_count) {
		ok = seek_equal_image(self, err);
		if (ok && self->image == changed) {
			self->renewal_failed_at = mapping_count;
			note_change(self, changed);
		}
	}
	pthread_mutex_unlock(&self->module.lock);
	return ok;
}

/* Calls `ask` on the module's image. If a file has changed, renews the image and asks again. */
static bool ask_image(struct elf_module *self,
		      bool (*ask)(struct image *image, void *question, struct error *err),
		      void *question, struct error *err)
{
	for (int i = 0; i < MOST_ATTEMPTS; i++) {
		struct image *image = self->image;
		if (!ask(image, question, err))
			return false;
		if (!image_has_changed(image))
			return true;
		if (!renew_image(self, image, err))
			return false;
		if (self->image == image)
			return true;
	}
	pthread_mutex_lock(&self->module.lock);
	note_change(self, self->image);
	pthread_mutex_unlock(&self->module.lock);
	return true;
}

static bool address_of(const struct elf_module *self, uint64_t offset, uint64_t *address)
{
	*address = offset + self->bias;
	return self->has_bias || (self->image && image_address_of(self->image, offset, address));
}

static bool round_down(struct module *module, uint64_t *offset, struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	/* One thread sorts the symbols, once that pays. The others go on without rounding. */
	if (self->rounding_requests < REQUESTS_BEFORE_ROUNDING &&
	    ++self->rounding_requests == REQUESTS_BEFORE_ROUNDING &&
	    !(load(self, err) && (!self->image || image_prepare_to_round(self->image, err))))
		return false;
	uint64_t address, check;
	if (self->loaded_version != version_of(self) || !self->image ||
	    self->embedded.table.symbols.count || !address_of(self, *offset, &address))
		return true;
	uint64_t start = image_round_down(self->image, address);
	uint64_t rounded = *offset - (address - start);
	if (address_of(self, rounded, &check) && check == start)
		*offset = rounded;
	return true;
}

static void explain_missing_name(struct elf_module *self)
{
	struct notice *problem = &self->module.problem;
	if (problem->text)
		return;
	if (image_is_stripped(self->image))
		*problem = stripped_file_problem;
	else if (image_is_debug_only(self->image) && !self->has_bias)
		*problem = (struct notice){
			"only its debug file was found",
			"give a folder that holds the recorded file with --symfs",
		};
}

static bool find_embedded_name(struct elf_module *self, uint64_t offset,
			       struct source_frames *frames, struct error *err)
{
	struct source_frame frame = { 0 };
	if (!(self->holds_addresses
		      ? symbol_table_find(&self->embedded.table, offset, &frame.function, err)
		      : embedded_symbols_find(&self->embedded, offset, self->request.file_offset,
					      &frame.function, err)))
		return false;
	if (frame.function)
		return ARRAY_PUSH(frames, frame) || FAIL_MEMORY(err);
	if (self->image)
		explain_missing_name(self);
	return true;
}

/* Holds only the offsets that have ELF addresses. */
struct frames_question {
	const uint64_t *addresses;
	uint32_t *ends;
	size_t count;
	unsigned jobs;
	struct source_frames frames;
};

static bool ask_for_frames(struct image *image, void *context, struct error *err)
{
	struct frames_question *question = context;
	question->frames.count = 0;
	return image_symbolize_all(image, question->addresses, question->count, question->jobs,
				   &question->frames, question->ends, err);
}

/* Takes each offset's frames from the answered question, or else from the embedded symbols. */
static bool gather_frames(struct elf_module *self, const uint64_t *offsets, size_t count,
			  const struct frames_question *question, struct source_frames *frames,
			  uint32_t *ends, struct error *err)
{
	size_t answer = 0, next = 0;
	for (size_t i = 0; i < count; i++) {
		size_t end = address_of(self, offsets[i], &(uint64_t){ 0 })
				     ? question->ends[answer++]
				     : next;
		if (next == end && !find_embedded_name(self, offsets[i], frames, err))
			return false;
		for (; next < end; next++)
			if (!ARRAY_PUSH(frames, question->frames.items[next]))
				return FAIL_MEMORY(err);
		ends[i] = (uint32_t)frames->count;
	}
	return true;
}

static bool symbolize_all(struct module *module, const uint64_t *offsets, size_t count,
			  unsigned jobs, struct source_frames *frames, uint32_t *ends,
			  struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	if (!load(self, err))
		return false;
	uint64_t *addresses = calloc(count, sizeof *addresses);
	uint32_t *answer_ends = calloc(count, sizeof *answer_ends);
	struct frames_question question = { .addresses = addresses,
					    .ends = answer_ends,
					    .jobs = jobs };
	bool ok = (addresses && answer_ends) || FAIL_MEMORY(err);
	for (size_t i = 0; ok && i < count; i++)
		question.count += address_of(self, offsets[i], &addresses[question.count]);
	ok = ok && (!question.count || ask_image(self, ask_for_frames, &question, err));

	pthread_mutex_lock(&module->lock);
	ok = ok && gather_frames(self, offsets, count, &question, frames, ends, err);
	pthread_mutex_unlock(&module->lock);
	free(addresses);
	free(answer_ends);
	free(question.frames.items);
	return ok;
}

static bool symbolize(struct module *module, uint64_t offset, struct source_frames *frames,
		      struct error *err)
{
	return symbolize_all(module, &offset, 1, 1, frames, &(uint32_t){ 0 }, err);
}

struct rule_question {
	uint64_t address;
	const struct unwind_rule **rule;
};

static bool ask_for_rule(struct image *image, void *context, struct error *err)
{
	struct rule_question *question = context;
	return image_unwind_rule(image, question->address, question->rule, err);
}

static bool unwind_rule(struct module *module, uint64_t offset, const struct unwind_rule **rule,
			struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	struct rule_question question = { .rule = rule };
	return load(self, err) && (!address_of(self, offset, &question.address) ||
				   ask_image(self, ask_for_rule, &question, err));
}

struct start_question {
	uint64_t address;
	uint64_t *start;
};

static bool ask_for_start(struct image *image, void *context, struct error *err)
{
	struct start_question *question = context;
	return image_function_address(image, question->address, question->start, err);
}

static bool function_address(struct module *module, uint64_t offset, uint64_t *start,
			     struct error *err)
{
	struct elf_module *self = (struct elf_module *)module;
	struct start_question question = { .start = start };
	return load(self, err) && (!address_of(self, offset, &question.address) ||
				   ask_image(self, ask_for_start, &question, err));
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
}

static const struct module_ops elf_ops = {
	.round_down = round_down,
	.symbolize = symbolize,
	.symbolize_all = symbolize_all,
	.unwind_rule = unwind_rule,
	.function_address = function_address,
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
	self->module.build_id = mmap->build_id;
	self->module.key = (struct module_key){
		self->module.info.path, mmap->build_id, mmap->major, mmap->minor, mmap->inode,
		mmap->generation
	};
	self->request = (struct image_request){
		.path = path,
		.build_id = mmap->build_id,
		.major = mmap->major,
		.minor = mmap->minor,
		.inode = mmap->inode,
		.generation = mmap->generation,
	};
	adopt_mapping(self, mmap);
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

static struct identity identity_of(const struct rec_mmap *mmap, uint32_t path)
{
	struct identity identity = { mmap->inode, mmap->generation, path, mmap->major,
				     mmap->minor };
	memcpy(identity.build_id, mmap->build_id.bytes,
	       MIN(mmap->build_id.size, sizeof identity.build_id));
	return identity;
}

static struct elf_module *module_for(struct module_set *set, const struct rec_mmap *mmap,
				     struct error *err)
{
	struct elf_modules *elf = set->elf;
	struct identity identity = identity_of(mmap, number_path(elf, path_to_seek(set, mmap)));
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
	if (tells_more(self, &record->mmap))
		adopt_mapping(self, &record->mmap);
	self->latest_pid = record->mmap.pid;
	self->mapping_count++;
	mapping->offset = mapped_offset(&record->mmap);
	mapping->module = &self->module;
	return true;
}

bool elf_map_revises(const struct module_set *set, const struct record *record)
{
	const struct elf_modules *elf = set->elf;
	const struct rec_mmap *mmap = &record->mmap;
	const char *text = path_to_seek(set, mmap);
	uint32_t path = elf ? intern_find(&elf->paths, text, strlen(text)) : NO_INDEX;
	if (path == NO_INDEX)
		return false;
	struct identity identity = identity_of(mmap, path);
	uint32_t number = intern_find(&elf->identities, &identity, sizeof identity);
	const struct elf_module *self = number == NO_INDEX ? NULL : elf->by_identity.items[number];
	return self ? tells_more(self, mmap) : shows_reuse(elf->by_path.items[path], mmap);
}
