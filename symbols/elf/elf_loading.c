#include "symbols/elf/elf_module.h"
#include "symbols/elf/image_cache.h"
#include "symbols/find/file_stamp.h"
#include "symbols/find/finder.h"
#include "symbols/find/mapping_time.h"

#include <stdlib.h>

enum {
	BUILD_IDS_PER_PATH = 16,
	MOST_ATTEMPTS = 3,
};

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
	requests->items[0].first_mapped =
		mapping_time_of(self->module.set, self->first_time, self->first_time_in_set);
	requests->count = MAX(count, 1);
	for (size_t i = 0; i < count; i++) {
		requests->items[i] = requests->items[0];
		requests->items[i].build_id = ids[i];
		requests->items[i].has_id_from_header = true;
		requests->items[i].path_is_reused =
			self->request.inode && (count > 1 || self->path_use->reused);
	}
	return true;
}

/* Answers may point into any image that the module has had, so it keeps them all. */
static bool keep_image(struct elf_module *self, struct image *image, struct error *err)
{
	bool is_kept = false;
	for (size_t i = 0; i < self->taken.count; i++)
		is_kept |= self->taken.items[i] == image;
	if (!is_kept && ARRAY_PUSH(&self->taken, image))
		return true;
	image_cache_give_back(self->module.set->images, image);
	return is_kept || FAIL_MEMORY(err);
}

static bool search(struct elf_module *self, const struct requests *requests, struct finding *found,
		   struct error *err)
{
	*found = (struct finding){ 0 };
	for (size_t i = 0; i < requests->count && !found->image; i++)
		if (!image_find(self->module.set, &requests->items[i], &found->image,
				&found->problem, err))
			return false;
	return !found->image || keep_image(self, found->image, err);
}

static void use_finding(struct elf_module *self, struct finding found)
{
	/* Symbols that the recorder saved are more certain than a file that only has the right
	 * path. */
	if (self->embedded.table.symbols.count && notice_is(&found.problem, PROBLEM_UNVERIFIED))
		found = (struct finding){ 0 };
	self->image = found.image;
	self->module.problem = found.problem;
	self->has_bias = false;
	if (!found.image)
		return;
	self->module.build_id = *image_build_id(found.image);
	self->has_bias = image_address_of_mapping(found.image, self->request.length, &self->bias);
	self->bias -= self->request.file_offset;
}

static bool find_image(struct elf_module *self, struct error *err)
{
	struct module *module = &self->module;
	struct requests requests;
	struct finding found;
	if (!list_requests(self, &requests, err) || !search(self, &requests, &found, err) ||
	    !embedded_symbols_load(module->set, module->info.path, &self->embedded, err))
		return false;
	module->build_id = requests.items[0].build_id;
	use_finding(self, found);
	return true;
}

bool elf_module_load(struct elf_module *self, struct error *err)
{
	unsigned version = elf_module_version(self);
	if (self->loaded_version == version)
		return true;
	pthread_mutex_lock(&self->module.lock);
	bool ok = self->loaded_version == version || find_image(self, err);
	if (ok)
		self->loaded_version = version;
	pthread_mutex_unlock(&self->module.lock);
	return ok;
}

/* Only a build id or a stamp shows that a file has the same contents as before. */
static bool is_equal(const struct elf_module *self, struct finding found)
{
	if (!found.image ||
	    !elf_files_have_same_sizes(image_files(found.image), image_files(self->image)))
		return false;
	return build_id_matches(image_build_id(found.image), image_build_id(self->image)) ||
	       (file_stamp_is_in(self->request.generation) && !found.problem.text);
}

static bool seek_equal_image(struct elf_module *self, struct error *err)
{
	struct requests requests;
	struct finding found;
	if (!list_requests(self, &requests, err) || !search(self, &requests, &found, err))
		return false;
	if (is_equal(self, found))
		self->image = found.image;
	return true;
}

bool elf_module_seek_again(struct elf_module *self, struct error *err)
{
	struct requests requests;
	struct finding found;
	pthread_mutex_lock(&self->module.lock);
	bool ok = list_requests(self, &requests, err) && search(self, &requests, &found, err);
	if (ok && found.image && (!self->image || is_equal(self, found)))
		self->found_again = found;
	pthread_mutex_unlock(&self->module.lock);
	return ok;
}

void elf_module_revive(struct elf_module *self)
{
	use_finding(self, self->found_again);
	self->found_again = (struct finding){ 0 };
}

bool elf_module_drop_earlier_images(struct elf_module *self)
{
	size_t count = self->taken.count;
	self->taken.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct image *image = self->taken.items[i];
		if (image == self->image || image == self->found_again.image)
			self->taken.items[self->taken.count++] = image;
		else
			image_cache_give_back(self->module.set->images, image);
	}
	return self->taken.count < count;
}

void elf_module_unload(struct elf_module *self)
{
	self->image = NULL;
	self->has_bias = false;
	self->found_again = (struct finding){ 0 };
	self->loaded_version = 0;
	elf_module_drop_earlier_images(self);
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

bool elf_module_ask(struct elf_module *self,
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

bool elf_module_export(struct module *module, const struct file_sink *sink, struct error *err)
{
	struct requests requests;
	if (!list_requests((struct elf_module *)module, &requests, err))
		return false;
	for (size_t i = 0; i < requests.count; i++)
		if (!image_export(module->set, &requests.items[i], sink, err))
			return false;
	return true;
}

void elf_module_release(struct module *module)
{
	struct elf_module *self = (struct elf_module *)module;
	symbol_table_free(&self->embedded.table);
	free(self->taken.items);
}
