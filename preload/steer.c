/* What zeprof.h finds, and PTI_ENABLE_COLLECTION. Looking at that variable in each launch would be slow, and
 * would race with other threads' changes to the environment, so the changes themselves are watched. */
#include "preload/interpose.h"
#include "tracer/session/run.h"

#include <stdlib.h>
#include <string.h>

void zeprof_pause(void);
void zeprof_resume(void);
void zeprof_range_push(const char *name);
void zeprof_range_pop(void);

EXPORTED void zeprof_pause(void) {
    run_set_paused(true);
}

EXPORTED void zeprof_resume(void) {
    run_set_paused(false);
}

EXPORTED void zeprof_range_push(const char *name) {
    run_push_range(name);
}

EXPORTED void zeprof_range_pop(void) {
    run_pop_range();
}

DEFINE_NEXT(setenv)
DEFINE_NEXT(unsetenv)
DEFINE_NEXT(putenv)

/* `text` is NAME or NAME=VALUE. */
static int changed(const char *text, int result) {
    static const char name[] = "PTI_ENABLE_COLLECTION";
    if (result == 0 && strcspn(text, "=") == strlen(name) && strncmp(text, name, strlen(name)) == 0)
        run_read_pti_variable();
    return result;
}

EXPORTED int setenv(const char *name, const char *value, int replace) {
    return changed(name, next_setenv()(name, value, replace));
}

EXPORTED int unsetenv(const char *name) {
    return changed(name, next_unsetenv()(name));
}

EXPORTED int putenv(char *string) {
    return changed(string, next_putenv()(string));
}
