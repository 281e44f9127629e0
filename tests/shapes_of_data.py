"""Simulated data whose right answer is known. Each function draws one set, of some size."""

import numpy as np

import spanwise as sw


def _intervals(random, centres, classes=None):
    """With widths that carry no groups: even, skewed, constant, or growing together."""
    shape = centres.shape
    widths = [
        random.uniform(0.5, 1.5, shape),
        random.gamma(2, size=shape),
        np.ones(shape),
        random.lognormal(0, 0.4, (len(centres), 1)) * random.uniform(0.8, 1.2, shape),
    ][random.integers(4)]
    return sw.Intervals(centres - widths / 2, centres + widths / 2, classes=classes)


def _shape(random):
    return random.choice([30, 60, 100, 200, 500]), random.choice([1, 2, 3, 4, 6, 12, 24])


def _parted(random, k, features, sizes):
    """Centres and classes. The nearest two of `k` groups are 8 to 30 deviations apart."""
    side = int(np.ceil(k ** (1 / features))) + 1
    cells = random.choice(side**features, k, replace=False)
    means = np.transpose(np.unravel_index(cells, [side] * features))
    means = means + random.uniform(-0.15, 0.15, means.shape)
    gaps = np.linalg.norm(means[:, None] - means, axis=2)[np.triu_indices(k, 1)]
    classes = np.arange(k * random.choice(sizes)) % k
    noise = random.normal(size=(len(classes), features))
    return means[classes] * random.choice([8, 12, 30]) / gaps.min() + noise, classes


def _summed_up(records, classes=None):
    moments = records.mean(axis=-1), records.std(axis=-1, ddof=1)
    return sw.Intervals(records.min(axis=-1), records.max(axis=-1), *moments, classes=classes)


def normal_cloud(random):
    return _intervals(random, random.normal(size=_shape(random)))


def uniform_cloud(random):
    return _intervals(random, random.uniform(0, 10, _shape(random)))


def slanted_cloud(random):
    centres = random.normal(size=_shape(random))
    return _intervals(random, centres @ random.normal(size=[centres.shape[1]] * 2))


def rounded_cloud(random):
    lower = random.normal(0, 1.5, _shape(random)).round()
    return sw.Intervals(lower, lower + random.integers(3, size=lower.shape))


def cloud_of_records(random):
    return _summed_up(random.normal(size=(*_shape(random), random.choice([3, 5, 30]))))


def cloud_of_ratings(random):
    return _summed_up(random.integers(1, 4, (*_shape(random), random.choice([3, 5, 30]))))


def groups_of_ratings(random):
    """Nearly all have the same bounds, and only their means differ."""
    classes = np.arange(150) % 3
    shape = 150, random.choice([1, 3, 12]), 400
    return _summed_up(random.binomial(3, 0.3 + 0.2 * classes[:, None, None], shape), classes)


def twenty_five_groups(random):
    return _intervals(random, *_parted(random, 25, random.choice([2, 3, 6, 12]), [4, 8, 20, 40]))


def groups_by_width(random):
    classes = np.arange(random.choice([90, 300])) % random.integers(2, 5)
    centres = random.normal(0, random.choice([0.3, 5]), (len(classes), random.choice([1, 3, 12])))
    radii = 2.0 ** classes[:, None] * random.lognormal(0, 0.08, centres.shape)
    return sw.Intervals(centres - radii, centres + radii, classes=classes)


def groups_by_skew(random):
    """Records with the same mean and variance, whose long tail is to one side or the other."""
    classes = np.arange(random.choice([60, 300])) % 2
    shape = len(classes), random.choice([1, 3, 12])
    tails = (random.gamma(2, size=(*shape, 100)) - 2) * (2 * classes[:, None, None] - 1)
    return _summed_up(tails + random.normal(0, random.choice([0.1, 3]), (*shape, 1)), classes)


def groups_with_a_typo(random):
    data = _intervals(random, *_parted(random, 5, random.choice([3, 6, 12]), [20, 40, 100]))
    bounds = data.bounds.copy()
    bounds[7, 0, random.integers(2) :] += 100 * np.ptp(bounds[:, 0])
    return sw.Intervals.from_pairs(bounds, classes=data.classes)


def groups_among_noise(random):
    """Half of the features are noise, and units run from 0.01 to 100."""
    centres, classes = _parted(random, random.integers(3, 7), random.choice([2, 3, 6]), [25, 100])
    data = _intervals(random, np.c_[centres, random.normal(0, 3, centres.shape)])
    units = 10 ** random.uniform(-2, 2, (data.n_features, 1))
    return sw.Intervals.from_pairs(data.bounds * units, classes=classes)


def slanted_groups(random):
    """Long and parallel, so that k-means cuts across them."""
    classes = np.arange(300) % random.integers(2, 4)
    along, across = random.normal(0, 10, 300), random.normal(8 * classes)
    return _intervals(random, np.c_[along + across, along - across], classes)


CLOUDS = [
    normal_cloud,
    uniform_cloud,
    slanted_cloud,
    rounded_cloud,
    cloud_of_records,
    cloud_of_ratings,
]
GROUPS = [
    twenty_five_groups,
    groups_by_width,
    groups_by_skew,
    groups_with_a_typo,
    groups_among_noise,
    slanted_groups,
    groups_of_ratings,
]
