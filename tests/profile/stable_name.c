#include "profile/stable_name.h"

#include "base/scoped.h"

#include <criterion/criterion.h>

static void expect_stable(const char *name, bool is_go, const char *expected)
{
	SCOPED(buffer) struct buffer out = { 0 };
	name_append_stable(&out, name, is_go);
	cr_expect_str_eq(buffer_text(&out), expected, "%s gave %s", name, buffer_text(&out));
}

Test(stable_name, loses_what_builds_and_runs_change)
{
	static const char *const rows[][2] = {
		{ "work.constprop.0", "work" },
		{ "work.part.0.isra.12.cold", "work" },
		{ "work.cold.1", "work" },
		{ "work.lto_priv.0", "work" },
		{ "work.__uniq.2398472938.llvm.1234A", "work" },
		{ "ns::work(int) [clone .isra.0] [clone .cold]", "ns::work(int)" },
		{ "app::work::h0123456789abcdef.llvm.12", "app::work" },
		{ "<app[3f2a9c1b7d]::Job as core[5e1d00c4a2]::Drop>::drop",
		  "<app::Job as core::Drop>::drop" },
		{ "_ZN3app4work17h0123456789abcdefE", "_ZN3app4workE" },
		{ "JS:~parse /srv/app.js:9:15", "JS:parse /srv/app.js:9:15" },
		{ "JS:*'parse /srv/app.js:9:15", "JS:parse /srv/app.js:9:15" },
		{ "LazyCompile:*parse app.js:9", "JS:parse app.js:9" },
		{ "void Main$$Lambda$14/0x0000000800c03000.run()", "void Main$$Lambda.run()" },
		{ "void Main$$Lambda.0x00007f1c2c000a00.run()", "void Main$$Lambda.run()" },
		{ "Main$$Lambda$1/834600351::run", "Main$$Lambda::run" },
		{ "LambdaForm$MH/0x0000000800c0c400.invoke()", "LambdaForm$MH.invoke()" },
		{ "int64 [App] Parser::Parse(int32)[OptimizedTier1]",
		  "int64 [App] Parser::Parse(int32)" },
		{ "bpf_prog_6deef7357e7b4530_filter", "bpf_prog_filter" },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_stable(rows[i][0], false, rows[i][1]);
}

Test(stable_name, keeps_what_tells_functions_apart)
{
	static const char *const names[] = {
		"",
		".cold",
		"a.part",
		"a.colder",
		"a.cold.start",
		"main.init.0",
		"work._omp_fn.1",
		"app::hash",
		"Table<int[16]>::get",
		"work[abi:cxx11]",
		"Function::call",
		"lambda$main$0",
		"py::Cache.cold:/srv/app.py",
	};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		expect_stable(names[i], false, names[i]);
	expect_stable("main.cold", true, "main.cold");
}

Test(stable_name, scripts_lose_their_folders_and_lines)
{
	static const char *const rows[][2] = {
		{ "JS:parse /srv/app.js:9:15", "JS:parse app.js" },
		{ "JS: node:internal/timers:512:25", "JS: timers" },
		{ "py::Cache.get:/srv/app.py", "py::Cache.get:app.py" },
		{ "py::cast", "" },
		{ "work", "" },
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		SCOPED(buffer) struct buffer out = { 0 };
		cr_expect_eq(name_append_placeless(&out, rows[i][0]), rows[i][1][0] != 0);
		cr_expect_str_eq(buffer_text(&out), rows[i][1]);
	}
}
