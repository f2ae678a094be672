"""Union-find. SciPy has one, but importing it costs as much as hundreds of images."""

from collections import defaultdict


class DisjointSets:
    """The indices below `count`, each in a set of its own until it is merged with another."""

    def __init__(self, count: int) -> None:
        self._parents = list(range(count))
        self._sizes = [1] * count

    def merge(self, one: int, other: int) -> None:
        small, large = sorted((self._root(one), self._root(other)), key=self._sizes.__getitem__)
        if small != large:
            self._parents[small] = large
            self._sizes[large] += self._sizes[small]

    def connected(self, one: int, other: int) -> bool:
        return self._root(one) == self._root(other)

    def size_of(self, index: int) -> int:
        return self._sizes[self._root(index)]

    def subsets(self) -> list[list[int]]:
        """Return each set's indices, in rising order."""
        members = defaultdict(list)
        for index in range(len(self._parents)):
            members[self._root(index)].append(index)
        return list(members.values())

    def _root(self, index: int) -> int:
        while (parent := self._parents[index]) != index:
            index = parent
        return index
