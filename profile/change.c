#include "profile/change.h"

#include "profile/shaper.h"
#include "profile/student.h"

#include <math.h>

enum {
	LEAST_FREEDOM_TO_REFUTE = 4,
};

static const double FALSE_ALARMS = 0.05;
static const double PART_FOR_TOTAL = 0.2; /* of those */
static const double CHANCE_TO_REFUTE = 1e-4;

void series_add(struct series *series, double weight, double period)
{
	double distance = weight - series->running_mean;
	series->running_mean += distance / (double)++series->runs;
	series->squares += distance * (weight - series->running_mean);
	if (!weight)
		return;
	period = fmax(period, 1);
	series->least_period = series->sum ? fmin(series->least_period, period) : period;
	series->most_period = fmax(series->most_period, period);
	series->weighted_periods += weight * period;
	series->sum += weight;
}

double series_mean(const struct series *series)
{
	return series->squares ? series->sum / (double)series->runs : series->running_mean;
}

static double freedom_of(const struct series *series)
{
	return (double)series->runs - 1;
}

static double overall_mean(const struct change *change)
{
	const struct series *sides = change->sides;
	return (sides[SIDE_BASE].sum + sides[SIDE_NEW].sum) /
	       (double)(sides[SIDE_BASE].runs + sides[SIDE_NEW].runs);
}

/* Of one run's weight, if each of its events is sampled with a chance of one in the period. */
static double random_variance(const struct series *series, double weight)
{
	return series->sum ? weight * fmax(series->weighted_periods / series->sum - 1, 0) : 0;
}

/*
 * How much of that variance the samples have. It is all, unless the runs agree far better than
 * random samples could: a timer that ticks through long phases of a program is regular, and so are
 * weights that were measured and stored as periods.
 */
static double find_randomness(const struct change *parts, size_t count)
{
	double chi_square = 0, freedom = 0;
	for (size_t i = 0; i < count; i++) {
		for (int side = 0; side < SIDES; side++) {
			const struct series *series = &parts[i].sides[side];
			double expected = random_variance(series, series_mean(series));
			chi_square += expected ? series->squares / expected : 0;
			freedom += expected ? freedom_of(series) : 0;
		}
	}
	if (freedom < LEAST_FREEDOM_TO_REFUTE || chi_square >= freedom)
		return 1;
	/* Chernoff's bound on the chance of so small a ratio. */
	double ratio = chi_square / freedom;
	return pow(ratio * exp(1 - ratio), freedom / 2) < CHANCE_TO_REFUTE ? ratio : 1;
}

/* Even regular samples round a weight to whole periods, where all have the same. */
static double rounding_variance(const struct change *change)
{
	double least = INFINITY, most = 1;
	for (int side = 0; side < SIDES; side++) {
		const struct series *series = &change->sides[side];
		least = series->sum ? fmin(least, series->least_period) : least;
		most = fmax(most, series->most_period);
	}
	return most - least < most * 1e-9 ? (most - 1) * (most - 1) / 4 : 0;
}

/* Of one run: the spread between runs, but never less than the sampling error. */
static double run_variance(const struct change *change, const struct change *total, enum side side,
			   double randomness)
{
	const struct series *own = &change->sides[side];
	const struct series *spread = own->runs > 1 ? own : &change->sides[!side];
	/* Few samples may be chance, so the weight is at least what no change would give. */
	double sampling = random_variance(own->sum ? own : &total->sides[side],
					  fmax(series_mean(own), overall_mean(change)));
	return fmax(spread->squares / fmax(freedom_of(spread), 1),
		    fmax(randomness * sampling, rounding_variance(change)));
}

/*
 * With equally many runs a side this is Welch's test. With few against many, that would rest on
 * the few alone. So the degrees of freedom are those of the pooled variance, and the error is the
 * larger of the pooled and the separate one.
 */
static double find_margin(const struct change *change, const struct change *total,
			  double randomness, double tails)
{
	double separate = 0, squares = 0, squares_noise = 0, freedom = 0, inverse_runs = 0;
	for (int side = 0; side < SIDES; side++) {
		const struct series *series = &change->sides[side];
		double variance = run_variance(change, total, (enum side)side, randomness);
		separate += variance / (double)series->runs;
		inverse_runs += 1 / (double)series->runs;
		freedom += freedom_of(series);
		squares += freedom_of(series) * variance;
		squares_noise += freedom_of(series) * variance * variance;
	}
	if (!separate)
		return 0;
	if (!squares_noise) /* all that is left is sampling error, which is known */
		return student_critical(tails, INFINITY) * sqrt(separate);
	return student_critical(tails, squares * squares / squares_noise) *
	       sqrt(fmax(separate, squares / freedom * inverse_runs));
}

static void judge(struct change *change, const struct change *total, double randomness,
		  double tails)
{
	change->before = series_mean(&change->sides[SIDE_BASE]);
	change->after = series_mean(&change->sides[SIDE_NEW]);
	change->margin = tails > 0 ? find_margin(change, total, randomness, tails) : 0;
	change->is_significant = fabs(change_size(change)) > change->margin;
}

void changes_judge(struct change *total, struct change *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (int side = 0; side < SIDES; side++)
			while (parts[i].sides[side].runs < total->sides[side].runs)
				series_add(&parts[i].sides[side], 0, 1);
	double randomness = find_randomness(parts, count);
	judge(total, total, randomness, FALSE_ALARMS * PART_FOR_TOTAL);
	/*
	 * Bonferroni's correction, by weight, so that many tiny parts take little from the large.
	 * The mean of both sides tells nothing of their difference, so it may set the shares.
	 */
	for (size_t i = 0; i < count; i++) {
		double mean = overall_mean(&parts[i]);
		judge(&parts[i], total, randomness,
		      mean ? FALSE_ALARMS * (1 - PART_FOR_TOTAL) * mean / overall_mean(total) : 0);
	}
}

bool change_is_above(const struct change *change, const struct change *total, uint64_t share)
{
	return change_size(change) * (double)WHOLE_SHARE > (double)share * total->before;
}
