#include "convert/gzip.h"

#include <limits.h>

enum {
	LEVEL = 2,
	GZIP_WRAPPER = 16, /* added to the window's bits */
	MEMORY_LEVEL = 8,  /* zlib's default */
	OUTPUT_STEP = 64 << 10,
};

static bool fail_gzip(int result, struct error *err)
{
	if (result == Z_MEM_ERROR)
		return FAIL_MEMORY(err);
	return FAIL(err, STATUS_SYSTEM, "can't compress: %s", zError(result));
}

bool gzip_open(struct gzip *gzip, struct output *out, struct error *err)
{
	*gzip = (struct gzip){ 0 };
	int result = deflateInit2(&gzip->zlib, LEVEL, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
				  MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	if (result != Z_OK)
		return fail_gzip(result, err);
	gzip->out = out;
	return true;
}

/* zlib has taken all of its input once it leaves room in its output. */
static bool deflate_all(struct gzip *gzip, int flush, struct error *err)
{
	struct buffer *out = &gzip->out->buffer;
	do {
		gzip->zlib.next_out = buffer_reserve(out, OUTPUT_STEP);
		gzip->zlib.avail_out = OUTPUT_STEP;
		if (!gzip->zlib.next_out)
			return FAIL_MEMORY(err);
		int result = deflate(&gzip->zlib, flush);
		if (result == Z_STREAM_ERROR)
			return fail_gzip(result, err);
		out->size += OUTPUT_STEP - gzip->zlib.avail_out;
	} while (!gzip->zlib.avail_out);
	return output_drain(gzip->out, err);
}

bool gzip_write(struct gzip *gzip, struct buffer *pending, struct error *err)
{
	if (pending->failed)
		return FAIL_MEMORY(err);
	for (size_t done = 0, size; done < pending->size; done += size) {
		size = MIN(pending->size - done, UINT_MAX);
		gzip->zlib.next_in = pending->data + done;
		gzip->zlib.avail_in = (uInt)size;
		if (!deflate_all(gzip, Z_NO_FLUSH, err))
			return false;
	}
	pending->size = 0;
	return true;
}

bool gzip_finish(struct gzip *gzip, struct error *err)
{
	return deflate_all(gzip, Z_FINISH, err);
}

void gzip_close(struct gzip *gzip)
{
	if (gzip->out)
		deflateEnd(&gzip->zlib);
	gzip->out = NULL;
}
