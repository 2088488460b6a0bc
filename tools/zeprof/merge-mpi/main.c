/* `zeprof merge` under mpiexec: PROGRAM OUTPUT TRACE... Each rank reduces a run of the files, and the results
 * meet in a binomial tree. It is a program of its own so that zeprof needs no MPI. */
#include "report/read/catalog.h"
#include "report/reduce/merge.h"
#include "report/reduce/summary.h"
#include "report/scan/scan.h"
#include "report/views/format.h"

#include <mpi.h>
#include <stdlib.h>

struct world {
    int rank, size;
};

/* Only rank 0 asks the file system about every file. NULL on all ranks if that fails. */
static GPtrArray *share_files(struct world world, const char *output, const char *const *paths,
                              GError **error) {
    g_autoptr(GByteArray) names = g_byte_array_new();
    if (world.rank == 0) {
        g_autoptr(GPtrArray) listed =
            merge_check_output(output, error) ? catalog_list_files(paths, error) : NULL;
        for (unsigned i = 0; listed && i < listed->len; i++)
            g_byte_array_append(names, listed->pdata[i], (unsigned)strlen(listed->pdata[i]) + 1);
    }
    int size_bytes = (int)names->len;
    MPI_Bcast(&size_bytes, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (size_bytes <= 0)
        return NULL;
    MPI_Bcast(g_byte_array_set_size(names, (unsigned)size_bytes)->data, size_bytes, MPI_BYTE, 0,
              MPI_COMM_WORLD);
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    for (size_t at = 0; at < names->len; at += strlen((char *)names->data + at) + 1)
        g_ptr_array_add(files, g_strdup((char *)names->data + at));
    return files;
}

/* Files are in order of rank, so a run of them mostly keeps a node's together. */
static struct traces *open_own_files(struct world world, const GPtrArray *files) {
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    uint64_t end = (uint64_t)files->len * (uint64_t)(world.rank + 1) / (uint64_t)world.size;
    for (uint64_t i = (uint64_t)files->len * (uint64_t)world.rank / (uint64_t)world.size; i < end; i++)
        g_ptr_array_add(own, files->pdata[i]);
    return traces_open_files(own, NULL);
}

static void receive(struct reduction *reduction, int sender) {
    MPI_Status status;
    int size_bytes;
    MPI_Probe(sender, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &size_bytes);
    g_autofree uint8_t *pack = g_malloc((size_t)size_bytes);
    MPI_Recv(pack, size_bytes, MPI_BYTE, sender, 0, MPI_COMM_WORLD, &status);
    if (!summary_unpack(reduction, pack, (size_t)size_bytes)) {
        fprintf(
            stderr,
            "zeprof: rank %d sent a summary that cannot be read: do all nodes have one version of zeprof?\n",
            sender);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

static void reduce_to_first(struct world world, struct reduction *reduction) {
    for (int distance = 1; distance < world.size; distance *= 2) {
        if (world.rank & distance) {
            g_autoptr(GByteArray) pack = summary_pack(reduction);
            MPI_Send(pack->data, (int)pack->len, MPI_BYTE, world.rank - distance, 0, MPI_COMM_WORLD);
            return;
        }
        if (world.rank + distance < world.size)
            receive(reduction, world.rank + distance);
    }
}

static void merge(struct world world, const char *output, const char *const *paths, GError **error) {
    g_autoptr(GPtrArray) files = share_files(world, output, paths, error);
    if (!files)
        return;
    g_autoptr(traces_handle) traces = open_own_files(world, files);
    struct reduction *reduction = scan_traces(traces, FOR_SUMMARY);
    reduce_to_first(world, reduction);
    if (world.rank == 0)
        merge_write(reduction, files, output, error);
    reduction_free(reduction);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("zeprof: this program is run by `mpiexec zeprof merge`\n", stderr);
        return 2;
    }
    struct world world;
    int threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    g_autoptr(GError) error = NULL;
    merge(world, argv[1], (const char *const *)argv + 2, &error);
    if (error)
        print_safe(stderr, "zeprof: %s\n", error->message);
    MPI_Finalize();
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
