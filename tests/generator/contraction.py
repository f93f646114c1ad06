"""Nests whose bits depend on which multiplies the compiler fuses with an add.

`alpha` and `beta` are arguments. Either the driver picks them, or the caller passes constants that
reach the nest only when it is inlined.
"""

from collections.abc import Callable
from dataclasses import replace

from nests import Indices, Writer
from tree import Kernel, Node, block

# LLVM folds a product with 1, -1 or 2 into something that is no product.
CONSTANTS = ["0.3", "0.7", "-1.1", "1.0", "-1.0", "2.0", "0.5"]


class ContractionWriter(Writer):
    elements = ("double", "double", "float")
    oddnesses = (0.0, 0.03, 0.1, 0.2)

    def factor(self) -> str:
        return self.pick("alpha", "alpha", "beta", "(T)0.3")

    def multiply(self, x: str, y: str) -> str:
        f, g = self.factor(), self.factor()
        scaled = [f"{f} * {x} * {y}", f"{x} * ({f} * {y})", f"({f} * {x}) * ({g} * {y})"]
        return self.pick(*[f"{x} * {y}"] * 6, *scaled, f"TIMES({x}, {y})", f"(-{x}) * {y}")

    def combine(self, x: str, y: str) -> str:
        f, g, sign = self.factor(), self.factor(), self.pick("+", "+", "-")
        forms = [
            *(self.multiply(x, y) for _ in range(5)),
            f"{x} {sign} {f} * {y}",
            f"{f} * {x} {sign} {y}",
            f"{f} * {x} {sign} {g} * {y}",
            f"{x} * {y} {sign} {f} * {g}",
            f"{x} * {x} {sign} {y} * {y}",
            f"({x} {sign} {f} * {g}) * {y}",
            f"TIMES({f}, {x}) {sign} {y}",
            f"MULTIPLY_ADD({f}, {self.pick(g, x, x)}, {y})",
        ]
        return f"({self.pick(*forms)})"

    def update(self, target: str, value: str) -> Node:
        add = f"{target} {self.pick('+=', '+=', '-=')}"
        named = Node(f"T w = {value};")
        return self.random.choice(
            [
                *[Node(f"{add} {value};")] * 6,
                Node(f"{target} = {value} {self.pick('+', '-')} {target};"),
                Node(f"{target} = {self.factor()} * {target} + {value};"),
                block("", named, Node(f"{add} w;")),
                block("", named, Node(f"{add} w;")),
                block("", named, Node(f"{add} w;"), Node(f"{add} w * {self.factor()};")),
                block("", named, Node(f"{add} w;"), Node(f"{self.pick('t -= w', 't = w')};")),
            ]
        )

    def operand(self, live: Indices) -> str:
        """It may stay the same along any of the loops."""
        some = self.shuffled(live)
        if self.chance(0.3):
            return self.at("b", some[:1], live)
        return self.at(self.pick("a", "d"), [*some, "0"][:2], live)

    def term(self, live: Indices) -> str:
        return f"({self.multiply(self.operand(live), self.operand(live))})"

    def pointwise(self) -> list[Node]:
        """Sums of products, of which one may be stored or used again."""
        target, other = self.at("c", "ij", "ij"), self.at("d", "ij", "ij")
        first, second, sign = self.term("ij"), self.term("ij"), self.pick("+", "-")
        named = Node(f"T w = {first};")
        body = self.random.choice(
            [
                [self.update(target, first)],
                [self.update(target, f"({first} {sign} {second})")],
                [Node(f"{target} = {first} {sign} {second};")],
                [named, self.update(target, "w"), Node(f"{other} = w {sign} {second};")],
                [Node(f"{other} = {first};"), self.update(target, other)],
            ]
        )
        return [self.nest(self.shuffled("ij"), [], lambda: self.disturbed("ij", *body))]

    def hoisted(self) -> list[Node]:
        """A product that is computed outside the loop that adds it."""
        *outer, inner = order = self.shuffled(self.pick("ij", "ijk"))
        value = self.pick(self.term(outer), f"alpha * {self.operand(outer)}", "alpha * beta")
        operand = self.operand(order)
        term = self.pick("held", f"(held * {operand})", f"(held + {operand})")
        step = self.update(self.at("c", "ij", order), term)
        body = [Node(f"T held = {value};"), self.nest(inner, outer, lambda: [step])]
        return [self.nest(outer, [], lambda: body)]

    def staged(self) -> list[Node]:
        """One nest stores products and the next adds them, so joining the two brings them together."""
        stored, order = self.at("d", "ij", "ij"), self.shuffled("ij")
        value = self.multiply(self.at("a", self.shuffled("ij"), "ij"), self.at("b", "j", "ij"))
        steps = [Node(f"{stored} = {value};"), self.update(self.at("c", "ij", "ij"), stored)]
        return [self.nest(order, [], [step].copy) for step in steps]

    def dots(self) -> list[Node]:
        """A dot product for each row or column."""
        term = self.combine(self.at("a", self.shuffled("ik"), "ik"), self.operand("ik"))
        target = self.at("c", ["0", "i"], "i")
        if self.chance(0.4):
            return [self.nest(self.shuffled("ik"), [], lambda: [self.update(target, term)])]
        summing = self.nest("k", "i", lambda: [self.update("sum", term)])
        finish = Node(f"{target} = {self.pick('sum', self.combine('sum', target))};")
        return [self.nest("i", [], lambda: [Node("T sum = 0;"), summing, finish])]

    def shapes(self) -> dict[Callable[[], list[Node]], int]:
        return super().shapes() | {self.pointwise: 3, self.hoisted: 3, self.staged: 1, self.dots: 2}

    def kernel(self, seed: int, large: bool, body: list[Node]) -> Kernel:
        kernel = super().kernel(seed, large, body)
        if self.chance(0.6):
            return kernel
        factors = self.pick(*CONSTANTS), self.pick("", "", *CONSTANTS)
        return replace(kernel, factors=factors, inlined=self.chance(0.8))
