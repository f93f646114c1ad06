! Catches running what a test for zero skips, in the style of the BLAS: the skipped column holds
! infinities, and a triangular solve makes zeros of its own. Sections may also run backwards.
module library
  implicit none
contains
  subroutine product(m, n, k, a, lda, b, ldb, c, ldc)
    integer, intent(in) :: m, n, k, lda, ldb, ldc
    real(8), intent(in) :: a(lda, *), b(ldb, *)
    real(8), intent(inout) :: c(ldc, *)
    integer :: i, j, l
    real(8) :: temp

    if (m == 0 .or. n == 0 .or. lda < m .or. ldc < m) return
    do j = 1, n
      do l = 1, k
        if (b(l, j) /= 0) then
          temp = 2 * b(l, j)
          do i = 1, m
            c(i, j) = c(i, j) + temp * a(i, l)
          end do
        end if
      end do
    end do
  end subroutine

  subroutine solve(a, b)
    real(8), intent(in) :: a(:, :)
    real(8), intent(inout) :: b(:, :)
    integer :: i, j, k

    do j = 1, size(b, 2)
      do k = 1, size(b, 1)
        if (b(k, j) /= 0) then
          b(k, j) = b(k, j) / a(k, k)
          do i = k + 1, size(b, 1)
            b(i, j) = b(i, j) - b(k, j) * a(i, k)
          end do
        end if
      end do
    end do
  end subroutine
end module

program main
  use harness
  use library
  use, intrinsic :: ieee_arithmetic
  implicit none
  integer :: n, t
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)

  n = int(bench_opaque(53_c_long))
  allocate(a(n, n), b(n, n), c(n, n))
  do t = 1, 3
    call bench_fill_f64(a, size(a, kind=c_size_t), 1)
    call bench_fill_f64(b, size(b, kind=c_size_t), 2)
    call bench_fill_f64(c, size(c, kind=c_size_t), 3)
    if (t == 2) then
      ! The first step of the solve turns the second row into zeros.
      a(1:2, 1) = 1
      b(1:2, :) = 0
      a(:, 2) = ieee_value(0d0, ieee_positive_inf)
      c(2, :) = c(1, :)
      !dir$ noinline
      call solve(a, c)
    end if
    !dir$ noinline
    call product(n, n, n, a, n, b, n, c, n)
    if (t == 1) call solve(a, c)
    if (t == 3) call solve(a(n:1:-1, :), c(n:1:-1, ::2))
    call bench_hash_f64(c, size(c, kind=c_size_t))
  end do
end program
