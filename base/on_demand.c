#include "base/on_demand.h"

#include <dlfcn.h>
#include <string.h>

bool on_demand_load(const char *soname, const char *const *names, void *table, struct error *err)
{
	/* Never closed: what it loads in turn may register handlers for the process's exit. */
	void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
	if (!library)
		return FAIL(err, STATUS_SYSTEM, "%s can't be loaded: %s", soname, dlerror());
	for (size_t i = 0; names[i]; i++) {
		void *function = dlsym(library, names[i]);
		if (!function)
			return FAIL(err, STATUS_SYSTEM, "%s lacks %s", soname, names[i]);
		memcpy((char *)table + i * sizeof function, &function, sizeof function);
	}
	return true;
}
