/* Launches kernels as its arguments say, and calls a tool as Kokkos does. Only the simulated GPU has kernels
 * of every name.
 *
 *     kokkos          opens the tool that the environment names, and prints its file
 *     callbacks       registers callbacks of its own with Kokkos
 *     set:NAME=VALUE  sets a variable, unless it has a value
 *     region:NAME     opens a region, and `pop` closes it
 *     label:TEXT      begins a parallel_for, and `end` ends it
 *     here:KERNEL     launches from one line of this file, and there:KERNEL from another
 *     module:FILE     takes kernels from this SPIR-V from now on
 *     call:LIBRARY    calls that library's run(), with a function that launches a kernel by its name
 *
 * At the end it prints how many fences Kokkos would have added. */
#include "tests/programs/program.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODULE_MAX_BYTES (1 << 20)

static struct gpu gpu;
static ze_command_list_handle_t list;
static void *tool;
static struct { bool requires_global_fencing, padding[255]; } settings = {true};
static unsigned fences;
static bool has_callbacks;

__attribute__((used)) static bool is_tool_loaded(void) __asm__("_ZN6Kokkos5Tools20profileLibraryLoadedEv");
static bool is_tool_loaded(void) {
    return has_callbacks || tool;
}

#define TOOL(name, parameters) ((void(*) parameters)(tool ? dlsym(tool, "kokkosp_" #name) : NULL))

__attribute__((noinline, used)) static void open_tool(void) __asm__("_ZN6Kokkos10initializeEv");
static void open_tool(void) {
    const char *path = getenv("KOKKOS_TOOLS_LIBS"), *old_path = getenv("KOKKOS_PROFILE_LIBRARY");
    REQUIRE(!path || !old_path || strcmp(path, old_path) == 0);
#ifdef WITHOUT_LIBDL
    if (path)
        fputs("The variable is ignored because kokkos-tools is disabled.\n", stderr);
#endif
    path = path ? path : old_path ? old_path : "";
    printf("tool %s\n", basename(path));
    tool = *path ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (TOOL(request_tool_settings, (uint32_t, void *)))
        TOOL(request_tool_settings, (uint32_t, void *))(1, &settings);
}

/* The text is gone when the call returns, as Kokkos's is. */
static void begin_kernel(char *label) {
    uint64_t id = 0;
    if (!TOOL(begin_parallel_for, (const char *, uint32_t, uint64_t *)))
        return;
    fences += settings.requires_global_fencing;
    TOOL(begin_parallel_for, (const char *, uint32_t, uint64_t *))(label, 0, &id);
    memset(label, '?', strlen(label));
}

#define LAUNCH(name)                                                                                        \
    ZE(zeCommandListAppendLaunchKernel(list, gpu_kernel(&gpu, name), &(ze_group_count_t){1, 1, 1}, NULL, 0, \
                                       NULL))

static void launch_here(const char *name) {
    LAUNCH(name); /* here */
}

static void launch_there(const char *name) {
    LAUNCH(name); /* there */
    fflush(stdout);
}

static void load_module(const char *path) {
    static _Alignas(4) unsigned char spirv[MODULE_MAX_BYTES];
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    gpu.module = gpu_module(&gpu, spirv, fread(spirv, 1, sizeof spirv, file));
    fclose(file);
}

static void obey(const char *verb, char *text) {
    if (strcmp(verb, "kokkos") == 0)
        open_tool();
    else if (strcmp(verb, "callbacks") == 0)
        has_callbacks = true;
    else if (strcmp(verb, "set") == 0 && strchr(text, '=') && !getenv(strndupa(text, strcspn(text, "="))))
        setenv(strndupa(text, strcspn(text, "=")), strchr(text, '=') + 1, true);
    else if (strcmp(verb, "region") == 0 && TOOL(push_profile_region, (const char *)))
        TOOL(push_profile_region, (const char *))(text);
    else if (strcmp(verb, "pop") == 0 && TOOL(pop_profile_region, (void)))
        TOOL(pop_profile_region, (void))();
    else if (strcmp(verb, "label") == 0)
        begin_kernel(text);
    else if (strcmp(verb, "end") == 0 && TOOL(end_parallel_for, (uint64_t)))
        TOOL(end_parallel_for, (uint64_t))(0);
    else if (strcmp(verb, "here") == 0)
        launch_here(text);
    else if (strcmp(verb, "there") == 0)
        launch_there(text);
    else if (strcmp(verb, "module") == 0)
        load_module(text);
    else if (strcmp(verb, "call") == 0)
        ((void (*)(void (*)(const char *)))dlsym(dlopen(text, RTLD_NOW), "run"))(launch_here);
}

int main(int argc, char **argv) {
    static const unsigned char every_name[] = "simgpu\n*\n";
    gpu = gpu_open();
    gpu.module = gpu_module(&gpu, every_name, sizeof every_name - 1);
    list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (int i = 1; i < argc; i++) {
        char *colon = strchrnul(argv[i], ':'), *text = colon + (*colon != '\0');
        *colon = '\0';
        obey(argv[i], text);
    }
    wait_list(&gpu, list);
    printf("fences %u\n", fences);
    return 0;
}
