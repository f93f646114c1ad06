"""What a kernel is made of. Its body is a tree of lines, so a failure is reduced by deleting nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace


@dataclass(frozen=True)
class Node:
    """A line, or the head of a block."""

    text: str
    body: tuple["Node", ...] | None = None
    # Without this condition the source itself would raise a floating-point exception.
    protects: bool = False


def block(head: str, *body: Node) -> Node:
    return Node(head, body)


def smaller(nodes: tuple[Node, ...]) -> Iterator[tuple[Node, ...]]:
    """Each tree that lacks one node, or one condition."""
    for at, node in enumerate(nodes):
        before, after = nodes[:at], nodes[at + 1 :]
        yield before + after
        if node.body is not None:
            if node.text.startswith("if") and not node.protects:
                yield before + node.body + after
            for body in smaller(node.body):
                yield (*before, replace(node, body=body), *after)


@dataclass(frozen=True)
class Table:
    """An array of the program's own, in place of one that the driver supplies."""

    array: str
    # A declaration specifier, or "" for an external definition.
    storage: str
    # How the nest gets its address: see `surroundings.ROUTES`.
    route: str


@dataclass(frozen=True)
class Surroundings:
    """What stands around a nest in C. Every field is a tuple, and empty means plain."""

    # At most one key of `c_source.LINKAGES`.
    linkage: tuple[str, ...] = ()
    tables: tuple[Table, ...] = ()
    # The scalars that are global, each with its declaration specifier.
    scalars: tuple[tuple[str, str], ...] = ()
    # The sizes that the caller passes as constants.
    constants: tuple[tuple[str, int], ...] = ()
    # Further calls of the kernel, each with constants of its own.
    calls: tuple[tuple[tuple[str, int], ...], ...] = ()
    # Static definitions that take names from libc. All kernels of a file have the same.
    namesakes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kernel:
    seed: int
    element: str
    index: str
    rank: int
    limit: int
    restrict: bool
    inlined: bool
    body: tuple[Node, ...]
    layouts: tuple[tuple[str, str], ...] = ()
    # The constants that the caller passes for `alpha` and `beta`. With "" the driver picks the value.
    factors: tuple[str, str] = ("", "")
    # For each array a letter that `data.c` knows. With "" all have ordinary values, and may overlap.
    data: str = ""
    surroundings: Surroundings = Surroundings()

    @property
    def is_real(self) -> bool:
        return self.element in ("float", "double")

    @property
    def row(self) -> int:
        """No subscript reaches this."""
        return 2 * self.limit + 8

    def simpler(self) -> Iterator["Kernel"]:
        """Each kernel that lacks one part of this one."""
        for field in fields(self.surroundings):
            parts = getattr(self.surroundings, field.name)
            for at in range(len(parts)):
                fewer = {field.name: parts[:at] + parts[at + 1 :]}
                yield replace(self, surroundings=replace(self.surroundings, **fewer))
        for body in smaller(self.body):
            yield replace(self, body=body)
        if any(self.factors):
            yield replace(self, factors=("", ""))
