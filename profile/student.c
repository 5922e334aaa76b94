#include "profile/student.h"

#include <math.h>

enum {
	MOST_TERMS = 1000,
	MOST_STEPS = 100,
};

static const double PRECISION = 1e-11;

/* At one t: the logarithms of the chance that |T| exceeds it, and of the density of log |T|. */
struct point {
	double log_tails, log_density;
};

static double log_gamma(double x)
{
	int sign;
	return lgamma_r(x, &sign);
}

/* The continued fraction of the incomplete beta function, by Lentz's method. */
static double beta_fraction(double a, double b, double x)
{
	double below = 1 / (1 - (a + b) * x / (a + 1)), above = 1, value = below;
	for (int term = 2; term < MOST_TERMS; term++) {
		int m = term / 2;
		double numerator = term % 2 ? -(a + m) * (a + b + m) * x : m * (b - m) * x;
		numerator /= (a + term - 1) * (a + term);
		below = 1 / (1 + numerator * below);
		above = 1 + numerator / above;
		value *= above * below;
		if (term % 2 && fabs(above * below - 1) < PRECISION / 100)
			break;
	}
	return value;
}

static struct point point_at(double t, double freedom)
{
	if (isinf(freedom))
		return (struct point){ log(erfc(t / M_SQRT2)), log(t * sqrt(M_2_PI)) - t * t / 2 };
	double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t);
	double log_front = log_gamma(a + b) - log_gamma(a) - log_gamma(b) -
			   a * log1p(t * t / freedom) - b * log1p(freedom / (t * t));
	/* The fraction converges only on this side of the distribution's middle. */
	double log_tails = x < (a + 1) / (a + b + 2)
				   ? log_front + log(beta_fraction(a, b, x) / a)
				   : log1p(-exp(log_front) * beta_fraction(b, a, 1 - x) / b);
	return (struct point){ log_tails, M_LN2 + log_front };
}

/* Newton's method can't go astray here, because the tails' logarithm is concave in that of t. */
double student_critical(double tails, double freedom)
{
	double t = sqrt(-2 * log(tails / 2));
	for (int i = 0; i < MOST_STEPS; i++) {
		struct point point = point_at(t, freedom);
		double step =
			(point.log_tails - log(tails)) * exp(point.log_tails - point.log_density);
		t *= exp(step);
		if (fabs(step) < PRECISION)
			break;
	}
	return t;
}
