"""Which nodes keep failing. Each `loopd start` begins with none excluded."""

from collections import defaultdict

# When this many nodes have failed with no success in between, the config is the likelier cause.
MOST_IN_A_ROW = 3


class Nodes:
    def __init__(self, exclude_after: int) -> None:
        self.excluded: dict[str, str] = {}
        """The last failure of each."""
        self._exclude_after = exclude_after
        self._failures: defaultdict[str, set[object]] = defaultdict(set)
        self._excluded_in_a_row = 0

    @property
    def may_be_to_blame(self) -> bool:
        return self._excluded_in_a_row < MOST_IN_A_ROW

    def blame(self, node: str, failure: str, origin: object = None) -> bool:
        """True if this failure excludes the node. Those of one `origin`, a route or a lost job, count once."""
        self._failures[node].add(origin or object())
        if node in self.excluded or len(self._failures[node]) < self._exclude_after or not self.may_be_to_blame:
            return False
        self.excluded[node] = failure
        self._excluded_in_a_row += 1
        return True

    def record_success(self, node: str) -> None:
        if node not in self.excluded:
            self._failures.pop(node, None)
            self._excluded_in_a_row = 0
