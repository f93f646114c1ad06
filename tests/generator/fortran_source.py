"""Writes kernels as a Fortran file. `c_source.catalogue` lists them for the driver."""

import re
from collections.abc import Iterator, Sequence

from tree import Kernel, Node

# The C that the shared shapes write, and its Fortran. `wp` is the kind of the elements.
SPELLINGS = [
    (r"for \(I j = 0; j < m; j\+\+\)", "do j = 0, m - 1"),
    (r"^(T|I|size_t) |;$", ""),
    (r"\(T\)__builtin_", ""),
    (r"\(T\)(\d+\.\d+)", r"\1_wp"),
    (r"\(T\)(\w+)", r"real(\1, wp)"),
    (r"\(T\)", ""),
    (r"AT\(b\[(.*?)\]\)", r"b(\1)"),
    (r"\[(.*?)\]", r"(\1)"),
    (r"\(p & 1\)", "mod(p, 2)"),
    (r"LEAST", "min"),
    (r"!=", "/="),
    (r"^(.*?) ([+-])= (.*)", r"\1 = \1 \2 \3"),
]
BOUNDS = {
    "flat": "0:*",
    "fixed": "0:row - 1, 0:*",
    "leading": "0:lda - 1, 0:*",
    "assumed": "0:, 0:",
}
CALL = """module calls
  use iso_c_binding
  implicit none
  type, bind(c) :: arguments
    integer(c_long) :: n, m, p, ld
    type(c_ptr) :: array(4), rows, results
    real(c_double) :: alpha, beta, nought
  end type
end module
"""


def lines(node: Node, indent: str) -> Iterator[str]:
    text = node.text
    for pattern, spelling in SPELLINGS:
        text = re.sub(pattern, spelling, text)
    if node.body is None:
        yield indent + text
        return
    keyword = text.partition(" ")[0] or "block"
    yield indent + (text or keyword) + " then" * (keyword == "if")
    for inner in node.body:
        yield from lines(inner, indent + "  ")
    yield f"{indent}end {keyword}"


def source(kernel: Kernel) -> str:
    name, layouts = f"k{kernel.seed}", dict(kernel.layouts)
    arrays = ", ".join(f"{array}({BOUNDS[layouts.get(array, 'flat')]})" for array in "acd")
    body = "\n".join(line for node in kernel.body for line in lines(node, "    "))
    alpha, beta = (
        f"{constant}_wp" if constant else f"real(given%{factor}, wp)"
        for factor, constant in zip(("alpha", "beta"), kernel.factors, strict=True)
    )
    single = kernel.element == "float"
    return f"""module of_{name}
  use calls
  implicit none
  private
  public :: call_{name}{f", {name}" * (not kernel.inlined)}
  integer, parameter :: wp = {4 if single else 8}, ip = {4 if kernel.index == "int" else 8}
  integer, parameter :: row = {kernel.row}
  real(wp), parameter :: large = 2.0_wp**{66 if single else 514}
contains
  pure real(wp) function times(x, y)
    real(wp), intent(in) :: x, y
    times = x * y
  end function
  pure real(wp) function multiply_add(x, y, z)
    real(wp), intent(in) :: x, y, z
    multiply_add = x * y + z
  end function
  subroutine {name}(n, m, p, ld, lda, a, b, c, d, alpha, beta, nought, results)
    integer(ip), intent(in) :: n, m, p, ld, lda
    real(wp) :: {arrays}, b(0:*), results(3)
    real(wp), intent(in) :: alpha, beta, nought
    real(wp) :: s, t, u, w, sum, held, kept(0:row - 1), own(0:row - 1)
    integer(ip) :: h, i, j, k, at
    s = 1; t = 2; u = 3; w = 0; sum = 0; held = 0; kept = 0; own = 0; at = 0
{body}
    results(1) = s; results(2) = t; results(3) = u
  end subroutine
  subroutine call_{name}(given) bind(c)
    type(arguments), intent(in) :: given
    real(wp), pointer, contiguous :: a(:, :), b(:), c(:, :), d(:, :), results(:)
    integer(ip) :: lda
    lda = 2 * max(given%n, given%m, given%p, 11_c_long) + 8
    call c_f_pointer(given%array(1), a, [int(lda), row**{kernel.rank - 1}])
    call c_f_pointer(given%array(2), b, [row])
    call c_f_pointer(given%array(3), c, shape(a))
    call c_f_pointer(given%array(4), d, shape(a))
    call c_f_pointer(given%results, results, [3])
    {"!dir$ forceinline" if kernel.inlined else "!dir$ noinline"}
    call {name}(int(given%n, ip), int(given%m, ip), int(given%p, ip), int(given%ld, ip), lda, &
      a, b, c, d, {alpha}, {beta}, real(given%nought, wp), results)
  end subroutine
end module
"""


def program(kernels: Sequence[Kernel]) -> str:
    return "\n".join([CALL, *map(source, kernels)])
