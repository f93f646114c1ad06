program main
  use m
  real(8), allocatable :: a(:, :), c(:, :)
  allocate(a(500, 500), c(500, 500))
  a = 1.5
  c = 0
  call prod(500, a, a, c)
  print *, c(5, 9)
end program
