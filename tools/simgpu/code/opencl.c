#include "tools/simgpu/code/opencl.h"

#include <dlfcn.h>
#include <link.h>

enum {
    CL_DEVICE_TYPE_CPU = 2
};

/* Declared here, with void pointers for handles, so that building needs no OpenCL headers. */
#define FUNCTIONS(X)                                                                                       \
    X(int, GetPlatformIDs, uint32_t, void **, uint32_t *)                                                  \
    X(int, GetDeviceIDs, void *, uint64_t, uint32_t, void **, uint32_t *)                                  \
    X(void *, GetExtensionFunctionAddressForPlatform, void *, const char *)                                \
    X(void *, CreateContext, void *, uint32_t, void **, void *, void *, int *)                             \
    X(void *, CreateCommandQueueWithProperties, void *, void *, void *, int *)                             \
    X(void *, CreateProgramWithIL, void *, const void *, size_t, int *)                                    \
    X(int, SetProgramSpecializationConstant, void *, uint32_t, size_t, const void *)                       \
    X(int, BuildProgram, void *, uint32_t, void **, const char *, void *, void *)                          \
    X(void *, CreateKernel, void *, const char *, int *)                                                   \
    X(int, SetKernelArg, void *, uint32_t, size_t, const void *)                                           \
    X(int, EnqueueNDRangeKernel, void *, void *, uint32_t, const size_t *, const size_t *, const size_t *, \
      uint32_t, void *, void *)                                                                            \
    X(int, Finish, void *)                                                                                 \
    X(int, ReleaseKernel, void *)                                                                          \
    X(int, ReleaseProgram, void *)

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
#define RESOLVE(result, name, ...) &&(cl.name = dlsym(library, "cl" #name))

static struct {
    FUNCTIONS(DECLARE)
    int (*set_pointer)(void *kernel, uint32_t index, const void *pointer);
    void *device, *context, *queue;
} cl;

struct packed_argument {
    uint32_t index, has_value;
    size_t size_bytes;
};

static void use_platform(void *platform) {
    if (cl.GetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &cl.device, NULL) != 0)
        return;
    cl.set_pointer = cl.GetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgMemPointerINTEL");
    cl.context = cl.set_pointer ? cl.CreateContext(NULL, 1, &cl.device, NULL, NULL, NULL) : NULL;
    cl.queue = cl.context ? cl.CreateCommandQueueWithProperties(cl.context, cl.device, NULL, NULL) : NULL;
}

/* DPC++ installs its CPU runtime beside libsycl, often without registering it with the ICD loader. */
static int find_sycl_folder(struct dl_phdr_info *object, size_t size, void *folder) {
    if (!strstr(object->dlpi_name, "libsycl.so"))
        return 0;
    *(char **)folder = g_path_get_dirname(object->dlpi_name);
    return 1;
}

static void try_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW), *platforms[8];
    uint32_t count = 0;
    if (library FUNCTIONS(RESOLVE))
        cl.GetPlatformIDs(G_N_ELEMENTS(platforms), platforms, &count);
    for (uint32_t i = 0; i < MIN(count, G_N_ELEMENTS(platforms)) && !cl.queue; i++)
        use_platform(platforms[i]);
}

void opencl_start(void) {
    const char *named = g_getenv("SIMGPU_OPENCL");
    g_autofree char *folder = NULL;
    if (named) {
        try_library(named);
    } else if (dl_iterate_phdr(find_sycl_folder, &folder)) {
        g_autofree char *beside = g_build_filename(folder, "intel-ocl-cpu", "libintelocl.so", NULL);
        try_library(beside);
        if (!cl.queue)
            try_library("libOpenCL.so.1");
    }
    if (!cl.queue && (named || folder))
        g_printerr("simgpu: no OpenCL CPU device was found, so kernels only take time and compute nothing\n");
}

void *opencl_build(GBytes *bytes, const struct spirv *spirv, const ze_module_constants_t *constants) {
    if (!cl.queue)
        return NULL;
    int status;
    void *program =
        cl.CreateProgramWithIL(cl.context, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &status);
    for (uint32_t i = 0; program && constants && i < constants->numConstants; i++) {
        void *size_bytes =
            g_hash_table_lookup(spirv->constant_bytes, GUINT_TO_POINTER(constants->pConstantIds[i]));
        cl.SetProgramSpecializationConstant(program, constants->pConstantIds[i], GPOINTER_TO_SIZE(size_bytes),
                                            constants->pConstantValues[i]);
    }
    if (program && (status = cl.BuildProgram(program, 1, &cl.device, "", NULL, NULL)) == 0)
        return program;
    g_printerr("simgpu: OpenCL cannot build a module (error %d), so its kernels only take time\n", status);
    opencl_release_program(program);
    return NULL;
}

void *opencl_kernel(void *program, const char *name) {
    return program ? cl.CreateKernel(program, name, NULL) : NULL;
}

void opencl_release_program(void *program) {
    if (program && cl.queue)
        cl.ReleaseProgram(program);
}

void opencl_release_kernel(void *kernel) {
    if (kernel && cl.queue)
        cl.ReleaseKernel(kernel);
}

void opencl_stop(void) {
    cl.queue = NULL;
}

void opencl_pack_argument(GByteArray *arguments, uint32_t index, size_t size_bytes, const void *value) {
    struct packed_argument head = {index, value != NULL, size_bytes};
    g_byte_array_append(arguments, (const void *)&head, sizeof head);
    if (value)
        g_byte_array_append(arguments, value, size_bytes);
}

/* A NULL value means local memory only for a local pointer. SYCL also passes it for a value of zero. */
static void set_argument(void *kernel, const struct parameter *parameter, struct packed_argument head,
                         const void *value) {
    g_autofree void *zeros =
        value || parameter->kind == PARAMETER_LOCAL_POINTER ? NULL : g_malloc0(MAX(head.size_bytes, 8));
    void *pointer;
    if (parameter->kind != PARAMETER_GLOBAL_POINTER) {
        cl.SetKernelArg(kernel, head.index, head.size_bytes, value ?: zeros);
        return;
    }
    memcpy(&pointer, value ?: zeros, sizeof pointer);
    cl.set_pointer(kernel, head.index, pointer);
}

void opencl_run(void *kernel, const GArray *parameters, const void *arguments, size_t argument_bytes,
                const uint32_t groups[3], const uint32_t group_size[3], const uint32_t offset[3]) {
    for (size_t at = 0; at < argument_bytes;) {
        struct packed_argument head;
        memcpy(&head, (const char *)arguments + at, sizeof head);
        at += sizeof head;
        if (head.index < parameters->len)
            set_argument(kernel, &g_array_index(parameters, struct parameter, head.index), head,
                         head.has_value ? (const char *)arguments + at : NULL);
        at += head.has_value ? head.size_bytes : 0;
    }
    size_t global[3], local[3], origin[3];
    for (size_t i = 0; i < 3; i++) {
        local[i] = group_size[i];
        global[i] = local[i] * groups[i];
        origin[i] = offset[i];
    }
    int status = cl.EnqueueNDRangeKernel(cl.queue, kernel, 3, origin, global, local, 0, NULL, NULL)
                     ?: cl.Finish(cl.queue);
    if (status != 0)
        g_printerr("simgpu: OpenCL cannot run a kernel (error %d)\n", status);
}
