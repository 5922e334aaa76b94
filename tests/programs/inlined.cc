// Inlined calls of each kind whose name is found another way. The tests never run it.
#include <algorithm>
#include <vector>

#define INLINE inline __attribute__((always_inline))

volatile int sink;

namespace outer
{
namespace
{
struct Hidden {
	static INLINE void touch(int n)
	{
		sink = n * 3;
	}
};
}

template <class T> struct Box {
	INLINE void operator()(T n) const;
};

template <class T> INLINE void Box<T>::operator()(T n) const
{
	Hidden::touch(n);
	sink = sink + 1;
}

__attribute__((noinline)) void work(int n)
{
	for (int i = 0; i < n; i++)
		Box<int>()(i);
}
}

int main(int count, char **)
{
	std::vector<int> numbers(count, +sink);
	std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return (a ^ sink) < b; });
	outer::work(count);
	return numbers[0];
}
