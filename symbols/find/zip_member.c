#include "symbols/find/zip_member.h"

#include "base/file.h"
#include "base/libarchive.h"
#include "base/scoped.h"
#include "symbols/find/file_stamp.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

enum {
	LARGEST_MEMBER = 1 << 30,
	HEADER_STEP = 4096, /* members are skipped, so reading far ahead is in vain */
	WINDOW_SIZE = 128 << 10,
};

struct zip {
	struct stable_file *file;
	uint64_t size, position;
	uint8_t window[WINDOW_SIZE];
};

struct member {
	uint64_t start, size;
};

/* So that libarchive is not loaded for each file that is no binary. */
static bool has_directory(struct zip *zip)
{
	size_t size = MIN(zip->size, sizeof zip->window);
	return stable_file_read(zip->file, zip->size - size, size, zip->window) &&
	       memmem(zip->window, size, "PK\5\6", 4);
}

static la_ssize_t feed(struct archive *archive, void *context, const void **data)
{
	(void)archive;
	struct zip *zip = context;
	size_t size = MIN(zip->size - zip->position, HEADER_STEP);
	if (!stable_file_read(zip->file, zip->position, size, zip->window))
		return ARCHIVE_FATAL;
	zip->position += size;
	*data = zip->window;
	return (la_ssize_t)size;
}

static la_int64_t seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
	(void)archive;
	struct zip *zip = context;
	uint64_t base = whence == SEEK_END ? zip->size : whence == SEEK_CUR ? zip->position : 0;
	uint64_t target = base + (uint64_t)offset;
	if (target > zip->size)
		return ARCHIVE_FATAL;
	zip->position = target;
	return (la_int64_t)target;
}

/* Members come in the order of their offsets. After a header, libarchive stands at the data. */
static struct member walk_to(const struct libarchive *lib, struct archive *archive, uint64_t offset)
{
	struct member last = { 0 };
	struct archive_entry *entry;
	for (int status; (status = lib->archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
			 status == ARCHIVE_WARN;) {
		uint64_t start = (uint64_t)lib->archive_filter_bytes(archive, 0);
		if (start > offset)
			break;
		last = (struct member){ start, (uint64_t)lib->archive_entry_size(entry) };
	}
	return offset - last.start < last.size ? last : (struct member){ 0 };
}

static bool find_member(struct zip *zip, uint64_t offset, const struct notifier *notifier,
			struct member *member, struct error *err)
{
	struct libarchive lib;
	struct error absence;
	if (!libarchive_load(&lib, &absence)) {
		notify(notifier, NOTICE_WARNING, "can't read a library in a zip: %s",
		       absence.message);
		return true;
	}
	struct archive *archive = lib.archive_read_new();
	if (!archive)
		return FAIL_MEMORY(err);
	/* libarchive calls mktime(), whose own lock ThreadSanitizer does not see. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&lock);
	if (lib.archive_read_support_format_zip_seekable(archive) == ARCHIVE_OK &&
	    lib.archive_read_set_seek_callback(archive, seek) == ARCHIVE_OK &&
	    lib.archive_read_open(archive, zip, NULL, feed, NULL) == ARCHIVE_OK)
		*member = walk_to(&lib, archive, offset);
	pthread_mutex_unlock(&lock);
	bool ok = lib.archive_errno(archive) != ENOMEM || FAIL_MEMORY(err);
	lib.archive_read_free(archive);
	return ok;
}

/* What is compressed or encrypted does not start like an ELF file. */
static bool copy_member(struct zip *zip, struct member member, struct elf_file *file,
			struct error *err)
{
	if (!member.size || member.size > LARGEST_MEMBER ||
	    !stable_file_read(zip->file, member.start, SELFMAG, zip->window) ||
	    memcmp(zip->window, ELFMAG, SELFMAG) != 0)
		return true;
	SCOPED(fd) int copy = memfd_create("pconv-elf", MFD_CLOEXEC);
	for (uint64_t at = 0; at < member.size; at += WINDOW_SIZE) {
		size_t size = MIN(member.size - at, WINDOW_SIZE);
		if (copy >= 0 && !stable_file_read(zip->file, member.start + at, size, zip->window))
			return true;
		if (copy < 0 || !file_write_at(copy, zip->window, size, at))
			return FAIL_OS(err, errno, "can't copy a library out of its zip");
	}
	return elf_file_open(file, take_fd(&copy), err);
}

bool zip_member_open(struct elf_file *file, int fd, uint64_t offset,
		     const struct notifier *notifier, struct error *err)
{
	SCOPED(fd) int owned = fd;
	struct stat status;
	*file = (struct elf_file){ 0 };
	if (fd < 0 || fstat(fd, &status) || offset >= (uint64_t)status.st_size)
		return true;
	struct zip *zip = calloc(1, sizeof *zip);
	if (!zip || !(zip->file = stable_file_new(fd, &status))) {
		free(zip);
		return FAIL_MEMORY(err);
	}
	take_fd(&owned);
	zip->size = (uint64_t)status.st_size;

	struct member member = { 0 };
	bool ok = (!has_directory(zip) || (find_member(zip, offset, notifier, &member, err) &&
					   copy_member(zip, member, file, err))) &&
		  (!stable_file_failure(zip->file) || FAIL_MEMORY(err));
	if (elf_file_is_open(file)) {
		file->is_copy = true;
		file->zip = (struct zip_origin){ member.start, status, file_generation(fd) };
	}
	stable_file_free(zip->file);
	free(zip);
	return ok;
}
