#include "tracer/ze/api.h"

#include "tracer/format/result.h"
#include "tracer/writer/log.h"
#include "tracer/ze/logged_calls.h"
#include "tracer/ze/state.h"

#include <assert.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct ze_api ze;

/* Stands in for any function: on every Linux ABI the caller owns the arguments. */
static ze_result_t unsupported(void) {
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

static void *function_or_stand_in(void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        TRACE_LOG("the loader lacks %s", name);
    return ze_with_logging(name, function ? function : (void *)unsupported);
}

/* Distributions put the loader's version in the name of its file. */
static void log_loader(void *library) {
    Dl_info found;
    char path[PATH_MAX];
    if (trace_log_is_on() && dladdr(dlsym(library, "zeInit"), &found) && realpath(found.dli_fname, path))
        TRACE_LOG("the loader is %s", path);
}

static void fill_table(void *library) {
    log_loader(library);
#define FILL(name) ze.name = function_or_stand_in(library, #name);
    ZE_FUNCTIONS(FILL)
#undef FILL
    ze_inherited.translate_handle = function_or_stand_in(library, "zelLoaderTranslateHandle");
    dlerror(); /* what an old loader lacks is not the program's error to find */
}

bool ze_api_load(void) {
    if (ze_inherited.loader)
        return true;
    pthread_mutex_lock(&ze_inherited.loading);
    void *library = ze_inherited.loader ? NULL : dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library) {
        fill_table(library);
        ze_inherited.loader = library;
    }
    pthread_mutex_unlock(&ze_inherited.loading);
    return ze_inherited.loader != NULL;
}

void *ze_api_symbol(const char *name) {
    void *symbol = ze_inherited.loader ? dlsym(ze_inherited.loader, name) : NULL;
    if (!symbol)
        dlerror();
    return symbol;
}

void *ze_extension(ze_driver_handle_t driver, const char *name) {
    void *function = NULL;
    if (!driver || ze.zeDriverGetExtensionFunctionAddress(driver, name, &function) != ZE_RESULT_SUCCESS) {
        TRACE_LOG("the driver lacks %s", name);
        return NULL;
    }
    return ze_with_logging(name, function);
}

void *ze_translate(enum ze_handle_kind kind, void *handle) {
    void *translated = NULL;
    return ze_inherited.translate_handle(kind, handle, &translated) == ZE_RESULT_SUCCESS && translated
               ? translated
               : handle;
}

#define CHECK_RESULT(name, code) static_assert((name) == (code), #name " has another value");
TRACE_RESULTS(CHECK_RESULT)

const char *ze_result_name(ze_result_t result) {
    const char *name = trace_result_name(result);
    if (name)
        return name;
    static _Thread_local char code[sizeof "0x00000000"];
    snprintf(code, sizeof code, "0x%08x", (unsigned)result);
    return code;
}
