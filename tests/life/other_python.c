/* usage: other-python VERSION. Has the symbols of a Python of that version, whose memory looks like no known
 * one. */
#include "tests/programs/program.h"

#include <string.h>

const char *Py_GetVersion(void);
int Py_IsInitialized(void);
void *PyGILState_GetThisThreadState(void);
char PyCode_Type, PyUnicode_Type;

static const char *version;

const char *Py_GetVersion(void) {
    return version;
}

int Py_IsInitialized(void) {
    return 1;
}

void *PyGILState_GetThisThreadState(void) {
    static char state[256];
    return memset(state, 0x48, sizeof state);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    version = argv[1];
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (int i = 0; i < 30; i++)
        launch(list, gpu.alpha, NULL);
    wait_list(&gpu, list);
    return 0;
}
