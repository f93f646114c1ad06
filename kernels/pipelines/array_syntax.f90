! A step of edge-preserving (Perona-Malik) diffusion in array syntax: gradients on the faces, their
! fluxes, and the divergence of those, through five allocatable temporaries.
module smoothing
  implicit none
contains
  subroutine smooth(u, contrast, dt)
    real, intent(inout) :: u(:, :)
    real, intent(in) :: contrast, dt
    real, allocatable :: gx(:, :), gy(:, :), fx(:, :), fy(:, :), div(:, :)
    integer :: nx, ny

    nx = size(u, 1)
    ny = size(u, 2)
    allocate(gx(nx - 1, ny - 2), fx(nx - 1, ny - 2))
    allocate(gy(nx - 2, ny - 1), fy(nx - 2, ny - 1))
    allocate(div(nx - 2, ny - 2))

    gx = u(2:nx, 2:ny-1) - u(1:nx-1, 2:ny-1)
    gy = u(2:nx-1, 2:ny) - u(2:nx-1, 1:ny-1)
    fx = gx / (1 + (gx / contrast)**2)
    fy = gy / (1 + (gy / contrast)**2)
    div = fx(2:nx-1, :) - fx(1:nx-2, :) + fy(:, 2:ny-1) - fy(:, 1:ny-2)
    u(2:nx-1, 2:ny-1) = u(2:nx-1, 2:ny-1) + dt * div
  end subroutine
end module

program main
  use harness
  use smoothing
  implicit none
  integer :: nx, ny, steps, t
  real, allocatable :: u(:, :)

  nx = int(bench_size(127_c_long, 3000_c_long))
  ny = int(bench_size(83_c_long, 2000_c_long))
  steps = int(bench_size(2_c_long, 3_c_long))
  allocate(u(nx, ny))
  call bench_fill_f32(u, size(u, kind=c_size_t), 1)
  call bench_start()
  do t = 1, steps
    !dir$ noinline
    call smooth(u, 0.3, 0.2)
  end do
  call bench_stop()
  call bench_hash_f32(u, size(u, kind=c_size_t))
end program
