import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_ssl.metrics.intervals import compute_difference_interval, compute_mean_interval

GROUP_COUNTS = [2, 3, 5, 20]
TRIAL_COUNT = 400
# Per-patient Dice: the parameters of a beta distribution, and the probability of a failure with Dice 0.
DISTRIBUTIONS = {
    "nearly_normal": (50, 12, 0),
    "skewed": (5, 1, 0),
    "bimodal": (0.5, 0.3, 0),
    "rare_failures": (90, 10, 0.05),
    "occasional_failures": (90, 10, 0.15),
    "frequent_failures": (20, 5, 0.4),
}


def sample_dice(generator, shape, alpha, beta, failure_probability):
    return generator.beta(alpha, beta, shape) * (generator.random(shape) >= failure_probability)


def sample_group_indices(generator, group_count, size_sigma):
    group_sizes = np.ceil(generator.lognormal(1, size_sigma, group_count)).astype(int)
    return np.repeat(np.arange(group_count), group_sizes)


def compute_coverage(intervals, true_mean):
    return np.mean([lower <= true_mean <= upper for lower, upper in intervals])


def simulate_intervals(distribution, group_count, size_sigma):
    generator = np.random.default_rng(0)
    intervals = []
    for group_dice in sample_dice(generator, (TRIAL_COUNT, group_count), *DISTRIBUTIONS[distribution]):
        group_indices = sample_group_indices(generator, group_count, size_sigma)
        intervals.append(compute_mean_interval(group_dice[group_indices], group_indices))
    return np.array(intervals)


@pytest.mark.parametrize("size_sigma", [0, 1], ids=["equal_groups", "unequal_groups"])
@pytest.mark.parametrize("group_count", GROUP_COUNTS)
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_simulated_coverage_is_at_least_90_percent(distribution, group_count, size_sigma):
    alpha, beta, failure_probability = DISTRIBUTIONS[distribution]
    true_mean = (1 - failure_probability) * alpha / (alpha + beta)
    assert compute_coverage(simulate_intervals(distribution, group_count, size_sigma), true_mean) >= 0.9


@pytest.mark.parametrize("group_count", [*range(2, 21), 50, 100])
def test_exact_coverage_at_the_worst_failure_rate_is_between_90_and_95_percent(group_count):
    failure_rates = np.linspace(0, 1, 2001)
    true_means = 0.9 * (1 - failure_rates)
    coverage = np.zeros_like(failure_rates)
    for failure_count in range(group_count + 1):
        success_count = group_count - failure_count
        lower, upper = compute_mean_interval([0] * failure_count + [0.9] * success_count, np.arange(group_count))
        probability = failure_rates**failure_count * (1 - failure_rates) ** success_count
        coverage += (
            float(math.comb(group_count, failure_count)) * probability * (lower <= true_means) * (true_means <= upper)
        )
    assert 0.9 <= coverage.min() <= 0.95


def test_many_groups_give_the_normal_interval():
    values = np.random.default_rng(0).beta(5, 1, 5000)
    margins = np.array(compute_mean_interval(values, np.arange(5000))) - values.mean()
    assert margins == pytest.approx(np.array([-1.96, 1.96]) * values.std() / 5000**0.5, rel=0.05)


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 500)), min_size=2, max_size=8))
def test_the_interval_contains_the_sample_mean_and_stays_in_range(groups):
    group_dice, group_sizes = np.transpose(groups)
    group_indices = np.repeat(np.arange(len(groups)), group_sizes.astype(int))
    values = group_dice[group_indices]
    lower, upper = compute_mean_interval(values, group_indices)
    assert 0 <= lower <= values.mean() + 1e-12
    assert values.mean() - 1e-12 <= upper <= 1
    assert lower < upper


def test_a_single_group_or_seed_has_no_interval():
    assert compute_mean_interval([0.2, 0.9], np.array([0, 0])) is None
    assert compute_difference_interval(np.eye(2), np.array([0, 0])) is None
    assert compute_difference_interval(np.array([[0.1, 0.2]]), np.array([0, 1])) is None


@pytest.mark.parametrize("seed_count", [2, 3])
@pytest.mark.parametrize("group_count", [*GROUP_COUNTS, 200])
@pytest.mark.parametrize(("rescue_probability", "seed_std"), [(0, 0.04), (0.05, 0), (0.15, 0.02)])
def test_simulated_coverage_of_a_paired_difference(rescue_probability, seed_std, group_count, seed_count):
    generator = np.random.default_rng(0)
    intervals = []
    for _ in range(TRIAL_COUNT):
        # The method gains a little on most patients, and much on those on whom the baseline fails.
        is_rescued = generator.random(group_count) < rescue_probability
        group_effects = np.where(is_rescued, 0.8, 0.02) + generator.normal(0, 0.02, group_count)
        seed_effects = generator.normal(0, seed_std, (seed_count, 1))
        group_indices = sample_group_indices(generator, group_count, size_sigma=0.5)
        noise = generator.normal(0, 0.02, (seed_count, len(group_indices)))
        intervals.append(
            compute_difference_interval(group_effects[group_indices] + seed_effects + noise, group_indices)
        )
    assert compute_coverage(intervals, 0.02 + 0.78 * rescue_probability) >= 0.9
    assert np.abs(intervals).max() <= 1
