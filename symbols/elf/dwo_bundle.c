#include "symbols/elf/dwo_bundle.h"

#include "base/file.h"
#include "base/scoped.h"

#include <errno.h>
#include <limits.h>

enum {
	WORD = 8,
	INDEX_ROW_SIZE = 3 * WORD,
};

void drop_dwo_bundle_writer(struct dwo_bundle_writer *writer)
{
	drop_fd(&writer->fd);
	buffer_free(&writer->index);
}

static bool append(struct dwo_bundle_writer *writer, const struct buffer *bytes, struct error *err)
{
	if (bytes->failed)
		return FAIL_MEMORY(err);
	writer->size += bytes->size;
	return file_write(writer->fd, bytes->data, bytes->size) ||
	       FAIL_OS(err, errno, "can't gather .dwo files in a temporary file");
}

static bool start(struct dwo_bundle_writer *writer, struct error *err)
{
	const uint8_t identity[EI_NIDENT] = { ELFMAG0,	  ELFMAG1,     ELFMAG2,	  ELFMAG3,
					      ELFCLASS64, ELFDATA2LSB, EV_CURRENT };
	SCOPED(buffer) struct buffer header = { 0 };
	buffer_append(&header, identity, sizeof identity);
	buffer_append_zeros(&header, sizeof(Elf64_Ehdr) - sizeof identity);
	writer->fd = file_open_temporary(err);
	return writer->fd >= 0 && append(writer, &header, err);
}

bool dwo_bundle_add(struct dwo_bundle_writer *writer, uint64_t id, int fd, struct error *err)
{
	SCOPED(buffer) struct buffer dwo = { 0 };
	if (writer->fd < 0 && !start(writer, err))
		return false;
	if (lseek(fd, 0, SEEK_SET) < 0 || !file_read_rest(fd, SSIZE_MAX, &dwo))
		return FAIL_OS(err, errno, "can't read a .dwo file");
	buffer_append_uint(&writer->index, id, WORD);
	buffer_append_uint(&writer->index, writer->size, WORD);
	buffer_append_uint(&writer->index, dwo.size, WORD);
	return append(writer, &dwo, err);
}

bool dwo_bundle_finish(struct dwo_bundle_writer *writer, struct elf_file *bundle, struct error *err)
{
	if (writer->fd < 0)
		return true;
	buffer_append_uint(&writer->index, writer->size, WORD);
	return append(writer, &writer->index, err) &&
	       elf_file_open(bundle, take_fd(&writer->fd), err);
}

static struct cursor read_index(const struct elf_file *bundle)
{
	uint64_t end = (uint64_t)bundle->status.st_size - WORD;
	struct cursor last = elf_file_cursor(bundle, elf_file_bytes(bundle, end, WORD));
	uint64_t start = cursor_u64(&last, "offset of the index");
	return elf_file_cursor(bundle, elf_file_bytes(bundle, start, end - MIN(start, end)));
}

bool dwo_bundle_extract(const struct elf_file *bundle, uint64_t id, struct buffer *dwo)
{
	if (!elf_file_is_open(bundle))
		return false;
	for (struct cursor index = read_index(bundle); cursor_left(&index) >= INDEX_ROW_SIZE;) {
		uint64_t own_id = cursor_u64(&index, "id");
		uint64_t offset = cursor_u64(&index, "offset"), size = cursor_u64(&index, "size");
		if (own_id != id || !size || !elf_file_holds(bundle, offset, size))
			continue;
		buffer_append_zeros(dwo, size);
		if (dwo->failed)
			stable_file_set_failure(bundle->stable, ENOMEM);
		return !dwo->failed && stable_file_read(bundle->stable, offset, size, dwo->data);
	}
	return false;
}
