"""The same kinds of nest in Fortran, on reals. Every subscript stays within its declared bounds.

The shapes come from the writers for C. This writer replaces the parts that Fortran lacks, and
`fortran_source.py` respells the rest.
"""

from contraction import ContractionWriter
from nests import SIZES, Indices
from tree import Node, block


class FortranWriter(ContractionWriter):
    indices = ("int", "int", "long")

    def loop(self, v: str, outer: Indices) -> str:
        self.depth = max(self.depth, len(outer) + 1)
        size = self.upper[v]
        o = self.pick(*outer) if outer else "2"
        low = self.odd("0", "1", "2", o, f"{o} + 1", f"{o} / 2", f"max({o}, 3) - 3")
        capped = (f"min({size}, {limit})" for limit in (o, f"{o} + 1", f"{o} + 4", "3", "p"))
        high = self.odd(size, *capped, f"{size} / 2", f"{size} / 4 * 4")
        return self.odd(
            f"do {v} = {low}, {high} - 1",
            f"do {v} = {low}, {high} - 1, {self.pick('2', '3')}",
            f"do {v} = {low}, {high}",
            f"do {v} = {high} - 1, {low}, -1",
        )

    def subscript(self, v: str, live: Indices) -> str:
        if v not in live:
            return v
        other, shift, size = self.pick(*live), self.pick("1", "2", "3"), self.upper[v]
        return self.odd(
            v,
            *[f"{v} + {shift}"] * 4,
            *[f"{size} + 1 - {v}"] * 2,
            f"mod({v} + {shift}, {size} + 1)",
            f"{v} + {other}",
            f"2 * {v} + {shift}",
            f"{v} / 2",
            f"max({v}, 1) - 1",
            f"min({v} + 1, p)",
            other,
        )

    def layout(self, array: str) -> str:
        return self.layouts.setdefault(array, self.pick("flat", "fixed", "leading", "assumed"))

    def at(self, array: str, wanted: Indices, live: Indices) -> str:
        *rows, column = (self.subscript(v, live) for v in wanted)
        if array == "b":
            return f"b({column})"
        row = rows[-1] if rows else "0"
        if len(rows) == 2:
            self.rank = 3
            row = f"({rows[0]}) * lda + {row}"
        if self.layout(array) == "flat":
            return f"{array}(({row}) * ld + {column})"
        return f"{array}({column}, {row})"

    def section(self, array: str, row: str) -> str:
        if self.layout(array) == "flat":
            return f"{array}({row} * ld : {row} * ld + m - 1)"
        return f"{array}(0 : m - 1, {row})"

    def test(self, live: Indices) -> str:
        v, w = self.pick(*live), self.pick(*live, *SIZES)
        data = f"{self.any_element(live)} > 0"
        return self.pick(
            *[data] * 4,
            f"{v} < {w}",
            f"{v} /= {w}",
            f"{v} + 2 >= {w} .and. {v} < 9",
            f"mod({v} + {w}, 2) == 1",
            f"{v} == 0 .or. {data}",
            "p > 4",
        )

    def combine(self, x: str, y: str) -> str:
        others = [f"min({x}, {y})", f"({x} / (2 + {y} * {y}))", f"(sqrt(abs({x})) + {y})"]
        return self.odd(super().combine(x, y), *others)

    def statement(self, live: Indices) -> Node:
        value, target = self.value(live, self.random.randint(1, 3)), self.any_element(live, "acd")
        v, scalar = self.pick(*live), self.pick("s", "t", "u")
        if self.chance(0.6):
            return self.update(target, value) if self.chance(0.5) else Node(f"{target} = {value};")
        row, source, other = (self.section(array, v) for array in "cad")
        return self.random.choice(
            [
                self.update(scalar, value),
                Node(f"{scalar} = {value};"),
                Node(f"u = t; t = s; s = {value};"),
                block(f"if ({self.test(live)})", Node(f"{target} = {value};")),
                Node(f"if ({v} > {self.pick(*live, *SIZES)} + 2) {self.pick('exit', 'return')}"),
                Node(f"if ({self.test(live)}) cycle"),
                Node(f"{row} = {self.pick('0', source, f'{row} + alpha * {source}')}"),
                Node(f"where ({source} > 0) {row} = {row} - {source} * {other}"),
                self.update(target, f"dot_product({source}, {other})"),
            ]
        )

    def swap(self) -> list[Node]:
        return []

    def own_row(self, loop: str, fill: str) -> Node:
        return block(loop, Node(fill))
