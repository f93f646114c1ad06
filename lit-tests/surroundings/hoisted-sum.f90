! The plain build fuses a product with a sum that it hoists to it, and does not fuse across a reversal of
! lanes. This catches a fast version that takes either choice for certain.
! REQUIRES: avx2, flang
! RUN: SCOPTILE_OPTIONS=force %same %s -march=haswell -mllvm -inline-threshold=-10000 -Rpass-missed=scoptile 2>&1 \
! RUN:   %if llvm-22 %{ | FileCheck %s %}

subroutine hoisted(n, c, b, alpha)
  integer :: n, i, j
  real(8) :: c(n, n), b(n), alpha, held
  ! CHECK-DAG: hoisted-sum.f90:[[@LINE+1]]:{{.*}}contract=free
  do i = 1, n
    held = alpha * b(i)
    do j = 1, n
      c(j, i) = c(j, i) - (held + b(n + 1 - i))
    end do
  end do
end subroutine

subroutine reversed(n, c, d, alpha)
  integer :: n, i, j
  real(8) :: c(n, n), d(n, n), alpha
  ! CHECK-DAG: hoisted-sum.f90:[[@LINE+1]]:{{.*}}contract=free
  do i = 1, n
    do j = n, 1, -1
      c(j, i) = alpha + d(j, i) * d(i, j)
    end do
  end do
end subroutine

subroutine peeled(n, c, b, alpha)
  integer :: n, i, j, row
  real(8) :: c(n, n), b(n), alpha
  ! CHECK-DAG: hoisted-sum.f90:[[@LINE+1]]:{{.*}}contract=free
  do j = 1, n
    row = 1
    do i = 1, n
      c(j, row) = c(j, row) - (c(j, i) + alpha * b(i))
      row = n
    end do
  end do
end subroutine

subroutine around(n, c, d, alpha)
  integer :: n, i, j, k
  real(8) :: c(n, n), d(n, n), alpha, s
  ! CHECK-DAG: hoisted-sum.f90:[[@LINE+1]]:{{.*}}contract=free
  do i = 1, n
    do j = 1, n
      s = c(j, i)
      do k = 1, n
        s = s + d(k, j)
      end do
      c(j, i) = (s + alpha * 0.3d0) * d(j, i)
    end do
  end do
end subroutine

subroutine halved(n, c, d, alpha)
  integer :: n, i, k
  real(8) :: c(n, n), d(n, n), alpha
  ! CHECK-DAG: hoisted-sum.f90:[[@LINE+1]]:{{.*}}contract=free
  do i = 1, n
    do k = 0, n - 1
      c(1, i) = c(1, i) + (alpha * d(k / 2 + 1, i) + d(i, k + 1))
    end do
  end do
end subroutine

subroutine bounded(n, c, d, alpha)
  integer :: n, i, j, k
  real(8) :: c(n, n), d(n, n), alpha
  ! CHECK-DAG: hoisted-sum.f90:[[@LINE+1]]:{{.*}}contract=free
  do k = 1, n
    do i = 1, n
      do j = 1, min(n, 3)
        c(j, i) = c(j, i) + (d(i, k) + alpha * d(j, k))
      end do
    end do
  end do
end subroutine

program main
  integer, parameter :: side = 41
  integer, volatile :: n = side
  real(8) :: c(side**2), d(side**2)
  d = [(1d0 / (mod(i, 97) + 3), i = 1, side**2)]
  c = 0
  call hoisted((n), c, d, 0.3d0)
  print '(z16)', c
  call reversed((n), c, d, 0.3d0)
  print '(z16)', c
  call peeled((n), c, d, 0.3d0)
  print '(z16)', c
  call around((n), c, d, 0.7d0)
  print '(z16)', c
  call halved((n), c, d, 0.7d0)
  print '(z16)', c
  call bounded((n), c, d, 0.7d0)
  print '(z16)', c
end program
