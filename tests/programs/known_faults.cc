// Under measured(), each touch() causes exactly as many page faults as it has pages.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))
#define INLINE inline __attribute__((always_inline))

static volatile char *next_page;
static long page_size, scale;

static INLINE void touch(long pages)
{
	for (long i = 0; i < pages * scale; i++, next_page += page_size)
		*next_page = 1; // the line that faults
}

static INLINE void tidy()
{
	touch(7);
}

template <class T> APART void fill()
{
	touch(10 * sizeof(T));
}

APART void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		touch(300);
	tidy();
}

APART void work()
{
	fill<char>();
	fill<int>();
	descend(2);
	touch(GROWTH);
}

APART void measured()
{
	scale = 1;
	work();
}

// The first run touches nothing, and takes the faults of the code and the stack.
APART void warm_up()
{
	volatile char deep[8192];
	for (unsigned i = 0; i < sizeof deep; i += 256)
		deep[i] = 0;
	work();
}

int main()
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	page_size = sysconf(_SC_PAGESIZE);
	void *memory = mmap(nullptr, 1000 * page_size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 1;
	next_page = static_cast<char *>(memory);
	warm_up();
	measured();
}
