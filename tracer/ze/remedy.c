#include "tracer/ze/remedy.h"

#include "tracer/ze/machine.h"

#include <grp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define INSTALLERS 3

static const struct installer {
    const char *family; /* found in ID or ID_LIKE of /etc/os-release */
    const char *install, *reinstall;
} installers[INSTALLERS] = {
    {"debian ubuntu", "apt install", "apt install --reinstall"},
    {"rhel fedora centos", "dnf install", "dnf reinstall"},
    {"suse sles opensuse", "zypper install", "zypper install --force"},
};

/* The packages' names for each installer. Those for dnf and zypper are the ones in Intel's repository. */
static const struct software_packages {
    const char *description, *names[INSTALLERS];
} packages[] = {
    [REMEDY_LOADER] = {"the Level Zero loader", {"libze1", "level-zero", "level-zero"}},
    [REMEDY_LOADER_AGAIN] = {"the Level Zero loader again", {"libze1", "level-zero", "level-zero"}},
    [REMEDY_DRIVER] = {"Intel's compute runtime",
                       {"libze-intel-gpu1", "intel-level-zero-gpu", "intel-level-zero-gpu"}},
    [REMEDY_METRICS_LIBRARIES] = {"Intel's Metrics Discovery and Metrics Library",
                                  {"intel-metrics-discovery intel-metrics-library",
                                   "intel-metrics-discovery intel-metrics-library",
                                   "intel-metrics-discovery intel-metrics-library"}},
};

static bool has_word(const char *words, const char *word) {
    const size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

/* The file is read directly, because getgrnam() would load the site's name services into the program. */
static bool may_use_sudo(void) {
    FILE *groups = fopen("/etc/group", "re");
    if (!groups)
        return false;
    bool is_member = false;
    char buffer[8192];
    for (struct group group, *found; fgetgrent_r(groups, &group, buffer, sizeof buffer, &found) == 0;)
        if (*group.gr_name && has_word("sudo wheel admin", group.gr_name))
            is_member |= getegid() == group.gr_gid || group_member(group.gr_gid);
    fclose(groups);
    return is_member;
}

bool remedy_may_become_root(void) {
    return geteuid() == 0 || may_use_sudo();
}

struct remedy remedy_as_root(const char *format, ...) {
    struct remedy remedy;
    const char *start = geteuid() == 0 ? "" : may_use_sudo() ? "sudo " : "ask an administrator to run: ";
    const size_t length = (size_t)(stpcpy(remedy.text, start) - remedy.text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(remedy.text + length, sizeof remedy.text - length, format, arguments);
    va_end(arguments);
    return remedy;
}

/* An index into `installers`, or -1. */
static int find_installer(void) {
    char names[2 * sizeof(struct release_value)], *rest;
    snprintf(names, sizeof names, "%s %s", machine_release("ID").text, machine_release("ID_LIKE").text);
    for (const char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        for (int i = 0; i < INSTALLERS; i++)
            if (has_word(installers[i].family, name))
                return i;
    return -1;
}

struct remedy remedy_install(enum remedy_software software) {
    const int index = find_installer();
    if (index >= 0)
        return remedy_as_root("%s %s",
                              software == REMEDY_LOADER_AGAIN ? installers[index].reinstall
                                                              : installers[index].install,
                              packages[software].names[index]);
    struct remedy remedy;
    snprintf(remedy.text, sizeof remedy.text, "%sinstall %s",
             remedy_may_become_root() ? "" : "ask an administrator to ", packages[software].description);
    return remedy;
}
