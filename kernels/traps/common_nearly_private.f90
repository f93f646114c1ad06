! Catches giving copies to a member of a common block that an equivalence joins to the next member, and losing
! what the last iteration leaves in the block.
subroutine sweep(n, g)
  implicit none
  integer :: n, row, k
  integer :: g(72, 72), line(40), tally(72), long(112)
  common /pool/ line, tally
  equivalence (long, line)
  do row = 1, n
    do k = 1, n
      long(k) = ieor(g(row, k), row)
    end do
    do k = 2, n
      tally(k) = ieor(tally(k), long(k - 1))
    end do
    do k = 2, n
      g(row, k) = ieor(long(k), tally(k - 1))
    end do
  end do
end subroutine

program main
  use harness
  implicit none
  integer :: g(72, 72), whole(112), t
  integer, parameter :: sizes(4) = [39, 40, 42, 72]
  common /pool/ whole

  call bench_fill_i32(g, size(g, kind=c_size_t), 1, 1000000)
  call bench_fill_i32(whole, size(whole, kind=c_size_t), 2, 1000000)
  do t = 1, 4
    !dir$ noinline
    call sweep(int(bench_opaque(int(sizes(t), c_long))), g)
    call bench_hash(g, 4 * size(g, kind=c_size_t))
    call bench_hash(whole, 4 * size(whole, kind=c_size_t))
  end do
end program
