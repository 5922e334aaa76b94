#include "format/proc_maps.h"

#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A number, and the one character that must follow it. */
static bool take_number(char **text, int base, char separator, uint64_t *value)
{
	char *end;
	*value = strtoull(*text, &end, base);
	bool ok = end != *text && (*end == separator || !*end);
	*text = end + (*end != 0);
	return ok;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
bool proc_maps_parse(char *line, struct rec_mmap *map)
{
	uint64_t end, major, minor;
	if (!take_number(&line, 16, '-', &map->start) || !take_number(&line, 16, ' ', &end) ||
	    strlen(line) < sizeof "rwxp " || end <= map->start)
		return false;
	map->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
			  (line[2] == 'x' ? PROT_EXEC : 0);
	map->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += strlen("rwxp ");
	if (!take_number(&line, 16, ' ', &map->file_offset) ||
	    !take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor) ||
	    !take_number(&line, 10, ' ', &map->inode))
		return false;
	map->length = end - map->start;
	map->major = (uint32_t)major;
	map->minor = (uint32_t)minor;
	map->executable = map->protection & PROT_EXEC;
	map->path = line + strspn(line, " ");
	if (!map->path[0] || text_starts_with(map->path, "[anon:"))
		map->path = "//anon";
	return strlen(map->path) < 2 * PATH_MAX;
}
