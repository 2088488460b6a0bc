! Aim zeprof from inside a Fortran program: compile this file with it, and `use zeprof`.
! The calls are those of zeprof.h. Without the profiler they do nothing.
module zeprof
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: zeprof_pause, zeprof_resume, zeprof_range_push, zeprof_range_pop

    interface
        function dlsym(handle, name) bind(c)
            import :: c_char, c_funptr, c_ptr
            type(c_ptr), value :: handle
            character(kind=c_char), intent(in) :: name(*)
            type(c_funptr) :: dlsym
        end function
    end interface

    abstract interface
        subroutine plain_call() bind(c)
        end subroutine

        subroutine named_call(name) bind(c)
            import :: c_char
            character(kind=c_char), intent(in) :: name(*)
        end subroutine
    end interface

contains

    subroutine call_if_present(symbol)
        character(len=*), intent(in) :: symbol
        type(c_funptr) :: address
        procedure(plain_call), pointer :: found
        address = dlsym(c_null_ptr, symbol // c_null_char)
        if (.not. c_associated(address)) return
        call c_f_procpointer(address, found)
        call found()
    end subroutine

    subroutine zeprof_pause()
        call call_if_present("zeprof_pause")
    end subroutine

    subroutine zeprof_resume()
        call call_if_present("zeprof_resume")
    end subroutine

    subroutine zeprof_range_push(name)
        character(len=*), intent(in) :: name
        type(c_funptr) :: address
        procedure(named_call), pointer :: found
        address = dlsym(c_null_ptr, "zeprof_range_push" // c_null_char)
        if (.not. c_associated(address)) return
        call c_f_procpointer(address, found)
        call found(trim(name) // c_null_char)
    end subroutine

    subroutine zeprof_range_pop()
        call call_if_present("zeprof_range_pop")
    end subroutine
end module
