"""Branch and bound for preserved-site folds, a whole level of the tree at a time.

Sites are placed largest first. A node is the table of counts per fold and class so far, so nodes that
differ only in the order of their folds, or in which sites made up the counts, are one node. A pass keeps
the `width` most promising nodes of each level. Its answer is proved once no node dropped for want of room
has a lower bound below it; until then the next pass is wider, and prunes with that answer.

The cost of a split is the objective, plus a penalty above any objective for each class that misses a fold
although it is found at enough sites. Arrays of nodes have the shape (folds, classes, nodes).
"""

import numpy as np

_FIRST_WIDTH = 32
_WIDENING = 8
_MOST_CELLS_AT_ONCE = 20_000_000  # bounds memory
_CELLS_IN_CACHE = 160_000


def search(counts: np.ndarray, k: int, budget: int) -> tuple[np.ndarray, int]:
    """The best split found (a fold for each site) and a lower bound on the cost of any split.

    `counts` is sites × classes with no empty site. `budget` caps the cells (nodes × folds × classes)
    that the widest pass may visit.
    """
    order = np.argsort(-(counts**2).sum(axis=1), kind="stable")
    tree = _Tree(counts[order], k)
    widest = max(1, min(budget // len(counts), _MOST_CELLS_AT_ONCE) // (counts.shape[1] * k * k))
    best, best_cost, bound = np.empty(0, int), np.iinfo(np.int64).max, 0
    width = min(_FIRST_WIDTH, widest)
    while True:
        found, lowest_dropped = tree.descend(width, best_cost)
        if found is not None:
            best, best_cost = found, cost(tree.counts, found, k)
        bound = max(bound, min(best_cost, lowest_dropped))
        if bound == best_cost or width == widest:
            return best[np.argsort(order)], bound
        width = min(width * _WIDENING, widest)


def fold_counts(counts: np.ndarray, fold_of_site: np.ndarray, k: int) -> np.ndarray:
    """Counts per fold and class."""
    return (fold_of_site == np.arange(k)[:, None]) @ counts


def objective(counts: np.ndarray, fold_of_site: np.ndarray, k: int) -> int:
    """Σ over folds and classes of (k × count − class total)²."""
    return int(((k * fold_counts(counts, fold_of_site, k) - counts.sum(axis=0)) ** 2).sum())


def coverable(counts: np.ndarray, k: int) -> np.ndarray:
    """Whether each class is found at enough sites to be in every fold."""
    return np.count_nonzero(counts, axis=0) >= k


def penalty(counts: np.ndarray, k: int) -> int:
    """More than the objective of any split."""
    return k * k * int((counts.sum(axis=0) ** 2).sum())


def cost(counts: np.ndarray, fold_of_site: np.ndarray, k: int) -> int:
    incomplete = (fold_counts(counts, fold_of_site, k) == 0).any(axis=0) & coverable(counts, k)
    return objective(counts, fold_of_site, k) + penalty(counts, k) * int(incomplete.sum())


class _Tree:
    def __init__(self, counts: np.ndarray, k: int) -> None:
        self.counts, self.k = counts, k
        self.totals = counts.sum(axis=0)
        self.coverable = coverable(counts, k)
        self.penalty = penalty(counts, k)
        # For a count and for its square. Narrow integers are faster, and do for all but vast cohorts.
        is_small = self.totals.sum() < 2**14
        self.narrow: type = np.int16 if is_small else np.int32
        self.wide: type = np.int32 if is_small else np.int64
        rng = np.random.default_rng(0)
        self.salts = [rng.integers(2**63, size=(size,)) | 1 for size in (counts.shape[1], k)]

    def descend(self, width: int, to_beat: int) -> tuple[np.ndarray | None, int]:
        """One pass: a split that costs less than `to_beat`, if found, and the lowest bound dropped."""
        k = self.k
        nodes: np.ndarray = np.zeros((k, self.counts.shape[1], 1), self.narrow)
        lowest_dropped = to_beat
        kept_children = []
        for level, site in enumerate(self.counts):
            parents = nodes.shape[2]
            children = np.tile(nodes, k)
            for fold in range(k):
                children[fold, :, fold * parents : (fold + 1) * parents] += site[:, None].astype(self.narrow)
            parts = np.array_split(children, -(-children.size // _CELLS_IN_CACHE), axis=2)
            bounds = np.concatenate([self._bounds(part, self.counts[level + 1 :]) for part in parts])
            kept = np.flatnonzero(bounds < to_beat)
            if not kept.size:
                return None, lowest_dropped
            kept = kept[_distinct(children.take(kept, axis=2), *self.salts)]
            if kept.size > width:
                kept = kept[np.lexsort((self._unevenness(children.take(kept, axis=2)), bounds[kept]))]
                lowest_dropped = min(lowest_dropped, int(bounds[kept[width]]))
                kept = kept[:width]
            nodes = children.take(kept, axis=2)
            kept_children.append((kept, parents))

        node = int(bounds[kept].argmin())
        folds = []
        for kept, parents in reversed(kept_children):
            fold, node = divmod(int(kept[node]), parents)
            folds.append(fold)
        return np.array(folds[::-1]), lowest_dropped

    def _unevenness(self, nodes: np.ndarray) -> np.ndarray:
        """Breaks ties between bounds. A rare class weighs more, as few sites are left to even it out."""
        weights = 1 / np.maximum(self.totals, 1)
        return np.einsum("fcn,fcn,c->n", nodes, nodes, weights)

    def _bounds(self, nodes: np.ndarray, unplaced: np.ndarray) -> np.ndarray:
        """The least cost that each node could reach; exact when no site is left.

        Each class is solved alone: its largest unplaced site goes whole to its lightest fold, and its
        other patients are poured, one by one, into whichever fold is lightest.
        """
        k = self.k
        loads = _sorted_by_fold(nodes)
        sites_left = np.minimum(np.count_nonzero(unplaced, axis=0), k)
        stranded = np.flatnonzero(self.coverable & (sites_left < k))
        incomplete = sum(loads[sites_left[column]][column] == 0 for column in stranded)

        largest = unplaced.max(axis=0, initial=0)
        loads[0] = loads[0] + largest[:, None].astype(self.narrow)
        for lower in range(k - 1):
            _order_pair(loads, lower)
        volume = (unplaced.sum(axis=0) - largest)[:, None].astype(self.narrow) + loads[0]
        level = volume
        for filled in range(1, k):
            volume = volume + loads[filled]
            level = np.minimum(level, volume // (filled + 1))
        by_class = np.zeros(level.shape, self.wide)
        for load in loads:
            load = np.maximum(load, level)
            volume = volume - load
            by_class += np.multiply(load, load, dtype=self.wide)
        by_class += np.multiply(volume, 2 * level + 1, dtype=self.wide)
        squares = by_class.sum(axis=0, dtype=np.int64)

        bounds = k * k * squares - k * int(self.totals @ self.totals) + self.penalty * incomplete
        if len(unplaced) < k:
            bounds[(~nodes.any(axis=1)).sum(axis=0) > len(unplaced)] = np.iinfo(np.int64).max
        return bounds


def _distinct(nodes: np.ndarray, class_salt: np.ndarray, fold_salt: np.ndarray) -> np.ndarray:
    """The first of each set of nodes that hold the same folds in any order, known by a 64-bit hash."""
    fold_hashes = _sorted_by_fold(np.einsum("fcn,c->fn", nodes, class_salt))
    hashes = np.einsum("fn,f->n", fold_hashes, fold_salt)
    # np.unique would give the same, but through a stable sort, which is several times slower.
    order = hashes.argsort()
    starts = np.flatnonzero(np.append(True, np.diff(hashes[order])))
    return np.sort(np.minimum.reduceat(order, starts))


def _sorted_by_fold(values: np.ndarray) -> list[np.ndarray]:
    """Sorted along the first axis by an insertion network, which for so short an axis beats `np.sort`."""
    ordered = list(values)
    for unsorted in range(1, len(ordered)):
        for lower in reversed(range(unsorted)):
            _order_pair(ordered, lower)
    return ordered


def _order_pair(values: list[np.ndarray], lower: int) -> None:
    pair = values[lower : lower + 2]
    values[lower : lower + 2] = np.minimum(*pair), np.maximum(*pair)
