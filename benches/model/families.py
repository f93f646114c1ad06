"""Generated loop nests for fitting the cost model, in families that are held out together."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from math import exp, log
from random import Random

Workload = dict[str, float]
# The least and the greatest value of a size.
Range = tuple[int, int]

MOST_INSTANCES = 4e7
# Each array of the timing program has room for this many elements.
MOST_ELEMENTS = 1 << 23
SIDE, CUBE, WINDOW, STEPS = (3, 2600), (3, 600), (2, 24), (2, 40)


@dataclass(frozen=True)
class Nest:
    family: str
    name: str
    element: str
    body: str
    sizes: dict[str, Range]
    # Products of sizes: one letter for each factor.
    instances: str
    arrays: tuple[str, ...]

    def source(self) -> str:
        arrays = ", ".join(f"T *{name}" for name in "abcd")
        return (
            f"typedef {self.element} T;\n"
            "#define FOR(i, from, to) for (long i = from; i < to; i++)\n"
            f"void kernel(long n, long m, long k, {arrays}, T limit) {{\n{self.body}\n}}\n"
        )

    def workloads(self, count: int) -> list[Workload]:
        """Half have sizes alike, from tiny to as large as can be timed. The others are of any shape."""
        random, found = Random(self.name), list[Workload]()
        while len(found) < count:
            alike = len(found) % 2 == 0
            share = (len(found) + 2 * random.random()) / count
            for attempt in range(200):
                sizes = {
                    name: float(pick(limits, share * 0.98**attempt if alike else random.random()))
                    for name, limits in self.sizes.items()
                }
                if self.can_time(sizes):
                    break
            rate = random.choice([0.03, 0.5, 0.98, 1.0]) if "limit" in self.body else 1.0
            found.append(sizes | {"rate": rate})
        return found

    def can_time(self, sizes: Workload) -> bool:
        def product(letters: str) -> float:
            return exp(sum(log(sizes[letter] + 1) for letter in letters))

        fits = all(product(array) <= MOST_ELEMENTS / 1.2 for array in self.arrays)
        return fits and product(self.instances) <= MOST_INSTANCES


def pick(limits: Range, share: float) -> int:
    least, most = limits
    return round(least * float((most / least) ** min(share, 1.0)))


def loops(order: str, ends: dict[str, str]) -> str:
    return " ".join(f"FOR({counter}, 0, {ends[counter]})" for counter in order)


def products() -> Iterator[Nest]:
    ends, sizes = {"i": "n", "j": "m", "p": "k"}, dict.fromkeys("nmk", CUBE)
    forms = {
        "nn": "c[i * m + j] += a[i * k + p] * b[p * m + j];",
        "nt": "c[i * m + j] += a[i * k + p] * b[j * k + p];",
        "tn": "c[i * m + j] += a[p * n + i] * b[p * m + j];",
    }
    kinds = [("nn", "double"), ("nt", "float"), ("nn", "float"), ("tn", "double")]
    for order, (form, element) in zip(permutations("ijp"), kinds * 2, strict=False):
        body = f"{loops(''.join(order), ends)} {forms[form]}"
        name = f"product-{''.join(order)}-{form}"
        yield Nest("product", name, element, body, sizes, "nmk", ("nm", "nk", "km"))
    others = {
        "min-plus": (
            "int",
            (
                "FOR(i, 0, n) FOR(p, 0, k) FOR(j, 0, m) {"
                " T s = a[i * k + p] + b[p * m + j]; c[i * m + j] = s < c[i * m + j] ? s : c[i * m + j]; }"
            ),
        ),
        "distances": (
            "float",
            (
                "FOR(i, 0, n) FOR(j, 0, m) { T s = 0;"
                " FOR(p, 0, k) { T e = a[i * k + p] - b[j * k + p]; s += e * e; } c[i * m + j] = s; }"
            ),
        ),
        "bytes": (
            "unsigned char",
            (
                "FOR(i, 0, n) FOR(j, 0, m) { int s = 0;"
                " FOR(p, 0, k) s += a[i * k + p] * b[j * k + p]; c[i * m + j] = s >> 8; }"
            ),
        ),
        "skipping": (
            "double",
            (
                "FOR(i, 0, n) FOR(p, 0, k) if (a[i * k + p] < limit)"
                " FOR(j, 0, m) c[i * m + j] += a[i * k + p] * b[p * m + j];"
            ),
        ),
    }
    for name, (element, body) in others.items():
        yield Nest("semiring", name, element, body, sizes, "nmk", ("nm", "nk", "km"))


def two_loops() -> Iterator[Nest]:
    rows, columns = "FOR(i, 0, n) FOR(j, 0, m)", "FOR(j, 0, m) FOR(i, 0, n)"
    at = "[i * m + j]"
    total = "FOR(i, 0, n) {{ T s = 0; FOR(j, 0, m) {} c[i] = s; }}"
    nests = {
        "matvec": [
            ("double", total.format(f"s += a{at} * b[j];")),
            ("float", f"{rows} c[i] += a{at} * b[j];"),
            ("double", f"{rows} c[j] += a{at} * b[i];"),
            ("float", f"FOR(j, 0, m) {{ T s = 0; FOR(i, 0, n) s += a{at} * b[i]; c[j] = s; }}"),
            ("double", total.format(f"{{ d[j] += a{at} * b[i]; s += a{at} * b[j]; }}")),
        ],
        "row-reduction": [
            ("int", total.format(f"s += a{at} * b[j];")),
            ("float", total.format(f"s = a{at} > s ? a{at} : s;")),
            ("short", total.format(f"s ^= a{at};")),
            ("float", f"\n#pragma clang fp reassociate(on)\n{total.format(f's += a{at} * b[j];')}"),
        ],
        "transposition": [
            ("double", f"{rows} c[j * n + i] = a{at};"),
            ("float", f"{rows} c{at} = a[j * n + i] + b{at};"),
            ("unsigned char", f"{rows} c{at} = a[j * n + i];"),
        ],
        "elementwise": [
            ("double", f"{columns} c{at} = a{at} * b[j] + d[i];"),
            ("float", f"{rows} c{at} += a[i] * b[j];"),
            ("float", f"{columns} c{at} = a{at} / b{at};"),
            ("float", f"{rows} c{at} = a[i * m + m - 1 - j] + b[2 * j];"),
        ],
        "pairs": [
            ("double", total.format("{ T e = a[i] - b[j]; s += d[j] / (e * e + 1); }")),
            ("float", total.format("{ T e = a[i] - b[j]; s += __builtin_sqrtf(e * e + 1); }")),
            ("double", total.format("s = s * a[i] + b[j];")),
        ],
        "conditional": [
            ("double", f"{columns} if (a{at} < limit) c{at} = b{at} / a{at};"),
            ("float", f"{rows} if (a{at} < limit) c[j] += b[i] * a{at};"),
            ("double", total.format(f"if (a{at} < limit) s += b[j] / a{at};")),
            ("double", f"{columns} if (d[i] < limit) c{at} = __builtin_sqrt(a{at}) / b{at};"),
        ],
        "recurrence": [
            ("float", f"FOR(i, 0, n) FOR(j, 1, m) c{at} = c[i * m + j - 1] * 0.5f + a{at};"),
            ("double", f"FOR(j, 0, m) FOR(i, 1, n) c{at} = c[(i - 1) * m + j] * 0.5 + a{at};"),
            (
                "int",
                (
                    "FOR(i, 1, n) FOR(j, 1, m) { T up = c[(i - 1) * m + j], left = c[i * m + j - 1];"
                    f" c{at} = (up < left ? up : left) + (a[i] != b[j]); }}"
                ),
            ),
            (
                "double",
                (
                    "FOR(i, 1, n) FOR(j, 1, m)"
                    f" c{at} = 0.3 * (c[(i - 1) * m + j] + c[i * m + j - 1]) + a{at};"
                ),
            ),
        ],
    }
    for family, members in nests.items():
        for number, (element, body) in enumerate(members):
            sizes = dict.fromkeys("nm", SIDE)
            yield Nest(family, f"{family}-{number}", element, body, sizes, "nm", ("nm",))


def triangles() -> Iterator[Nest]:
    square = {
        "mirror": ("double", "FOR(i, 0, n) FOR(j, 0, i) c[j * n + i] = c[i * n + j];"),
        "swap": (
            "float",
            (
                "FOR(i, 0, n) FOR(j, 0, i)"
                " { T s = c[i * n + j]; c[i * n + j] = c[j * n + i]; c[j * n + i] = s; }"
            ),
        ),
        "substitution": (
            "double",
            "FOR(i, 0, n) { T s = b[i]; FOR(j, 0, i) s -= a[i * n + j] * c[j]; c[i] = s / d[i]; }",
        ),
    }
    for name, (element, body) in square.items():
        yield Nest("triangle", name, element, body, {"n": SIDE}, "nn", ("nn",))
    cubic = {
        "gram": "FOR(i, 0, n) FOR(j, 0, i + 1) FOR(p, 0, k) c[i * n + j] += a[i * k + p] * a[j * k + p];",
        "many-sides": "FOR(i, 0, n) FOR(p, 0, i) FOR(j, 0, k) c[i * k + j] -= a[i * n + p] * c[p * k + j];",
    }
    for name, body in cubic.items():
        yield Nest(
            "factorisation", name, "double", body, dict.fromkeys("nk", CUBE), "nnk", ("nn", "nk")
        )
    elimination = (
        "FOR(p, 0, n) FOR(i, p + 1, n) { c[i * n + p] /= c[p * n + p];"
        " FOR(j, p + 1, n) c[i * n + j] -= c[i * n + p] * c[p * n + j]; }"
    )
    yield Nest("factorisation", "elimination", "double", elimination, {"n": CUBE}, "nnn", ("nn",))


def windows() -> Iterator[Nest]:
    long = {"n": (8, 200_000), "k": (2, 256)}
    slide = "FOR(i, 0, n) {{ T s = {}; FOR(p, 0, k) {} c[i] = s; }}"
    yield Nest("window", "taps", "float", slide.format(0, "s += a[i + p] * b[p];"), long, "nk", ())
    match = slide.format(1, "s &= a[i + p] == b[p];")
    yield Nest("window", "match", "unsigned char", match, long, "nk", ())
    yield Nest(
        "window", "integers", "int", slide.format(0, "s += a[i + p] * b[p];"), long, "nk", ()
    )
    lags = "FOR(p, 0, k) { T s = 0; FOR(i, p, n) s += a[i] * a[i - p]; c[p] = s; }"
    relaxed = f"\n#pragma clang fp reassociate(on)\n{lags}"
    yield Nest("lags", "lags", "double", lags, long | {"n": (300, 200_000)}, "nk", ())
    yield Nest("lags", "relaxed-lags", "float", relaxed, long | {"n": (300, 200_000)}, "nk", ())
    image = {"n": (4, 1200), "m": (4, 1200)}
    taps = "FOR(p, 0, {0}) FOR(q, 0, {0}) s += a[(i + p) * (m + {0}) + j + q] * b[p * {0} + q];"
    for name, side, sizes in [("filter", "k", {"k": (2, 11)}), ("fixed-filter", "7", {})]:
        body = f"FOR(i, 0, n) FOR(j, 0, m) {{ T s = 0; {taps.format(side)} c[i * m + j] = s; }}"
        limits = image | sizes if sizes else dict.fromkeys("nm", (4, 700))
        yield Nest("filter", name, "float", body, limits, "nm" + "kk" * len(sizes), ("nm",))
    batch = (
        "FOR(e, 0, k) FOR(i, 0, n) { T s = 0;"
        " FOR(j, 0, m) s += a[(e * n + i) * m + j] * b[e * m + j]; c[e * n + i] = s; }"
    )
    small = {"n": (2, 64), "m": (2, 64), "k": (4, 2000)}
    yield Nest("batch", "batch", "double", batch, small, "nmk", ("nmk",))
    blocks = batch.replace("(e * n + i) * m + j", "(e * m + j) * n + i")
    yield Nest("batch", "blocks", "float", blocks, small, "nmk", ("nmk",))


def stencils() -> Iterator[Nest]:
    def sweep(to: str, of: str) -> str:
        around = [f"{of}[{at}]" for at in ("i * m + j - 1", "i * m + j + 1")]
        around += [f"{of}[(i {step}) * m + j]" for step in ("- 1", "+ 1")]
        return (
            f"FOR(i, 1, n - 1) FOR(j, 1, m - 1) {to}[i * m + j] = 0.25f * ({' + '.join(around)});"
        )

    sizes = {"n": (6, 2000), "m": (6, 2000), "k": STEPS}
    both = f"FOR(t, 0, k) {{ {sweep('c', 'd')} {sweep('d', 'c')} }}"
    yield Nest("stencil", "two-sweeps", "double", both, sizes, "nmk", ("nm",))
    yield Nest(
        "stencil", "in-place", "double", f"FOR(t, 0, k) {sweep('c', 'c')}", sizes, "nmk", ("nm",)
    )
    line = "FOR(i, 1, n - 1) {0}[i] = 0.3f * ({1}[i - 1] + {1}[i] + {1}[i + 1]);"
    lines = f"FOR(t, 0, k) {{ {line.format('c', 'd')} {line.format('d', 'c')} }}"
    yield Nest("stencil", "line", "float", lines, {"n": (20, 4_000_000), "k": STEPS}, "nk", ("n",))
    columns = (
        "FOR(j, 0, m) { T s = 0; FOR(i, 0, n) s += a[i * m + j]; s /= n;"
        " FOR(i, 0, n) c[i * m + j] = a[i * m + j] - s; }"
    )
    yield Nest("columns", "centre", "double", columns, dict.fromkeys("nm", SIDE), "nm", ("nm",))
    layers = "FOR(i, 0, n) FOR(j, 0, m) FOR(p, 0, k) c[(p * n + i) * m + j] = a[(p * n + i) * m + j] * b[i * m + j];"
    volume = dict.fromkeys("nmk", (3, 200))
    yield Nest("columns", "layers", "double", layers, volume, "nmk", ("nmk",))


def all_nests() -> list[Nest]:
    return [*products(), *two_loops(), *triangles(), *windows(), *stencils()]
