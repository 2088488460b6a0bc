/* Words a remedy for this machine and this user. Any thread may call these functions. */
#pragma once

/* Returned by value: printf("to allow it: %s", remedy_as_root("sysctl ...").text). */
struct remedy {
    char text[200];
};

/* A command that needs root: as it is for root, after "sudo" for a user who may use that, and after "ask an
 * administrator to run" for anybody else. */
struct remedy remedy_as_root(const char *format, ...) __attribute__((format(printf, 1, 2)));

enum remedy_software {
    REMEDY_LOADER,
    REMEDY_LOADER_AGAIN, /* a part of it is missing */
    REMEDY_DRIVER,
    REMEDY_METRICS_LIBRARIES,
    REMEDY_DISASSEMBLER,
};

/* How to install it with apt, dnf or zypper, whichever the distribution has. */
struct remedy remedy_install(enum remedy_software software);
