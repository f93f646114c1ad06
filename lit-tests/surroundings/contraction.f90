! flang lets LLVM fuse any multiply and add. With one product the outcome is known; with a sum of two
! it is not. This catches other bits under flang's default, and a remark that hides the way out.
! REQUIRES: avx2, flang
! DEFINE: %{flang} = %flang -O2 -march=haswell -mllvm -inline-threshold=-10000 %s
! RUN: %{flang} -o %t.plain && %t.plain > %t.out
! RUN: env SCOPTILE_OPTIONS=trace %{flang} -fpass-plugin=%plugin -Rpass-missed=scoptile -o %t 2>&1 \
! RUN:   | FileCheck %s --check-prefix=REMARK
! RUN: %t 2> %t.log | diff %t.out -
! RUN: FileCheck %s --implicit-check-not=two_products < %t.log
! CHECK: scoptile: one_product{{.*}}: fast 1, original 0

! RUN: env SCOPTILE_OPTIONS='contract=free;trace' %{flang} -fpass-plugin=%plugin -o %t
! RUN: %t 2>&1 | FileCheck %s --check-prefix=FREE
! RUN: env SCOPTILE_OPTIONS=trace %{flang} -ffast-math -fpass-plugin=%plugin -o %t
! RUN: %t 2>&1 | FileCheck %s --check-prefix=FREE
! FREE: scoptile: two_products{{.*}}: fast 1, original 0

subroutine one_product(n, c, a, b)
  integer :: n, i, j, k
  real(8) :: c(n, n), a(n, n), b(n, n)
  do i = 1, n
    do j = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * b(k, j)
      end do
    end do
  end do
end subroutine

subroutine two_products(n, c, a, b)
  integer :: n, i, j, k
  real(8) :: c(n, n), a(n, n), b(n, n)
  ! REMARK: remark: {{.*}}contract=free
  do i = 1, n
    do j = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + (a(i, k) * b(k, j) + b(i, k) * a(k, j))
      end do
    end do
  end do
end subroutine

program main
  integer, parameter :: side = 101
  integer, volatile :: n = side
  real(8) :: a(side**2), b(side**2), c(side**2)
  integer :: i
  do i = 1, side**2
    a(i) = 1d0 / (mod(i, 97) + 3)
    b(i) = 1d0 / (mod(i, 89) + 3)
  end do
  c = 0
  call one_product((n), c, a, b)
  print '(z16)', c
  call two_products((n), c, a, b)
  print '(z16)', c
end program
