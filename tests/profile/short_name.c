#include "profile/short_name.h"

#include "base/scoped.h"

#include <criterion/criterion.h>

Test(short_name, only_arguments_go)
{
	static const char *const cases[][2] = {
		{ "std::vector<int, std::allocator<int> >::at", "std::vector<…>::at" },
		{ "std::operator<< <char, traits<char> >", "std::operator<< <…>" },
		{ "std::operator< <char>", "std::operator< <…>" },
		{ "Box<T>::operator<<", "Box<…>::operator<<" },
		{ "Box<T>::operator->", "Box<…>::operator->" },
		{ "Box<T>::operator<=>", "Box<…>::operator<=>" },
		{ "Less::operator()<int>", "Less::operator()<…>" },
		{ "operator*<int>", "operator*<…>" },
		{ "pick<((1)>(2)), &A::operator<>::f", "pick<…>::f" },
		{ "name[abi:cxx11]<int>", "name[abi:cxx11]<…>" },
		{ "core::ptr::drop_in_place<Box<dyn Fn() -> u8>>", "core::ptr::drop_in_place<…>" },
		{ "core::ptr::drop_in_place::<String>", "core::ptr::drop_in_place::<…>" },
		{ "<Vec<T,A> as Index<I>>::index", "<Vec<…> as Index<…>>::index" },
		{ "slices.Sort[go.shape.[]int]", "slices.Sort[…]" },
		{ "core::slice::<impl [T]>::sort" },
		{ "py::<module>:/srv/app.py" },
		{ "py::outer.<locals>.inner:<frozen os>" },
		{ "Ljava/lang/String;::<init>" },
		{ "void Main.<clinit>()" },
		{ "JS:*<anonymous> file:///a.js:1:2" },
		{ "void [app] Program::<Main>$(string[])" },
		{ "Chain<>::call" },
		{ "cut<short<int>" },
		{ "a > b" },
		{ "" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		SCOPED(buffer) struct buffer out = { 0 };
		name_append_short(&out, cases[i][0]);
		cr_expect_str_eq(buffer_text(&out), cases[i][1] ? cases[i][1] : cases[i][0]);
	}
}

Test(short_name, the_own_name_stays)
{
	static const struct {
		const char *name;
		size_t room;
		const char *fitted;
	} cases[] = {
		{ "ns::Map<Key, Value>::find", 25, "ns::Map<Key, Value>::find" },
		{ "ns::Map<Key, Value>::find", 24, "ns::Map<…>::find" },
		{ "ns::Map<Key, Value>::find", 15, "…Map<…>::find" },
		{ "ns::Map<Key, Value>::find", 1, "…find" },
		{ "(anonymous namespace)::run", 9, "…run" },
		{ "a::run(b::C&)::{lambda(int)#1}::operator()", 1,
		  "…run(…)::{lambda(…)#1}::operator()" },
		{ "a::Cache::operator[]", 1, "…Cache::operator[]" },
		{ "app::serve::{{closure}}", 1, "…serve::{{closure}}" },
		{ "py::Job.run:/usr/lib/python3/jobs.py", 24, "py::Job.run:…/jobs.py" },
		{ "example.org/web/server.(*Pool).Get.func1", 1, "…Get.func1" },
		{ "example.org/web/server.(*Pool).Get", 19, "…server.(*Pool).Get" },
		{ "int org.app.Cache.get(java.lang.String)", 14, "…Cache.get(…)" },
		{ "unlink_chunk.constprop.0", 1, "unlink_chunk.constprop.0" },
		{ "JS:*render /srv/app/view.js:10:3", 25, "JS:*render …/view.js:10:3" },
		{ "JS:*render /srv/app/view.js:10:3", 24, "JS:*render …" },
		{ "py::Loader.get_data:<frozen importlib>", 24, "…Loader.get_data:…" },
		{ "[libstdc++.so.6+0xd4490]", 1, "[libstdc++.so.6+0xd4490]" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		SCOPED(buffer) struct buffer out = { 0 };
		name_append_fitted(&out, cases[i].name, cases[i].room);
		cr_expect_str_eq(buffer_text(&out), cases[i].fitted);
	}
}
