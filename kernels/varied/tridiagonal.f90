! Many tridiagonal systems, each along the first dimension. The arrays are allocatable components of
! a derived type, and one automatic work array serves every system.
module systems
  implicit none
  type :: batch
    integer :: n, count
    real(8), allocatable :: lower(:, :), diagonal(:, :), upper(:, :), x(:, :)
  end type
contains
  subroutine solve(s)
    type(batch), intent(inout) :: s
    real(8) :: work(s%n), pivot
    integer :: i, j

    do j = 1, s%count
      pivot = s%diagonal(1, j)
      s%x(1, j) = s%x(1, j) / pivot
      do i = 2, s%n
        work(i) = s%upper(i - 1, j) / pivot
        pivot = s%diagonal(i, j) - s%lower(i, j) * work(i)
        s%x(i, j) = (s%x(i, j) - s%lower(i, j) * s%x(i - 1, j)) / pivot
      end do
      do i = s%n - 1, 1, -1
        s%x(i, j) = s%x(i, j) - work(i + 1) * s%x(i + 1, j)
      end do
    end do
  end subroutine
end module

program main
  use harness
  use systems
  implicit none
  type(batch) :: s
  integer :: round

  s%n = int(bench_size(75_c_long, 300_c_long))
  s%count = int(bench_size(101_c_long, 2000_c_long))
  allocate(s%lower(s%n, s%count), s%diagonal(s%n, s%count), s%upper(s%n, s%count), s%x(s%n, s%count))
  call bench_fill_f64(s%lower, size(s%x, kind=c_size_t), 1)
  call bench_fill_f64(s%upper, size(s%x, kind=c_size_t), 2)
  call bench_fill_f64(s%x, size(s%x, kind=c_size_t), 3)
  s%diagonal = 4
  call bench_start()
  do round = 1, int(bench_size(2_c_long, 50_c_long))
    !dir$ noinline
    call solve(s)
  end do
  call bench_stop()
  call bench_hash_f64(s%x, size(s%x, kind=c_size_t))
end program
