/* The state that Linux keeps for a GPU rather than for a process. It lies in files: those of the folder
 * XE_SHARED, so that all processes that name the folder have one GPU, or else files in memory that no other
 * process finds. The clock needs no sharing, since it is the host's. */
#include "tests/xe/xe.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

static struct card *card;

static void make_path(char path[static PATH_MAX], const char *folder, const char *name) {
    if (folder)
        snprintf(path, PATH_MAX, "%s/%s", folder, name);
    else
        snprintf(path, PATH_MAX, "/dev/shm/stand-in-%d.%s", getpid(), name);
}

int card_file(const char *name, const char *alias, int *alias_descriptor) {
    const char *folder = getenv("XE_SHARED");
    char path[PATH_MAX], alias_path[PATH_MAX];
    make_path(path, folder, name);
    if (folder)
        mkdir(folder, 0777);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | (folder ? 0 : O_TRUNC), 0666);
    if (alias) {
        make_path(alias_path, folder, alias);
        *alias_descriptor = link(path, alias_path) == 0 || errno == EEXIST ? open(alias_path, O_RDONLY) : -1;
        if (!folder)
            unlink(alias_path);
    }
    if (!folder)
        unlink(path);
    return file;
}

static void set_up(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&card->lock, &attributes);
    for (uint32_t tile = 0; tile < TILES_MAX; tile++)
        for (enum stream_kind kind = 0; kind < STREAM_KINDS; kind++)
            card->streams[tile][kind] = (struct stream){.kind = kind, .tile = tile};
    card->number = getpid();
}

static void map_card(void) {
    int file = card_file("card", NULL, NULL);
    if (file < 0 || TEMP_FAILURE_RETRY(flock(file, LOCK_EX)) != 0 || ftruncate(file, sizeof *card) != 0)
        xe_fail("cannot open the card's state");
    card = mmap(NULL, sizeof *card, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (card == MAP_FAILED)
        xe_fail("cannot map the card's state");
    if (!card->number)
        set_up();
    flock(file, LOCK_UN);
    close(file);
}

struct card *card_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_card);
    if (pthread_mutex_lock(&card->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&card->lock);
    return card;
}

void card_unlock(void) {
    pthread_mutex_unlock(&card->lock);
}
