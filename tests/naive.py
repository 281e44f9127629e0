"""A slow, obvious twin of every metric and algorithm. It shares no code with the product.

An object is a list of cells, and a cell is (a, b), or (a, b, μ, σ) where there are moments.
"""

import functools
import itertools
import math
import statistics
from collections import Counter

import numpy as np
from scipy import stats
from scipy.integrate import quad
from scipy.spatial import ConvexHull

ROOT_3 = math.sqrt(3)
DEFAULT_ORDER = {"l1": 1, "gowda_diday": 1, "hull_hausdorff": 1}
WITH_MEDOIDS = ("p_distance", "ichino_yaguchi", "gowda_diday", "mutual", "hull_hausdorff")


def objects_of(data):
    parts = [data.lower, data.upper] + ([] if data.mean is None else [data.mean, data.std])
    rows = zip(*(part.tolist() for part in parts), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]


def moments(cell):
    return cell[2:] if len(cell) == 4 else ((cell[0] + cell[1]) / 2, (cell[1] - cell[0]) / 12**0.5)


@functools.cache
def density(pdf, params=None):
    """On [0, 1]."""
    if pdf == "histogram":
        return stats.rv_histogram((params, np.linspace(0, 1, len(params) + 1)), density=False)
    return {
        "uniform": stats.uniform(),
        "normal": stats.norm(0.5, 1 / 6),
        "triangular": stats.triang(0.5),
        "laplace": stats.laplace(0.5, 0.1),
        "beta": stats.beta(*params or (2, 5)),
    }[pdf]


@functools.cache
def mean_of(pdf, params):
    return float(density(pdf, params).mean())


@functools.cache
def integrated_area(pdf, params, ratio, steps=4000):
    """The paper's definition: over many short stretches, the lesser of the two masses."""
    shape, mean = density(pdf, params), mean_of(pdf, params)
    low, high = shape.ppf([1e-14, 1 - 1e-14]) if pdf in ("normal", "laplace") else (0, 1)
    marks = np.linspace(low, high, steps * len(params or "a") + 1) - mean
    marks = np.union1d(marks, ratio * marks)
    # Rounded so that an end stays an end: a density that is infinite there would notice.
    places = ((mean + marks / by).round(14) for by in (1, ratio))
    return np.minimum(*(np.diff(shape.cdf(each)) for each in places)).sum()


def shared_area(pdf, width, other_width, params=None):
    narrow, wide = sorted([width, other_width])
    if narrow == wide:
        return 1
    if narrow == 0:
        return 0
    ratio = narrow / wide
    if pdf == "uniform":
        return ratio
    if pdf == "triangular":
        return 2 * ratio / (1 + ratio)
    if pdf == "laplace":
        return 1 - (1 - ratio) * ratio ** (ratio / (1 - ratio))
    if pdf != "normal":
        return integrated_area(pdf, params, round(ratio, 11), 1000)
    z = math.sqrt(-math.log(ratio) / (1 - ratio**2))
    return 1 - math.erf(z) + math.erf(ratio * z)


def integrated_normal_area(width, other_width):
    """The paper's definition of `shared_area`, with no closed form."""
    first, second = (statistics.NormalDist(0, w / 6) for w in (width, other_width))
    marks = sorted({w / 12 * step for w in (width, other_width) for step in range(20)})
    return 2 * sum(
        quad(lambda x: min(first.pdf(x), second.pdf(x)), a, b, epsabs=1e-14, epsrel=1e-13)[0]
        for a, b in itertools.pairwise(marks)
    )


def term(x, y, name, extent, alpha=0.2, pdf="uniform", params=None, gamma=0.5):
    (a, b), (c, d) = x[:2], y[:2]
    if name == "hausdorff":
        return max(abs(a - c), abs(b - d))
    if name == "l1":
        return abs(a - c) + abs(b - d)
    if name == "l2":
        return math.hypot(a - c, b - d)
    if name == "mu_sigma":
        (mean, std), (other_mean, other_std) = moments(x), moments(y)
        return abs(mean - other_mean) + ROOT_3 * abs(std - other_std)
    if name == "mu_sigma_l2":
        return math.dist(moments(x), moments(y))
    w, v, hull, overlap = b - a, d - c, max(b, d) - min(a, c), max(0, min(b, d) - max(a, c))
    if name == "wasserstein":
        return math.sqrt(((a + b) / 2 - (c + d) / 2) ** 2 + (w / 2 - v / 2) ** 2 / 3)
    if name == "ichino_yaguchi":
        return hull - overlap + gamma * (2 * overlap - w - v)
    if name == "gowda_diday":
        return abs(a - c) / extent + ((abs(w - v) + w + v - 2 * overlap) / hull if hull else 0)
    if name == "mutual":
        return ((w + max(a, c) - min(b, d)) / v + (v + max(a, c) - min(b, d)) / w) / 2
    assert name == "p_distance"
    mean = mean_of(pdf, params)
    position = abs((a + mean * w) - (c + mean * v)) / hull if hull else 0
    return alpha * (1 - shared_area(pdf, w, v, params)) + (1 - alpha) * position


def divisor(cells, scale):
    centres = [(cell[0] + cell[1]) / 2 for cell in cells]
    bounds = [bound for cell in cells for bound in cell[:2]]
    lowers, uppers = (sorted(cell[side] for cell in cells) for side in (0, 1))
    left_out = math.ceil((len(cells) - 1) / 20)
    spread = {
        "robust": max(uppers[-1 - left_out] - lowers[left_out], 0) or max(bounds) - min(bounds),
        "none": 1,
        "range": max(bounds) - min(bounds),
        "centers": statistics.pstdev(centres),
        "bounds": statistics.pstdev(bounds),
    }[scale]
    return spread or 1


def corners(box):
    return np.array(list(itertools.product(*box)))


def pca(boxes, components, method):
    """The intervals, loadings and shares of variance, by listing every corner of every box."""
    listed = corners if method == "vertices" else lambda box: box.mean(axis=1)[None]
    points = np.concatenate([listed(box) for box in boxes])
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    loadings = [axis * np.sign(max(axis, key=abs)) for axis in axes.T[::-1][:components]]
    shadows = [(corners(box) - points.mean(axis=0)) @ np.transpose(loadings) for box in boxes]
    intervals = [np.c_[each.min(axis=0), each.max(axis=0)] for each in shadows]
    return (
        np.array(intervals),
        np.array(loadings),
        variances[::-1][:components] / (sum(variances) or 1),
    )


def fan_of(plane):
    """Directions square to each feature's edge, and evenly between those, at most 16° apart."""
    angles = sorted({math.degrees(math.atan2(y, x)) % 180 for x, y in plane.T if x or y})
    fan = []
    for first, last in itertools.pairwise([*angles, angles[0] + 180]):
        fan += list(np.linspace(first, last, math.ceil((last - first) / 16), endpoint=False))
    return np.c_[-np.sin(np.radians(fan)), np.cos(np.radians(fan))]


def polygon_hausdorff(points, others):
    """The Hausdorff distance between the convex hulls of two sets of points in a plane."""

    def to_hull(point, hull):
        if (hull.equations @ [*point, 1] <= 0).all():
            return 0
        return min(
            math.dist(
                point, a + (b - a) * np.clip((point - a) @ (b - a) / math.dist(a, b) ** 2, 0, 1)
            )
            for a, b in hull.points[hull.simplices]
        )

    hulls = ConvexHull(points), ConvexHull(others)
    return max(
        to_hull(point, other)
        for own, other in (hulls, hulls[::-1])
        for point in own.points[own.vertices]
    )


class Distance:
    """A metric, with its scaling taken from `objects`."""

    def __init__(self, objects, name, order=None, scale="none", weights=None, **options):
        self.name, shapes = name, options.pop("feature_pdfs", None)
        self.options = [options] * len(objects[0])
        if shapes:
            self.options = [options | {"pdf": s["name"], "params": s.get("params")} for s in shapes]
        self.ranges = [divisor(column, "range") for column in zip(*objects, strict=True)]
        self.order = order or DEFAULT_ORDER.get(name, 2)
        self.divisors = [divisor(column, scale) for column in zip(*objects, strict=True)]
        self.weights = weights or [1] * len(self.divisors)
        if name == "hull_hausdorff":
            factors = np.divide(self.weights, self.divisors)
            boxes = np.array(objects)[..., :2] * factors[:, None]
            self.plane = np.zeros((2, len(factors)))
            self.plane[: len(factors)] = pca(boxes, 2, "centers")[1] * factors
            self.fan = fan_of(self.plane) @ self.plane

    def without(self, gaps):
        """Leaves those features out, and keeps the scaling and any plane."""
        self.weights = (self.weights * (1.0 - gaps)).tolist()
        if self.name == "hull_hausdorff":
            self.fan = fan_of(self.plane * ~gaps) @ (self.plane * ~gaps)
        return self

    def by_feature(self, x, y):
        terms = []
        for j, by in enumerate(self.divisors):
            scaled = ([number / by for number in cell] for cell in (x[j], y[j]))
            d = term(*scaled, self.name, self.ranges[j] / by, **self.options[j])
            terms.append(self.weights[j] * d**self.order)
        return terms

    def powered(self, x, y):
        if self.name == "hull_hausdorff":
            ends = [self.fan[..., None] * np.array(each)[:, :2] for each in (x, y)]
            first, second = (np.sort(each).sum(axis=1) for each in ends)
            return abs(first - second).max()
        return sum(self.by_feature(x, y))

    def __call__(self, x, y):
        return self.powered(x, y) ** (1 / self.order)


def matrix(objects, others, **metric):
    distance = Distance(objects, **metric)
    return [[distance(x, y) for y in others] for x in objects]


def nearest(distances, count, within):
    ranked = (
        sorted((d, j) for j, d in enumerate(row) if j != i or not within)[:count]
        for i, row in enumerate(distances)
    )
    return [[j for _, j in row] for row in ranked]


def tree(distances, linkage):
    """Merge the closest two clusters, and update by Lance and Williams, until one is left."""
    count = len(distances)
    sizes = dict.fromkeys(range(count), 1)
    between = {(i, j): distances[i][j] for i, j in itertools.combinations(range(count), 2)}
    merges = []
    for new in range(count, 2 * count - 1):
        s, t = min(between, key=between.get)
        height, ns, nt = between.pop((s, t)), sizes.pop(s), sizes.pop(t)
        for v, nv in sizes.items():
            ds, dt = (between.pop((min(v, side), max(v, side))) for side in (s, t))
            ward = ((nv + ns) * ds**2 + (nv + nt) * dt**2 - nv * height**2) / (nv + ns + nt)
            between[v, new] = {
                "complete": max(ds, dt),
                "single": min(ds, dt),
                "average": (ns * ds + nt * dt) / (ns + nt),
                "weighted": (ds + dt) / 2,
                "ward": math.sqrt(max(ward, 0)),
            }[linkage]
        sizes[new] = ns + nt
        merges.append([s, t, height, ns + nt])
    return merges


def renumber(labels):
    order = list(dict.fromkeys(labels))
    return [order.index(label) for label in labels]


def cut(merges, k):
    labels = list(range(len(merges) + 1))
    for step, (left, right, _, _) in enumerate(merges[: len(labels) - k]):
        labels = [len(labels) + step if label in (left, right) else label for label in labels]
    return renumber(labels)


def _least_of_convex(function, low, high):
    for _ in range(60):
        third = (high - low) / 3
        if function(low + third) < function(high - third):
            high -= third
        else:
            low += third
    return (low + high) / 2


def _best_centre_and_spread(centres, spreads):
    """For a given spread, the best centre is a centre, or the low point of a piece between two."""

    def best_at(y):
        gaps = [abs(spread - y) for spread in spreads]
        ranked = sorted(zip(centres, gaps, strict=True))
        pulls = (
            sum(c - gap if i < below else c + gap for i, (c, gap) in enumerate(ranked))
            for below in range(len(ranked) + 1)
        )
        candidates = centres + [pull / len(ranked) for pull in pulls]
        return min((sum((abs(x - c) + gap) ** 2 for c, gap in ranked), x) for x in candidates)

    y = _least_of_convex(lambda y: best_at(y)[0], min(spreads), max(spreads))
    return best_at(y)[1], y


def prototype_cell(cells, name, order, prototype="optimal"):
    if name not in ("mu_sigma", "mu_sigma_l2"):
        cells = [cell[:2] for cell in cells]
    if prototype == "optimal" and name in ("l1", "l2", "wasserstein"):
        middle = statistics.median if name == "l1" else statistics.fmean
        return middle(cell[0] for cell in cells), middle(cell[1] for cell in cells)
    means, stds = map(list, zip(*map(moments, cells), strict=True))
    if prototype == "pooled":
        mean = statistics.fmean(means)
        std = math.sqrt(statistics.fmean(s**2 + (m - mean) ** 2 for m, s in map(moments, cells)))
    elif name == "mu_sigma_l2":
        mean, std = statistics.fmean(means), statistics.fmean(stds)
    elif order == 1:
        mean, std = statistics.median(means), statistics.median(stds)
    else:
        mean, spread = _best_centre_and_spread(means, [ROOT_3 * std for std in stds])
        std = spread / ROOT_3
    return mean - ROOT_3 * std, mean + ROOT_3 * std


def prototype_of(members, distance, prototype="optimal"):
    if distance.name in WITH_MEDOIDS:
        medoid = min(members, key=lambda x: sum(distance.powered(x, y) for y in members))
        return [cell[:2] for cell in medoid]
    columns = zip(*members, strict=True)
    return [prototype_cell(cells, distance.name, distance.order, prototype) for cells in columns]


def members_of(objects, labels, label):
    return [x for x, own in zip(objects, labels, strict=True) if own == label]


def kmeans(objects, distance, init, prototype="optimal", max_iter=300):
    """Labels, J and iterations, for starts that never empty a cluster."""
    prototypes, labels = [objects[index] for index in init], None
    for iteration in range(max_iter + 1):
        costs = [[distance.powered(x, y) for y in prototypes] for x in objects]
        previous, labels = labels, [row.index(min(row)) for row in costs]
        if labels == previous or iteration == max_iter:
            break
        groups = (members_of(objects, labels, label) for label in range(len(init)))
        prototypes = [prototype_of(members, distance, prototype) for members in groups]
    return renumber(labels), sum(map(min, costs)), iteration


def adapted(factors, sums):
    live = [j for j, total in enumerate(sums) if total > 0]
    level = statistics.geometric_mean([factors[j] * sums[j] for j in live] or [1])
    return [level / sums[j] if j in live else factor for j, factor in enumerate(factors)]


def _adapt_all(factors, sums, adaptive):
    if adaptive == "global":
        sums = [np.sum(sums, axis=0)] * len(sums)
    return list(map(adapted, factors, sums, strict=True)) if adaptive else factors


def adaptive_kmeans(objects, distance, init, adaptive):
    """Labels, J, and each cluster's weights, for starts that never empty a cluster."""
    prototypes, labels = [objects[index] for index in init], None
    factors = [[1] * len(objects[0])] * len(init)
    while True:
        pairs = list(zip(factors, prototypes, strict=True))
        costs = [[np.dot(own, distance.by_feature(x, y)) for own, y in pairs] for x in objects]
        previous, labels = labels, [row.index(min(row)) for row in costs]
        if labels == previous:
            weights = [factors[label] for label in dict.fromkeys(labels)]
            return renumber(labels), sum(map(min, costs)), weights
        groups = [members_of(objects, labels, label) for label in range(len(init))]
        prototypes = [prototype_of(members, distance) for members in groups]
        sums = [
            np.sum([distance.by_feature(x, y) for x in members], axis=0)
            for members, y in zip(groups, prototypes, strict=True)
        ]
        factors = _adapt_all(factors, sums, adaptive)


def memberships(costs, m):
    return np.array(
        [
            [1 / sum((own / row) ** (1 / (m - 1))) for own in row] if row.all() else row == 0
            for row in costs
        ]
    )


def fuzzy(objects, distance, init, m, adaptive, iterations):
    """Memberships and J, with the clusters in the order of `init`."""
    prototypes, factors = [objects[index] for index in init], [[1] * len(objects[0])] * len(init)
    for _ in range(iterations + 1):
        terms = np.array([[distance.by_feature(x, y) for y in prototypes] for x in objects])
        costs = (terms * factors).sum(axis=2)
        shares = memberships(costs, m)
        factors = _adapt_all(factors, (shares[..., None] ** m * terms).sum(axis=0), adaptive)
        prototypes = [np.average(objects, 0, column**m) for column in shares.T]
    return shares, (shares**m * costs).sum()


def quadratic_kmeans(first, second, init, is_global, m, iterations):
    """Memberships, J and matrices. Each object is two vectors, such as its a and its b.

    Without `m` the memberships are 0 or 1. Matrices follow the prototypes that were last measured
    if it is fuzzy, and else the new ones.
    """
    prototypes = [(first[at], second[at]) for at in init]
    matrices = [np.eye(first.shape[1])] * len(init)

    def differences(prototype):
        return zip(first - prototype[0], second - prototype[1], strict=True)

    for _ in range(iterations + 1):
        costs = np.array(
            [
                [a @ matrix @ a + b @ matrix @ b for a, b in differences(prototype)]
                for prototype, matrix in zip(prototypes, matrices, strict=True)
            ]
        ).T
        shares = memberships(costs, m) if m else np.eye(len(init))[costs.argmin(axis=1)]
        weights = shares.T ** (m or 1)
        found = shares, (weights.T * costs).sum(), matrices
        means = [(np.average(first, 0, row), np.average(second, 0, row)) for row in weights]
        scatters = [
            sum(
                w * (np.outer(a, a) + np.outer(b, b))
                for w, (a, b) in zip(row, differences(y), strict=True)
            )
            for row, y in zip(weights, prototypes if m else means, strict=True)
        ]
        scatters = [sum(scatters)] * len(init) if is_global else scatters
        matrices = [np.linalg.det(q) ** (1 / len(q)) * np.linalg.inv(q) for q in scatters]
        prototypes = means
    return found


def kernel_fuzzy(objects, distance, init, m, width, iterations):
    """Memberships, J and s, with the clusters in the order of `init`."""
    squares = [distance.powered(x, y) for x, y in itertools.combinations(objects, 2)]
    width = width or math.sqrt(np.quantile(squares, [0.1, 0.9]).mean() / 2)
    prototypes = [objects[index] for index in init]
    for _ in range(iterations + 1):
        costs = np.array([[distance.powered(x, y) for y in prototypes] for x in objects])
        kernel = np.exp(-costs / (2 * width**2))
        shares = memberships(1 - kernel, m)
        prototypes = [np.average(objects, 0, column) for column in (shares**m * kernel).T]
    return shares, (shares**m * (1 - kernel)).sum(), width


def leaders(distances, lower, upper):
    """Labels, leaders and boundaries, from a matrix of `distances`."""
    labels, found, boundary = [], [], []
    for index, row in enumerate(distances):
        if all(row[leader] > upper for leader in found):
            found.append(index)
        own = [row[leader] for leader in found]
        labels.append(own.index(min(own)))
        near = [label for label, d in enumerate(own) if d <= upper and label != labels[-1]]
        boundary.append(near if min(own) > lower else [])
    return labels, found, boundary


def pam(costs, init):
    """The medoids and J: each object in turn replaces the medoid that it best can, if J falls."""

    def criterion(medoids):
        return sum(min(row[medoid] for medoid in medoids) for row in costs)

    medoids, idle = list(init), 0
    for candidate in itertools.cycle(range(len(costs))):
        swaps = ([*medoids[:at], candidate, *medoids[at + 1 :]] for at in range(len(medoids)))
        best = min(swaps, key=criterion)
        if criterion(best) < criterion(medoids) * (1 - 1e-12):
            medoids, idle = best, 0
        elif (idle := idle + 1) == len(costs):
            break
    return medoids, criterion(medoids)


def mixture(points, labels, width, is_tied, shrinkage, iterations):
    """Memberships after EM from `labels`. Columns vary together within blocks of that `width`."""
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    blocks = np.arange(points.shape[1]) // width
    shares, prior = np.eye(max(labels) + 1)[labels].T, None
    for _ in range(iterations + 1):
        means = [np.average(points, axis=0, weights=row) for row in shares]
        scatters = [
            sum(share * np.outer(x - mean, x - mean) for share, x in zip(row, points, strict=True))
            for row, mean in zip(shares, means, strict=True)
        ]
        prior = np.diag(np.diag(sum(scatters))) / len(points) if prior is None else prior
        densities = []
        for row, mean, scatter in zip(shares, means, scatters, strict=True):
            scatter, size = (sum(scatters), len(points)) if is_tied else (scatter, row.sum())
            covariance = (scatter + shrinkage * width * prior) / (size + shrinkage * width)
            covariance = covariance * (blocks[:, None] == blocks) + 1e-6 * np.eye(len(blocks))
            densities.append(row.mean() * stats.multivariate_normal(mean, covariance).pdf(points))
        shares = densities / np.sum(densities, axis=0)
    return shares.T


def spectral_places(distances, neighbors, k):
    """Each object's direction among the k leading eigenvectors of the normalised graph."""
    links = np.zeros((len(distances), len(distances)))
    for i, row in enumerate(nearest(distances, neighbors, within=True)):
        for j in row:
            links[i, j] += 1
            links[j, i] += 1
    degrees = links.sum(axis=1)
    vectors = np.linalg.eigh(links / np.sqrt(np.outer(degrees, degrees)))[1][:, -k:]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def stability(labels, resampled):
    """`resampled` has, for each resample, the label of each object that was drawn."""
    found = []
    for label in sorted(set(labels)):
        best = []
        for again in resampled:
            own = {i for i in again if labels[i] == label}
            others = [{i for i in again if again[i] == name} for name in set(again.values())]
            best += [max(len(own & other) / len(own | other) for other in others)] * bool(own)
        found.append(statistics.fmean(best))
    return found


def modularity(neighbors, labels):
    links = [(i, j) for i, row in enumerate(neighbors) for j in row]
    ends = Counter(labels[i] for link in links for i in link)
    inside = sum(labels[i] == labels[j] for i, j in links) / len(links)
    return inside - sum((count / (2 * len(links))) ** 2 for count in ends.values())


def discriminant(x, rule):
    """The label that the JSON of a `rule` gives the object `x`, whose gaps are NaN."""
    columns = []
    for j, cell in enumerate(x):
        mean, std = moments(cell)
        skew = (mean - (cell[0] + cell[1]) / 2) / (cell[1] - cell[0])
        traits = [
            (mean - rule["origin"][j]) / rule["unit"][j],
            (std / rule["unit"][j]) ** 0.5,
            skew,
        ]
        least, greatest = np.transpose(rule["limits"][j])
        margin = np.maximum(greatest - least, 1) * (greatest > least)
        traits = np.clip(traits, least - margin, greatest + margin)
        shares = stats.norm(traits[0], math.hypot(traits[1] ** 2, 0.2)).cdf(rule["knots"][j])
        columns += [*traits, *shares]
    there, factors = ~np.isnan(columns), np.array(rule["factors"])
    covariance = (np.diag(rule["noise"]) + factors.T @ factors)[there][:, there]
    offsets = [np.subtract(columns, mean)[there] for mean in rule["means"]]
    return int(np.argmin([offset @ np.linalg.solve(covariance, offset) for offset in offsets]))


def entropy(labels, classes):
    total = 0
    for label in set(labels):
        members = members_of(classes, labels, label)
        shares = [count / len(members) for count in Counter(members).values()]
        total -= len(members) * sum(share * math.log(share) for share in shares)
    return total / len(labels) / math.log(len(set(classes)))


def adjusted_rand(labels, classes):
    pairs = list(itertools.combinations(range(len(labels)), 2))
    by_label = {(i, j) for i, j in pairs if labels[i] == labels[j]}
    by_class = {(i, j) for i, j in pairs if classes[i] == classes[j]}
    chance = len(by_label) * len(by_class) / len(pairs)
    return (len(by_label & by_class) - chance) / ((len(by_label) + len(by_class)) / 2 - chance)


def accuracy(labels, classes):
    clusters, counts = list(set(labels)), Counter(zip(labels, classes, strict=True))
    names = list(set(classes)) + [None] * max(0, len(clusters) - len(set(classes)))
    matchings = itertools.permutations(names, len(clusters))
    best = max(sum(counts[pair] for pair in zip(clusters, m, strict=True)) for m in matchings)
    return best / len(labels)


def silhouette(distances, labels):
    widths = []
    for row, own in zip(distances, labels, strict=True):
        mates = members_of(row, labels, own)
        inside = sum(mates) / max(1, len(mates) - 1)
        outside = min(statistics.fmean(members_of(row, labels, o)) for o in set(labels) - {own})
        larger = max(inside, outside)
        widths.append((outside - inside) / larger if len(mates) > 1 and larger else 0)
    return statistics.fmean(widths)


def dunn(distances, labels):
    pairs = list(itertools.combinations(range(len(labels)), 2))
    apart = min(distances[i][j] for i, j in pairs if labels[i] != labels[j])
    return apart / max(distances[i][j] for i, j in pairs if labels[i] == labels[j])


def davies_bouldin(groups, distance):
    prototypes = [prototype_of(members, distance) for members in groups]
    clusters = [
        (y, statistics.fmean(distance(x, y) for x in members))
        for y, members in zip(prototypes, groups, strict=True)
    ]
    return statistics.fmean(
        max((scatter + other) / distance(x, y) for y, other in clusters if y is not x)
        for x, scatter in clusters
    )


def calinski_harabasz(groups, distance):
    def squares(objects):
        return sum(distance(x, y) ** 2 for x, y in itertools.combinations(objects, 2)) / len(
            objects
        )

    everyone = list(itertools.chain(*groups))
    if distance.name in WITH_MEDOIDS:
        within = sum(map(squares, groups))
        between = max(0, squares(everyone) - within)
    else:
        stand_ins = [
            y for members in groups for y in [prototype_of(members, distance)] * len(members)
        ]
        within = sum(distance(x, y) ** 2 for x, y in zip(everyone, stand_ins, strict=True))
        between = squares(stand_ins)
    return between / (len(groups) - 1) / (within / (len(everyone) - len(groups)))


def filled_from_neighbors(objects):
    """Objects in which a cell may be None, with each such cell the mean of its 5 nearest."""
    columns = [[cell for cell in column if cell] for column in zip(*objects, strict=True)]
    ranges = [max(c[1] for c in column) - min(c[0] for c in column) or 1 for column in columns]

    def nearness(x, y):
        shared = [
            (moments(a), moments(b), r) for a, b, r in zip(x, y, ranges, strict=True) if a and b
        ]
        terms = [((abs(a[0] - b[0]) + ROOT_3 * abs(a[1] - b[1])) / r) ** 2 for a, b, r in shared]
        return statistics.fmean(terms) if terms else math.inf

    def filled(x, feature):
        donors = [y for y in objects if y[feature] and nearness(x, y) < math.inf]
        nearest = sorted(donors, key=lambda y: nearness(x, y))[:5]
        return tuple(map(statistics.fmean, zip(*(y[feature] for y in nearest), strict=True)))

    return [[cell or filled(x, j) for j, cell in enumerate(x)] for x in objects if any(x)]


def separation(values, labels):
    """The share of the variance of `values` that lies between the clusters."""
    within = sum(
        statistics.pvariance(part) * len(part)
        for part in (members_of(values, labels, label) for label in set(labels))
    )
    return 1 - within / (statistics.pvariance(values) * len(values))


def assign(x, model, distance):
    """The label of the nearest exemplar or prototype, and the distance to its prototype."""
    prototypes = objects_of(model.prototypes)
    labelled = list(enumerate(prototypes))
    if model.exemplars:
        labelled[:0] = zip(model.exemplar_labels, objects_of(model.exemplars), strict=True)
    label, _ = min(labelled, key=lambda pair: distance(x, pair[1]))
    return label, distance(x, prototypes[label])
