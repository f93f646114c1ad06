! A Cholesky factorisation with dot_product over sections, which returns at a pivot that is not positive.
module factor
  implicit none
contains
  subroutine cholesky(a, info)
    real(8), intent(inout) :: a(:, :)
    integer, intent(out) :: info
    integer :: i, j
    real(8) :: pivot

    do j = 1, size(a, 2)
      do i = 1, j - 1
        a(i, j) = (a(i, j) - dot_product(a(1:i-1, i), a(1:i-1, j))) / a(i, i)
      end do
      pivot = a(j, j) - sum(a(1:j-1, j)**2)
      info = j
      if (pivot <= 0) return
      a(j, j) = sqrt(pivot)
    end do
    info = 0
  end subroutine
end module

program main
  use harness
  use factor
  implicit none
  integer :: n, i, info
  real(8), allocatable :: a(:, :)

  n = int(bench_size(121_c_long, 1500_c_long))
  allocate(a(n, n))
  call bench_fill_f64(a, size(a, kind=c_size_t), 1)
  do i = 1, n
    a(i, i) = a(i, i) + 2 * n
  end do
  call bench_start()
  !dir$ noinline
  call cholesky(a, info)
  call bench_stop()
  if (info /= 0) error stop
  call bench_hash_f64(a, size(a, kind=c_size_t))
end program
