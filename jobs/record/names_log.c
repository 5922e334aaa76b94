#include "jobs/record/names_log.h"

#include "format/limits.h"

void names_log_free(struct names_log *log)
{
	names_encoder_free(&log->encoder);
	pthread_mutex_destroy(&log->lock);
}

void names_log_add(struct names_log *log, const struct module_key *module,
		   const struct stored_address *address)
{
	struct buffer *bytes = &log->encoder.log;
	pthread_mutex_lock(&log->lock);
	size_t before = bytes->size;
	if (!log->is_closed)
		names_encoder_add(&log->encoder, module, address);
	if (bytes->failed || log->taken + bytes->size > LIMIT_STORED_NAMES_BYTES) {
		bytes->size = before;
		bytes->failed = false;
		log->is_closed = log->is_full = true;
	}
	pthread_mutex_unlock(&log->lock);
}

void names_log_close(struct names_log *log)
{
	pthread_mutex_lock(&log->lock);
	log->is_closed = true;
	pthread_mutex_unlock(&log->lock);
}

static bool read_flag(struct names_log *log, const bool *flag)
{
	pthread_mutex_lock(&log->lock);
	bool value = *flag;
	pthread_mutex_unlock(&log->lock);
	return value;
}

bool names_log_is_closed(struct names_log *log)
{
	return read_flag(log, &log->is_closed);
}

bool names_log_is_full(struct names_log *log)
{
	return read_flag(log, &log->is_full);
}

struct buffer names_log_take(struct names_log *log, uint64_t *position)
{
	pthread_mutex_lock(&log->lock);
	struct buffer piece = log->encoder.log;
	log->encoder.log = (struct buffer){ 0 };
	*position = log->taken;
	log->taken += piece.size;
	pthread_mutex_unlock(&log->lock);
	return piece;
}
