! Like exchange.c, through each of Fortran's three bindings. With an argument, it gives mpi_f08 no buffer.
module gpu
  implicit none
  interface
    subroutine library_launch(launches) bind(c)
      use iso_c_binding
      integer(c_int), value :: launches
    end subroutine
    subroutine library_wait() bind(c)
    end subroutine
    subroutine usleep(microseconds) bind(c)
      use iso_c_binding
      integer(c_int), value :: microseconds
    end subroutine
  end interface
contains
  subroutine run_kernel(rank)
    integer, intent(in) :: rank
    call library_launch(1)
    call library_wait()
    if (rank == 1) call usleep(20000)
  end subroutine
end module

subroutine with_include(rank)
  use gpu
  implicit none
  include 'mpif.h'
  integer :: rank, total, error
  call run_kernel(rank)
  call MPI_Allreduce(rank + 1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error) ! site
  if (total /= 3 .or. error /= MPI_SUCCESS) error stop
end subroutine

subroutine with_module(rank)
  use gpu
  use mpi
  implicit none
  integer :: rank, value, error
  value = 5 * rank
  call run_kernel(rank)
  call MPI_Bcast(value, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, error) ! site
  if (value /= 5 .or. error /= MPI_SUCCESS) error stop
end subroutine

program exchange
  use gpu
  use mpi_f08
  implicit none
  integer :: rank, step, largest
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do step = 1, 3
    call with_include(rank)
    call with_module(rank)
    call run_kernel(rank)
    call MPI_Barrier(MPI_COMM_WORLD) ! site
    if (command_argument_count() > 0) cycle
    call run_kernel(rank)
    call MPI_Reduce(rank, largest, 1, MPI_INTEGER, MPI_MAX, 0, MPI_COMM_WORLD) ! site
    if (rank == 0 .and. largest /= 1) error stop
  end do
  call run_kernel(0)
  call MPI_Finalize()
end program
