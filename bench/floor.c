/*
 * floor: the least that any converter must do. Reads a perf.data in the file layout and this
 * host's byte order, decompresses what is compressed, and visits each record's header.
 *
 * It shares no code with pconv, so that it stays a yardstick.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum {
	WINDOW_SIZE = 256 << 10,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

struct window {
	char bytes[WINDOW_SIZE];
	size_t start, end;
};

struct file_header {
	char magic[8];
	uint64_t size, attr_size, attrs_offset, attrs_size, data_offset, data_size;
};

static struct window plain, unpacked;
static uint64_t records, samples;

/* The next whole record's body, or NULL after making room for more bytes. */
static const char *visit(struct window *window, struct perf_event_header *header)
{
	const char *record = window->bytes + window->start;
	size_t left = window->end - window->start;
	if (left >= sizeof *header) {
		memcpy(header, record, sizeof *header);
		if (header->size < sizeof *header)
			errx(1, "a record is shorter than its header");
		if (header->size <= left) {
			window->start += header->size;
			records++;
			samples += header->type == PERF_RECORD_SAMPLE;
			return record + sizeof *header;
		}
	}
	memmove(window->bytes, record, left);
	window->start = 0;
	window->end = left;
	return NULL;
}

static void unpack(ZSTD_DCtx *decoder, ZSTD_inBuffer in)
{
	ZSTD_outBuffer out;
	do {
		out = (ZSTD_outBuffer){ unpacked.bytes, WINDOW_SIZE, unpacked.end };
		if (ZSTD_isError(ZSTD_decompressStream(decoder, &out, &in)))
			errx(1, "the compressed data is damaged");
		unpacked.end = out.pos;
		for (struct perf_event_header header; visit(&unpacked, &header);)
			continue;
	} while (in.pos < in.size || out.pos == out.size);
}

static void visit_plain_records(ZSTD_DCtx *decoder)
{
	struct perf_event_header header;
	for (const char *body; (body = visit(&plain, &header));) {
		uint64_t size = header.size - sizeof header, stated;
		if (header.type == RECORD_COMPRESSED) {
			unpack(decoder, (ZSTD_inBuffer){ body, size, 0 });
		} else if (header.type == RECORD_COMPRESSED2 && size >= sizeof stated) {
			memcpy(&stated, body, sizeof stated);
			if (stated > size - sizeof stated)
				errx(1, "compressed data runs past its record");
			unpack(decoder, (ZSTD_inBuffer){ body + sizeof stated, stated, 0 });
		}
	}
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: floor FILE");
	int fd = open(argv[1], O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(1, "%s", argv[1]);
	struct file_header file;
	if (read(fd, &file, sizeof file) != sizeof file || file.size < sizeof file)
		errx(1, "%s is not in the file layout", argv[1]);
	ZSTD_DCtx *decoder = ZSTD_createDCtx();
	if (!decoder)
		errx(1, "out of memory");

	for (uint64_t done = 0; done < file.data_size;) {
		uint64_t room = WINDOW_SIZE - plain.end, left = file.data_size - done;
		ssize_t got = pread(fd, plain.bytes + plain.end, left < room ? left : room,
				    (off_t)(file.data_offset + done));
		if (got <= 0)
			errx(1, "%s is cut short", argv[1]);
		plain.end += got;
		done += got;
		visit_plain_records(decoder);
	}
	ZSTD_freeDCtx(decoder);
	close(fd);
	return printf("%" PRIu64 " records, %" PRIu64 " samples\n", records, samples) < 0;
}
