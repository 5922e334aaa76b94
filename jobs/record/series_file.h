/*
 * series_file: where a file of a rotating recorder lies until it is whole.
 *
 * It is made as OUTPUT-TIMESTAMP.part, is called OUTPUT while samples go to it, and gets its final
 * name last. No file is ever renamed over another.
 */
#pragma once

#include "jobs/record/shelf.h"

struct series_file {
	int fd; /* -1 when closed */
	shelf_stamp made;
	bool is_current; /* it is called OUTPUT */
	bool is_in_use;	 /* so it stays when it is closed */
};

/* Fails if OUTPUT is no regular file, or another recorder's. */
MUST_CHECK bool series_check_output(const struct shelf *shelf, struct error *err);

/* Call series_file_close() even on failure. */
MUST_CHECK bool series_file_create(struct series_file *file, struct shelf *shelf, shelf_stamp now,
				   struct error *err);
void series_file_close(struct series_file *file, const struct shelf *shelf);

/* Takes the name OUTPUT, and keeps any file of that name as OUTPUT-TIMESTAMP.old. */
MUST_CHECK bool series_file_come_forward(struct series_file *file, const struct shelf *shelf,
					 struct error *err);
MUST_CHECK bool series_file_step_back(struct series_file *file, const struct shelf *shelf,
				      struct error *err);

void series_file_path(const struct series_file *file, const struct shelf *shelf,
		      char path[static PATH_MAX]);

/* Waits for the disk, closes it and names it. It only warns if someone has taken the file away. */
MUST_CHECK bool series_file_publish(struct series_file *file, const struct shelf *shelf,
				    shelf_stamp stamp, bool *is_there, struct error *err);
