! With debug information, each kind of Fortran array goes by its name in the source, except in the model.
! REQUIRES: llvm-22, flang
! RUN: rm -rf %t && mkdir %t && cd %t && %flang -O1 -g -S -emit-llvm %s -o names.ll
! RUN: %opt -passes='print<scop-private-arrays>' -disable-output names.ll 2>&1 | FileCheck %s --implicit-check-not=MemRef
! RUN: %opt -passes='print<scops>' -disable-output names.ll 2>&1 | FileCheck %s --check-prefix=MODEL
! RUN: %flang -O2 -g -c %s -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile 2>&1 \
! RUN:   | FileCheck %s --check-prefix=REMARK --implicit-check-not='an array'

module fields
  real(8), allocatable :: heap(:, :)
  type grid
    real(8), allocatable :: cells(:, :)
    real(8) :: work(100), total(100)
  end type
contains
  subroutine kinds(n, explicit, assumed, allocated, g)
    integer :: n, i, j
    real(8) :: explicit(n, n), assumed(:, :), automatic(n), line(100), tally(100)
    real(8), allocatable :: allocated(:, :), local(:)
    real(8), save :: saved(100)
    type(grid) :: g
    common /pool/ line, tally
    allocate(local(n))
    ! MODEL: double MemRef_pool_[*];
    ! MODEL-NOT: MemRef_pool__
    do i = 1, n
      do j = 1, n
        ! CHECK-DAG: ): explicit is not private
        explicit(i, j) = 1
        ! CHECK-DAG: ): assumed is not private
        assumed(i, j) = 2
        ! CHECK-DAG: ): allocated is not private
        allocated(i, j) = 3
        ! CHECK-DAG: ): heap is not private
        heap(i, j) = 4
        ! CHECK-DAG: ): g%cells is not private
        g%cells(i, j) = 5
        ! CHECK-DAG: ): automatic is private
        automatic(j) = i
        ! CHECK-DAG: ): local is private
        local(j) = i
        ! CHECK-DAG: ): saved is private
        saved(j) = i
        ! CHECK-DAG: ): line is private
        line(j) = i
        ! CHECK-DAG: ): tally is not private
        tally(j) = tally(j) + 1
      end do
    end do
    call use_all(automatic, local, saved)
  end subroutine

  subroutine product(n)
    integer :: n, i, j, k
    real(8) :: left(600, 600), right(600, 600)
    real(8), allocatable :: local(:, :)
    common /operands/ left, right
    allocate(local(n, n))
    call use_one(local)
    ! REMARK: fortran-names.f90:[[@LINE+1]]:{{.*}}packed{{.*}}`{{left|right}}`
    do i = 1, n
      do j = 1, n
        do k = 1, n
          local(i, j) = local(i, j) + left(i, k) * right(k, j)
        end do
      end do
    end do
    call use_one(local)
  end subroutine
end module
