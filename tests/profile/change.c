#include "profile/change.h"

#include "profile/student.h"

#include <criterion/criterion.h>
#include <math.h>

#define PERCENT UINT64_C(1000000000)

enum {
	TRIALS = 1000,
	FUNCTIONS = 20,
	MOST_TINY = 1000,
};

Test(student, agrees_with_mpmath)
{
	static const double rows[][3] = {
		{ 0.05, 1, 12.7062047362 },
		{ 0.01, 4, 4.60409487135 },
		{ 0.01, 8, 3.35538733133 },
		{ 0.001, 7.3, 5.28321175894 },
		{ 0.04, 1.5, 7.00808679132 },
		{ 1e-6, 8, 13.2571351022 },
		{ 1e-20, 2.5, 115660646.271 },
		{ 1e-20, 1, 6.36619772368e19 },
		{ 0.04, 1000, 2.05643138106 },
		{ 1e-9, 198, 6.41771026244 },
		{ 0.05, INFINITY, 1.95996398454 },
		{ 1e-22, INFINITY, 9.8119669616 },
		{ 0.5, 1, 1 }, /* the quartile of Cauchy's distribution */
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_float_eq(student_critical(rows[i][0], rows[i][1]) / rows[i][2], 1, 1e-9,
				   "row %zu", i);
}

/* The total of one function, from weights that end in 0. */
static struct change judged(const double *before, const double *after, double period)
{
	struct change total = { 0 };
	for (; *before; before++)
		series_add(&total.sides[SIDE_BASE], *before, period);
	for (; *after; after++)
		series_add(&total.sides[SIDE_NEW], *after, period);
	struct change part = total;
	changes_judge(&total, &part, 1);
	return total;
}

#define RUNS(...) ((const double[]){ __VA_ARGS__, 0 })

/* The factors are those of a printed table, for the total's 1%. */
Test(change, margins_are_the_textbook_ones)
{
	double margins[][2] = {
		{ judged(RUNS(90, 100, 110), RUNS(140, 150, 160), 1).margin,
		  4.604 * 10 * sqrt(2. / 3) },
		/* Welch's test leaves two degrees of freedom if only one side varies. */
		{ judged(RUNS(100, 100, 100), RUNS(140, 150, 160), 1).margin,
		  9.925 * 10 * sqrt(1. / 3) },
		/* One run gets the other side's interval of prediction. */
		{ judged(RUNS(90, 100, 110), RUNS(150), 1).margin, 9.925 * 10 * sqrt(1 + 1. / 3) },
		/* Poisson counts of 10,000 samples. */
		{ judged(RUNS(1e10), RUNS(1e10), 1e6).margin, 2.576 * sqrt(2e4) * 1e6 },
		/* Two runs that agree by luck are no more exact for it. */
		{ judged(RUNS(1e10, 1e10), RUNS(1e10, 1e10), 1e6).margin, 9.925 * sqrt(1e4) * 1e6 },
	};
	for (size_t i = 0; i < COUNT_OF(margins); i++)
		cr_expect_float_eq(margins[i][0] / margins[i][1], 1, 1e-3, "row %zu", i);
}

Test(change, exact_counts_have_no_noise)
{
	struct change same = judged(RUNS(7, 7, 7), RUNS(7, 7), 1);
	cr_expect(!same.margin && !same.is_significant);
	struct change grown = judged(RUNS(1000, 1000, 1000), RUNS(1030), 1);
	cr_expect(!grown.margin && grown.is_significant);
	cr_expect(change_fails(&grown, &grown, 3 * PERCENT - 1));
	cr_expect(!change_fails(&grown, &grown, 3 * PERCENT));
}

Test(change, one_tick_of_a_regular_timer_is_no_change)
{
	cr_expect(!judged(RUNS(1e8, 1e8, 1e8, 1e8, 1e8),
			  RUNS(1.01e8, 1.01e8, 1.01e8, 1.01e8, 1.01e8), 1e6)
			   .is_significant);
}

/* Seeded trials. Function 0 has a fifth of the weight, and each varies by 10% from run to run. */

struct scenario {
	const char *name;
	double second_share; /* the other functions share the rest alike */
	double samples;	     /* in a run; 0 gives each function one, whose period is its weight */
	bool is_random;	     /* or else weights are rounded to whole samples */
	size_t tiny;	     /* more functions, each with a sample in about every third run */
	size_t runs[SIDES];
	double least_detected;
};

static uint64_t state;

/* SplitMix64. */
static double uniform(void)
{
	uint64_t bits = state += 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return ((double)((bits ^ bits >> 31) >> 12) + 0.5) / 0x1p52;
}

static double normal(void)
{
	double radius = sqrt(-2 * log(uniform()));
	return radius * cos(2 * M_PI * uniform());
}

static double poisson(double mean)
{
	if (mean > 50)
		return round(mean + sqrt(mean) * normal());
	int count = 0;
	for (double left = exp(mean); (left *= uniform()) > 1;)
		count++;
	return count;
}

static void add_run(const struct scenario *scenario, enum side side, double growth,
		    struct change *total, struct change *parts)
{
	double whole = 0, weighted_periods = 0;
	for (size_t i = 0; i < FUNCTIONS + scenario->tiny; i++) {
		double share = i == 0	? 0.2 * growth
			       : i == 1 ? scenario->second_share
					: (0.8 - scenario->second_share) / (FUNCTIONS - 2);
		double mean =
			i < FUNCTIONS ? share * (1 + 0.1 * normal()) * scenario->samples : 0.4;
		double period = scenario->samples ? 1e6 : round(1e9 * share * (1 + 0.1 * normal()));
		double weight = period * (!scenario->samples	? 1
					  : scenario->is_random ? poisson(mean)
								: round(mean));
		series_add(&parts[i].sides[side], weight, period);
		whole += weight;
		weighted_periods += weight * period;
	}
	series_add(&total->sides[side], whole, weighted_periods / whole);
}

struct rates {
	double failed, any_significant;
};

static struct rates run_trials(const struct scenario *scenario, double growth)
{
	static struct change parts[FUNCTIONS + MOST_TINY];
	size_t count = FUNCTIONS + scenario->tiny, failures = 0, alarms = 0;
	state = 1;
	for (int trial = 0; trial < TRIALS; trial++) {
		struct change total = { 0 };
		memset(parts, 0, count * sizeof *parts);
		for (int side = 0; side < SIDES; side++)
			for (size_t run = 0; run < scenario->runs[side]; run++)
				add_run(scenario, (enum side)side, side == SIDE_NEW ? growth : 1,
					&total, parts);
		changes_judge(&total, parts, count);
		bool fails = change_fails(&total, &total, 3 * PERCENT), any = total.is_significant;
		for (size_t i = 0; i < count; i++) {
			fails |= change_fails(&parts[i], &total, 3 * PERCENT);
			any |= parts[i].is_significant;
		}
		failures += fails;
		alarms += any;
	}
	return (struct rates){ (double)failures / TRIALS, (double)alarms / TRIALS };
}

Test(change, the_gate_is_seldom_wrong)
{
	static const struct scenario scenarios[] = {
		{ "one sample a function", 0.042, 0, false, 0, { 5, 5 }, 0.95 },
		{ "that, with a large function", 0.75, 0, false, 0, { 5, 5 }, 0.95 },
		{ "100 regular samples", 0.042, 100, false, 0, { 5, 5 }, 0.95 },
		{ "300 regular samples", 0.6, 300, false, 0, { 5, 5 }, 0.95 },
		{ "1,000 regular samples", 0.3, 1000, false, 0, { 5, 5 }, 0.95 },
		{ "a million regular samples", 0.042, 1e6, false, 0, { 5, 5 }, 0.95 },
		{ "1,000 random samples", 0.042, 1000, true, 0, { 5, 5 }, 0.9 },
		{ "10,000 random samples", 0.042, 1e4, true, 0, { 5, 5 }, 0.95 },
		{ "that, with tiny functions", 0.042, 1e4, true, MOST_TINY, { 5, 5 }, 0.95 },
		{ "ten runs and two", 0.042, 1e4, true, 0, { 10, 2 }, 0.75 },
		{ "ten runs and one", 0.042, 1e4, true, 0, { 10, 1 }, 0.65 },
		{ "three runs a side", 0.042, 1e4, true, 0, { 3, 3 }, 0.4 },
	};
	for (const struct scenario *at = scenarios; at < scenarios + COUNT_OF(scenarios); at++) {
		struct rates unchanged = run_trials(at, 1), grown = run_trials(at, 1.5);
		cr_log_info("%s: fails %.3f unchanged (%.3f with anything significant), %.3f grown",
			    at->name, unchanged.failed, unchanged.any_significant, grown.failed);
		cr_expect_leq(unchanged.failed, 0.03, "%s", at->name);
		cr_expect_leq(unchanged.any_significant, 0.06, "%s", at->name);
		cr_expect_geq(grown.failed, at->least_detected, "%s", at->name);
	}
}
