/* Leaves Level Zero to a library, and has functions with the names of zeprof's own. */
#include <stdlib.h>

void library_launch(int launches);
void library_wait(void);
void run_attach(void);
void trace_open(void);

void run_attach(void) {
    abort();
}

void trace_open(void) {
    abort();
}

int main(void) {
    library_launch(10);
    library_wait();
    return 0;
}
