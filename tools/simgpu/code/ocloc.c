/* Running Intel's offline compiler. */
#include "tools/simgpu/code/zebin.h"

#include <glib/gstdio.h>
#include <sys/personality.h>

/* With address randomisation, some builds of the compiler lose the symbols of debug relocations. */
static void fix_addresses(void *unused) {
    personality(ADDR_NO_RANDOMIZE);
}

static GBytes *read_file(const char *path) {
    char *contents;
    size_t size_bytes;
    return g_file_get_contents(path, &contents, &size_bytes, NULL) ? g_bytes_new_take(contents, size_bytes)
                                                                   : NULL;
}

static bool write_file(const char *path, GBytes *bytes) {
    return g_file_set_contents(path, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes), NULL);
}

static GBytes *run_compiler(const char *command, GBytes *spirv) {
    g_auto(GStrv) arguments = NULL;
    g_autofree char *folder =
        g_shell_parse_argv(command, NULL, &arguments, NULL) ? g_dir_make_tmp(NULL, NULL) : NULL;
    if (!folder)
        return NULL;
    g_autofree char *input = g_build_filename(folder, "module.spv", NULL);
    g_autofree char *output = g_build_filename(folder, "module.bin", NULL);
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "LD_PRELOAD");
    environment = g_environ_setenv(environment, "NEO_CACHE_PERSISTENT", "0", true);
    if (write_file(input, spirv))
        g_spawn_sync(folder, arguments, environment,
                     G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                     fix_addresses, NULL, NULL, NULL, NULL, NULL);
    GBytes *zebin = read_file(output);
    g_unlink(input);
    g_unlink(output);
    g_rmdir(folder);
    return zebin;
}

GBytes *zebin_compile(GBytes *spirv, const char *device_name, const char *options) {
    g_autofree char *all_options = g_strconcat("-g ", options, NULL);
    g_autofree char *quoted = g_shell_quote(all_options);
    g_autofree char *command = g_strdup_printf(
        "%s compile -q -spirv_input -file module.spv -output module -output_no_suffix -device %s -options %s",
        g_getenv("SIMGPU_OCLOC") ?: "ocloc", device_name, quoted);
    g_autofree char *key =
        g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)command, strlen(command),
                                g_bytes_get_data(spirv, NULL), g_bytes_get_size(spirv));
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "zeprof", "simgpu", NULL);
    g_autofree char *path = g_build_filename(folder, key, NULL);
    GBytes *zebin = read_file(path);
    if (!zebin && (zebin = run_compiler(command, spirv)) && g_mkdir_with_parents(folder, 0700) == 0)
        write_file(path, zebin);
    return zebin;
}
