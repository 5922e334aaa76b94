#include "convert/gzip.h"

#include "base/scoped.h"

#include <limits.h>

enum {
	LEVEL = 2,
	MEMORY_LEVEL = 8, /* zlib's default */
	OUTPUT_STEP = 64 << 10,
	SHORTEST_ZERO_RUN = 2048, /* a shorter one is not worth a flush */
};

static bool fail_gzip(int result, struct error *err)
{
	if (result == Z_MEM_ERROR)
		return FAIL_MEMORY(err);
	return FAIL(err, STATUS_SYSTEM, "can't compress: %s", zError(result));
}

bool gzip_open(struct gzip *gzip, struct output *out, struct error *err)
{
	/* Deflated, without a name or a time, from Unix. zlib could not sum the runs of zeros. */
	static const uint8_t header[] = { 0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3 };
	*gzip = (struct gzip){ 0 };
	int result = deflateInit2(&gzip->zlib, LEVEL, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
				  Z_DEFAULT_STRATEGY);
	if (result != Z_OK)
		return fail_gzip(result, err);
	gzip->out = out;
	buffer_append(&out->buffer, header, sizeof header);
	return true;
}

static bool deflate_into(z_stream *zlib, const struct buffer *in, int flush, struct buffer *out,
			 struct error *err)
{
	if (in->failed)
		return FAIL_MEMORY(err);
	zlib->next_in = in->data;
	size_t left = in->size;
	do {
		uInt given = zlib->avail_in = (uInt)MIN(left, UINT_MAX);
		zlib->next_out = buffer_reserve(out, OUTPUT_STEP);
		zlib->avail_out = OUTPUT_STEP;
		if (!zlib->next_out)
			return FAIL_MEMORY(err);
		int result = deflate(zlib, given == left ? flush : Z_NO_FLUSH);
		if (result == Z_STREAM_ERROR)
			return fail_gzip(result, err);
		left -= given - zlib->avail_in;
		out->size += OUTPUT_STEP - zlib->avail_out;
	} while (left || !zlib->avail_out);
	return true;
}

static bool take(struct gzip *gzip, struct buffer *pending, int flush, struct error *err)
{
	if (!deflate_into(&gzip->zlib, pending, flush, &gzip->out->buffer, err))
		return false;
	if (pending->size)
		gzip->crc = (uint32_t)crc32_z(gzip->crc, pending->data, pending->size);
	gzip->size += (uint32_t)pending->size;
	pending->size = 0;
	return output_drain(gzip->out, err);
}

bool gzip_write(struct gzip *gzip, struct buffer *pending, struct error *err)
{
	return take(gzip, pending, Z_NO_FLUSH, err);
}

/*
 * Call it after a full flush. Blocks between two of those refer to nothing outside themselves, and
 * so can be repeated after any other.
 */
static bool write_zero_run(struct gzip *gzip, size_t units, struct error *err)
{
	struct zero_run *run = &gzip->zero_runs[units - 1];
	size_t size = units * GZIP_ZERO_UNIT;
	if (!run->deflated.size) {
		SCOPED(buffer) struct buffer zeros = { 0 };
		SCOPED(buffer) struct buffer deflated = { 0 };
		buffer_append_zeros(&zeros, size);
		if (!deflate_into(&gzip->zlib, &zeros, Z_FULL_FLUSH, &deflated, err))
			return false;
		buffer_append(&run->deflated, deflated.data, deflated.size);
		if (run->deflated.failed)
			return FAIL_MEMORY(err);
		run->crc = (uint32_t)crc32_z(0, zeros.data, size);
	}
	buffer_append(&gzip->out->buffer, run->deflated.data, run->deflated.size);
	gzip->crc = (uint32_t)crc32_combine(gzip->crc, run->crc, (z_off_t)size);
	gzip->size += (uint32_t)size;
	return true;
}

bool gzip_append_zeros(struct gzip *gzip, struct buffer *pending, size_t count, struct error *err)
{
	while (count >= SHORTEST_ZERO_RUN) {
		size_t units = MIN(count / GZIP_ZERO_UNIT, GZIP_MOST_ZERO_UNITS);
		if (!take(gzip, pending, Z_FULL_FLUSH, err) || !write_zero_run(gzip, units, err))
			return false;
		count -= units * GZIP_ZERO_UNIT;
	}
	buffer_append_zeros(pending, count);
	return true;
}

bool gzip_finish(struct gzip *gzip, struct error *err)
{
	if (!take(gzip, &(struct buffer){ 0 }, Z_FINISH, err))
		return false;
	uint8_t trailer[8];
	store_uint(trailer, gzip->crc, 4, false);
	store_uint(trailer + 4, gzip->size, 4, false);
	buffer_append(&gzip->out->buffer, trailer, sizeof trailer);
	return output_drain(gzip->out, err);
}

void gzip_close(struct gzip *gzip)
{
	if (gzip->out)
		deflateEnd(&gzip->zlib);
	gzip->out = NULL;
	for (size_t i = 0; i < COUNT_OF(gzip->zero_runs); i++)
		buffer_free(&gzip->zero_runs[i].deflated);
}
