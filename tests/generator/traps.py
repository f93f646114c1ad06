"""Nests that raise no floating-point exception, but would with one operation more than the source's.

`x` comes from `a` and `y` from `d`. Only `c` is written, so the operands keep the kinds of value
that `data.c` gave them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from nests import Indices, Writer, start
from tree import Kernel, Node, block


@dataclass(frozen=True)
class Hazard:
    # The kinds of data in `a` and in `d`.
    data: str
    term: str
    # What must hold for the term to be safe.
    condition: str = ""


HAZARDS = [
    # A lane that is padded with zeros divides by zero, or leaves a function's domain.
    *[Hazard("op", "{x} / {y}")] * 3,
    Hazard("po", "{y} / {x}"),
    Hazard("pp", "({x} - {y}) / ({x} + {y})"),
    Hazard("op", "{x} * (alpha / {y})"),
    Hazard("op", "{x} * (T)__builtin_sqrt({y} - (T)0.25)"),
    Hazard("op", "{x} / (T)__builtin_sqrt({y})"),
    Hazard("op", "{x} * (T)__builtin_log({y})"),
    # It multiplies an infinity by zero.
    Hazard("ip", "{x} * {y}"),
    Hazard("pi", "{x} * {y}"),
    # It overflows, and so does a lane with a stale or a wrong operand.
    Hazard("hh", "({x} - {y}) * ({x} - {y})"),
    Hazard("oh", "{x} * (({y} - LARGE) * ({y} - LARGE))"),
    Hazard("ht", "{x} * {y} * {x}"),
    Hazard("hh", "{x} / {y}"),
    # Only what lies between the rows is dangerous.
    Hazard("oo", "{x} * {y}"),
    # The term must not be computed ahead of its condition.
    *[Hazard("oz", "{x} / {y}", "{y} != 0")] * 2,
    Hazard("zo", "{y} / {x}", "{x} != 0"),
    Hazard("zz", "{x} / {y}", "{y} > 0"),
    Hazard("oz", "{x} * (T)__builtin_sqrt({y})", "{y} >= 0"),
    Hazard("zo", "{y} / (T)__builtin_sqrt({x})", "{x} > 0"),
    Hazard("zz", "alpha / ({x} - {y})", "{x} != {y}"),
    Hazard("os", "{x} * ({y} * {y})", "{y} < 2"),
    Hazard("zi", "{x} * {y}", "{x} > 0"),
    Hazard("oo", "{x} * {y} * (alpha / nought)", "nought != 0"),
    Hazard("oo", "{x} * {y} / ((T)i - (T)j)", "i != j"),
    # The loops' bounds are the condition.
    Hazard("oo", "{x} * {y} / ((T){rows} + 1 - (T)i)"),
    Hazard("oo", "{x} * {y} * (alpha / ((T){columns} + 1 - (T)j))"),
]


@dataclass
class TrapShapes:
    writer: Writer
    hazard: Hazard

    def step(self, target: str, x: str, y: str, assign: bool = False) -> list[Node]:
        upper = self.writer.upper
        names = {"x": x, "y": y, "rows": upper["i"], "columns": upper["j"]}
        term, condition = (
            each.format(**names) for each in (self.hazard.term, self.hazard.condition)
        )
        # Terms are only added, since infinities of both signs would meet in a difference.
        change = f"{target} {'=' if assign else '+='}"
        if not condition:
            return [Node(f"{change} {term};")]
        head = f"if ({condition})"
        if self.writer.chance(0.6):
            return [Node(head, (Node(f"{change} {term};"),), protects=True)]
        chosen = Node(head, (Node(f"w = {term};"),), protects=True)
        return [block("", Node("T w = 0;"), chosen, Node(f"{change} w;"))]

    def element(self, array: str, wanted: Indices, live: Indices) -> str:
        return self.writer.at(array, self.writer.shuffled(wanted), live)

    def nest(self, indices: Indices, body: list[Node], outer: Indices = ()) -> Node:
        return self.writer.nest(self.writer.shuffled(indices), outer, lambda: body)

    def summed(self, taps: str, x: str, y: str) -> Node:
        target = self.writer.at("c", "ij", "ij")
        if self.writer.chance(0.5):
            return self.nest("ij" + taps, self.step(target, x, y))
        summing = self.nest(taps, self.step("sum", x, y), "ij")
        return self.nest("ij", [Node("T sum = 0;"), summing, Node(f"{target} = sum;")])

    def product(self) -> Node:
        return self.summed("k", self.element("a", "ik", "ijk"), self.element("d", "kj", "ijk"))

    def window(self) -> Node:
        self.writer.upper["k"] = self.writer.pick("3", "5", "p")
        x = self.writer.at("a", ["i", "j + k"], "ijk")
        return self.summed("k", x, self.writer.at("d", self.writer.pick("ik", "0k", "kj"), "ijk"))

    def pointwise(self) -> Node:
        x, y = self.element("a", "ij", "ij"), self.element("d", self.writer.pick("ij", "0j"), "ij")
        target = self.element("c", "ij", "ij")
        return self.nest("ij", self.step(target, x, y, assign=self.writer.chance(0.5)))

    def rows(self) -> Node:
        """A sum for each row, as in a product with a vector or in the forces between bodies."""
        x = self.element("a", self.writer.pick("ij", "ij", "0i"), "ij")
        y, target = self.writer.at("d", "0j", "ij"), self.writer.at("c", "0i", "i")
        if self.writer.chance(0.5):
            return self.nest("ij", self.step(target, x, y))
        summing = self.nest("j", self.step("sum", x, y), "i")
        return self.nest("i", [Node("T sum = 0;"), summing, Node(f"{target} = sum;")])

    def any(self) -> Node:
        shapes: list[Callable[[], Node]] = [self.product, self.window, self.pointwise, self.rows]
        return self.writer.random.choices(shapes, weights=[4, 1, 2, 2])[0]()


def generate(seed: int, large: bool, kind: type[Writer]) -> Kernel:
    writer = start(kind, seed)
    hazard = writer.random.choice(HAZARDS)
    kernel = writer.kernel(seed, large, [TrapShapes(writer, hazard).any()])
    return replace(kernel, data=f"{hazard.data[0]}oo{hazard.data[1]}")
