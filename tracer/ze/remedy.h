/* Words a remedy for this machine and this user. Any thread may call these functions. */
#pragma once

#include <stdbool.h>

/* Returned by value: printf("to allow it: %s", remedy_as_root("sysctl ...").text). */
struct remedy {
    char text[160];
};

/* A command that needs root: as it is for root, after "sudo" for a user who may use that, and after "ask an
 * administrator to run" for anybody else. */
struct remedy remedy_as_root(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether this user is root, or may use sudo as far as the groups tell. */
bool remedy_may_become_root(void);

enum remedy_software {
    REMEDY_LOADER,
    REMEDY_LOADER_AGAIN, /* a part of it is missing */
    REMEDY_DRIVER,
    REMEDY_METRICS_LIBRARIES,
};

/* How to install it with apt, dnf or zypper, whichever the distribution has. */
struct remedy remedy_install(enum remedy_software software);
