// shapes: the C++ names that text pipelines mangle: templates, operators, lambdas and anonymous
// namespaces.

#define FRAME __attribute__((noipa))

namespace
{

volatile unsigned long sink = 1;

FRAME void spin(long steps)
{
	for (long i = 0; i < steps; i++)
		sink = sink * 3 + 1;
}

} // namespace

namespace geometry
{

template <class Unit, int Sides> struct Polygon {
	FRAME void operator()(long steps) const
	{
		spin(steps * Sides);
	}

	FRAME const Polygon *operator->() const
	{
		spin(1000000);
		return this;
	}
};

template <class Visitor> FRAME void visit(Visitor visitor)
{
	visitor(1000000);
}

} // namespace geometry

int main()
{
	for (int round = 0; round < 5; round++) {
		geometry::visit(geometry::Polygon<double, 3>());
		geometry::visit([](long steps) FRAME { spin(steps); });
		geometry::Polygon<int, 4>()->operator()(500000);
	}
}
