/* The MPI functions that can block while they wait for another rank or for a file.
 *
 * PLAIN(name) has one form. COUNTED(name, counts) also has MPI 4's form for large counts, whose name ends in
 * _c. The bits of `counts` say which arguments are wider there, from the first one up. The large forms of the
 * functions that take arrays of counts are left out; wrappers.c says why. */
#pragma once

/* clang-format off */
#define MPI_FUNCTIONS(PLAIN, COUNTED) \
    COUNTED(Send, 0x2) COUNTED(Ssend, 0x2) COUNTED(Bsend, 0x2) COUNTED(Rsend, 0x2) COUNTED(Recv, 0x2) \
    COUNTED(Mrecv, 0x2) COUNTED(Sendrecv, 0x42) COUNTED(Sendrecv_replace, 0x2) PLAIN(Probe) PLAIN(Mprobe) \
    PLAIN(Wait) PLAIN(Waitall) PLAIN(Waitany) PLAIN(Waitsome) \
    PLAIN(Barrier) COUNTED(Bcast, 0x2) COUNTED(Reduce, 0x4) COUNTED(Allreduce, 0x4) COUNTED(Scan, 0x4) \
    COUNTED(Exscan, 0x4) PLAIN(Reduce_scatter) COUNTED(Reduce_scatter_block, 0x4) \
    COUNTED(Gather, 0x12) PLAIN(Gatherv) COUNTED(Scatter, 0x12) PLAIN(Scatterv) \
    COUNTED(Allgather, 0x12) PLAIN(Allgatherv) COUNTED(Alltoall, 0x12) PLAIN(Alltoallv) PLAIN(Alltoallw) \
    COUNTED(Neighbor_allgather, 0x12) PLAIN(Neighbor_allgatherv) COUNTED(Neighbor_alltoall, 0x12) \
    PLAIN(Neighbor_alltoallv) PLAIN(Neighbor_alltoallw) \
    PLAIN(Comm_dup) PLAIN(Comm_split) PLAIN(Comm_split_type) PLAIN(Comm_create) PLAIN(Cart_create) \
    PLAIN(Win_create) PLAIN(Win_allocate) PLAIN(Win_free) PLAIN(Win_fence) PLAIN(Win_start) PLAIN(Win_complete) \
    PLAIN(Win_wait) PLAIN(Win_lock) PLAIN(Win_lock_all) PLAIN(Win_unlock) PLAIN(Win_unlock_all) PLAIN(Win_flush) \
    PLAIN(Win_flush_all) PLAIN(Win_flush_local) PLAIN(Win_flush_local_all) \
    PLAIN(File_open) PLAIN(File_close) PLAIN(File_sync) PLAIN(File_set_view) \
    COUNTED(File_read, 0x4) COUNTED(File_read_all, 0x4) COUNTED(File_read_at, 0x8) COUNTED(File_read_at_all, 0x8) \
    COUNTED(File_read_shared, 0x4) COUNTED(File_read_ordered, 0x4) \
    COUNTED(File_write, 0x4) COUNTED(File_write_all, 0x4) COUNTED(File_write_at, 0x8) \
    COUNTED(File_write_at_all, 0x8) COUNTED(File_write_shared, 0x4) COUNTED(File_write_ordered, 0x4)
/* clang-format on */
