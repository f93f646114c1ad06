! A work line gets private copies though it shares a common block with a running total, whichever comes first.
! REQUIRES: flang, llvm-22
! RUN: SCOPTILE_OPTIONS='trace;trial=off;dispatch=off' %same %s -Rpass=scoptile -g 2>&1 | FileCheck %s

subroutine line_first(n, g)
  integer :: n, row, k
  real(8) :: g(256, 256), line(256), tally(256)
  common /first/ line, tally
  ! CHECK: common-work-line.f90:[[@LINE+1]]:{{.*}}loop `row` innermost
  do row = 1, n
    do k = 1, n
      line(k) = abs(g(row, k))
    end do
    do k = 2, n
      g(row, k) = line(k) - line(k - 1)
      tally(k) = tally(k) + line(k)
    end do
  end do
end subroutine

subroutine line_last(n)
  integer :: n, row, k
  real(8) :: g(256, 256), line(256), tally(256)
  common /last/ g, tally, line
  ! CHECK: common-work-line.f90:[[@LINE+1]]:{{.*}}loop `row` innermost
  do row = 1, n
    do k = 1, n
      line(k) = abs(g(row, k))
    end do
    do k = 2, n
      g(row, k) = line(k) - line(k - 1)
      tally(k) = tally(k) + line(k)
    end do
  end do
end subroutine

! CHECK-COUNT-2: fast 1, original 0
program main
  use harness
  real(8) :: g(256, 256), line(256), tally(256), other_g(256, 256), other_line(256), other_tally(256)
  common /first/ line, tally /last/ other_g, other_tally, other_line
  call bench_fill_f64(g, size(g, kind=c_size_t), 1)
  call bench_fill_f64(other_g, size(g, kind=c_size_t), 2)
  !dir$ noinline
  call line_first(int(bench_opaque(256_c_long)), g)
  !dir$ noinline
  call line_last(int(bench_opaque(256_c_long)))
  call bench_hash_f64([g, line, tally], 256 * 258_c_size_t)
  call bench_hash_f64([other_g, other_line, other_tally], 256 * 258_c_size_t)
end program
