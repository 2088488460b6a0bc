/* A library that uses the GPU for whoever opens it, and if told to, in its constructor and destructor too. */
#include "tests/programs/program.h"

#include <stdlib.h>
#include <unistd.h>

void library_launch(int launches);
void library_wait(void);
void library_call(void (*function)(void));
void library_linger(void);

static struct gpu gpu;
static ze_command_list_handle_t list;

void library_launch(int launches) {
    if (!list) {
        gpu = gpu_open();
        list = gpu_immediate(&gpu, LIST_IN_ORDER);
    }
    while (launches--)
        launch(list, gpu.alpha, NULL);
}

void library_wait(void) {
    wait_list(&gpu, list);
}

void library_call(void (*function)(void)) {
    function();
    library_wait();
}

/* Lets other threads go on for a moment, and ends the process. */
void library_linger(void) {
    usleep(50000);
    _exit(0);
}

static __attribute__((constructor)) void start(void) {
    if (getenv("LIBRARY_STARTS_EARLY"))
        library_launch(3);
}

static __attribute__((destructor)) void finish(void) {
    if (!getenv("LIBRARY_STARTS_EARLY"))
        return;
    launch(list, gpu.beta, NULL);
    library_wait();
}
