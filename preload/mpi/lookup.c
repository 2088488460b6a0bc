#include "preload/mpi/lookup.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>

struct object_search {
    unsigned to_skip;
    bool has_passed_ours;
    char name[4096];
};

static int copy_name(struct dl_phdr_info *object, size_t size_bytes, void *context) {
    struct object_search *search = context;
    if (search->to_skip--)
        return 0;
    snprintf(search->name, sizeof search->name, "%s", object->dlpi_name);
    return 1;
}

/* Python opens its modules, and with them their MPI, outside the global scope, where RTLD_NEXT does not look.
 * Those objects come after ours in the loader's list. The handle that has the symbol stays open. */
static void *find_in_local_scopes(const char *symbol) {
    Dl_info ours, owner;
    if (!dladdr((void *)lookup_next, &ours))
        return NULL;
    struct object_search search = {0};
    for (unsigned index = 1; search.to_skip = index, dl_iterate_phdr(copy_name, &search); index++) {
        void *handle = dlopen(search.name, RTLD_LAZY | RTLD_NOLOAD);
        void *found = handle ? dlsym(handle, symbol) : NULL;
        /* An object before ours would be a tool that has already passed this call on. */
        bool is_ours = found && dladdr(found, &owner) && owner.dli_fbase == ours.dli_fbase;
        if (found && !is_ours && search.has_passed_ours)
            return found;
        search.has_passed_ours |= is_ours;
        if (handle)
            dlclose(handle);
    }
    return NULL;
}

void *lookup_next(const char *symbol) {
    int programs_error = errno;
    void *found = dlsym(RTLD_NEXT, symbol);
    if (!found) {
        found = find_in_local_scopes(symbol);
        dlerror(); /* The program must not find the failures of our search. */
    }
    errno = programs_error;
    return found;
}
