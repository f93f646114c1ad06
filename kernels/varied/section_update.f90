! A matrix product by whole columns in array syntax, inside do concurrent, and a complex one by elements.
module products
  implicit none
contains
  subroutine by_columns(a, b, c)
    real, intent(in) :: a(:, :), b(:, :)
    real, intent(out) :: c(:, :)
    integer :: j, k

    do concurrent (j = 1:size(b, 2))
      c(:, j) = 0
      do k = 1, size(a, 2)
        c(:, j) = c(:, j) + a(:, k) * b(k, j)
      end do
    end do
  end subroutine

  subroutine overlaps(n, m, psi, s)
    integer, intent(in) :: n, m
    complex(8), intent(in) :: psi(n, m)
    complex(8), intent(out) :: s(m, m)
    integer :: i, j

    do j = 1, m
      do i = 1, m
        s(i, j) = sum(conjg(psi(:, i)) * psi(:, j))
      end do
    end do
  end subroutine
end module

program main
  use harness
  use products
  implicit none
  integer :: n, m
  real, allocatable :: a(:, :), c(:, :)
  real(8), allocatable :: raw(:, :, :)
  complex(8), allocatable :: s(:, :)

  n = int(bench_size(77_c_long, 1500_c_long))
  m = int(bench_size(41_c_long, 400_c_long))
  allocate(a(n, n), c(n, n), raw(n, m, 2), s(m, m))
  call bench_fill_f32(a, size(a, kind=c_size_t), 1)
  call bench_fill_f64(raw, size(raw, kind=c_size_t), 2)
  call bench_start()
  !dir$ noinline
  call by_columns(a, a, c)
  !dir$ noinline
  call overlaps(n, m, cmplx(raw(:, :, 1), raw(:, :, 2), 8), s)
  call bench_stop()
  call bench_hash_f32(c, size(c, kind=c_size_t))
  call bench_hash(s, 16 * size(s, kind=c_size_t))
end program
