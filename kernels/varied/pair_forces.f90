! Lennard-Jones forces between all particles. Coordinates are the short first dimension, a cycle skips
! the particle itself, and a cut-off skips distant ones.
module dynamics
  implicit none
contains
  subroutine forces(n, x, f, cutoff)
    integer, intent(in) :: n
    real(8), intent(in) :: x(3, n), cutoff
    real(8), intent(out) :: f(3, n)
    real(8) :: d(3), r2, inverse6
    integer :: i, j

    do i = 1, n
      f(:, i) = 0
      do j = 1, n
        if (j == i) cycle
        d = x(:, i) - x(:, j)
        r2 = sum(d * d) + 0.1d0
        if (r2 < cutoff) then
          inverse6 = 1 / r2**3
          f(:, i) = f(:, i) + 24 * inverse6 * (2 * inverse6 - 1) / r2 * d
        end if
      end do
    end do
  end subroutine
end module

program main
  use harness
  use dynamics
  implicit none
  integer :: n
  real(8), allocatable :: x(:, :), f(:, :)

  n = int(bench_size(151_c_long, 8000_c_long))
  allocate(x(3, n), f(3, n))
  call bench_fill_f64(x, size(x, kind=c_size_t), 1)
  call bench_start()
  !dir$ noinline
  call forces(n, x, f, 0.7d0)
  call bench_stop()
  call bench_hash_f64(f, size(f, kind=c_size_t))
end program
