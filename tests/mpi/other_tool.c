/* A profiling tool of the usual kind, which counts one function. */
#include <mpi.h>
#include <stdio.h>

static int calls;

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm ranks) {
    int result = PMPI_Allreduce(from, to, count, type, operation, ranks);
    calls++;
    return result;
}

int MPI_Finalize(void) {
    fprintf(stderr, "the other tool saw %d calls\n", calls);
    return PMPI_Finalize();
}
