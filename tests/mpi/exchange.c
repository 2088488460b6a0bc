/* Two ranks exchange between kernels. Rank 1 comes late to each call, so rank 0 waits in MPI with an idle
 * GPU. Rank 0 prints the nanoseconds that it measured around its calls. With BALANCED set, nobody is late. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

void library_launch(int launches);
void library_wait(void);

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long run_kernel(int rank) {
    library_launch(1);
    library_wait();
    if (rank == 1 && !getenv("BALANCED"))
        usleep(20000);
    return now_ns();
}

int main(void) {
    int rank, wrong = 0;
    long long total_ns = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm all = MPI_COMM_WORLD;
    MPI_Comm_rank(all, &rank);
    for (int step = 0; step < 3; step++) {
        int mine = rank + 1, sum = 0, others = 0;
        MPI_Status status;
        long long start_ns = run_kernel(rank);
        MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, all); /* site */
        total_ns += now_ns() - start_ns;
        start_ns = run_kernel(rank);
        MPI_Sendrecv(&mine, 1, MPI_INT, !rank, 7, &others, 1, MPI_INT, !rank, 7, all, &status); /* site */
        total_ns += now_ns() - start_ns;
        wrong |= sum != 3 || others != 2 - rank || status.MPI_TAG != 7;
    }
    run_kernel(0);
    if (rank == 0)
        printf("%lld\n", total_ns);
    fflush(stdout);
    MPI_Finalize();
    return wrong;
}
