/*
 * on_demand: loads a shared library only when it is needed. Linking one that brings in many others
 * would slow every start.
 *
 * List the functions in a macro that takes a macro, and make a table of pointers from it:
 *
 *	#define FUNCTIONS(X) X(tea_brew) X(tea_pour)
 *	struct tea { FUNCTIONS(ON_DEMAND_POINTER) };
 *	ON_DEMAND_LOAD("libtea.so.1", FUNCTIONS, &tea, err)
 */
#pragma once

#include "base/error.h"

#define ON_DEMAND_POINTER(name) __typeof__(name) *(name);
#define ON_DEMAND_NAME(name) #name,
#define ON_DEMAND_LOAD(soname, FUNCTIONS, table, err) \
	on_demand_load(soname, (const char *const[]){ FUNCTIONS(ON_DEMAND_NAME) NULL }, table, err)

/* `table` gets a pointer for each of `names`, up to a NULL. The library stays loaded for good. */
MUST_CHECK bool on_demand_load(const char *soname, const char *const *names, void *table,
			       struct error *err);
