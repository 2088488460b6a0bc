#include "tracer/session/clues.h"

#include "tracer/format/file.h"
#include "tracer/session/state.h"
#include "tracer/writer/log.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The address is abstract, so it leaves no file. Others can read it, so it has only a hash of the origin. */
static struct sockaddr_un address_of(uint64_t origin, enum clue_kind kind) {
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "\0zeprof-clues-"};
    const uint64_t hash = trace_hash((uint64_t[]){origin, kind}, 2 * sizeof(uint64_t));
    char *digits = strchr(address.sun_path + 1, '\0');
    for (int i = 0; i < 16; i++)
        digits[i] = "0123456789abcdef"[hash >> 4 * i & 15];
    return address;
}

static int open_socket(void) {
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static void send_clue(enum clue_kind kind, const char *program) {
    static const char *const texts[CLUE_KINDS] = {
        [CLUE_NO_PRELOAD] = "starts a program without libzeprof.so in LD_PRELOAD",
        [CLUE_STATIC] = "starts a static program",
        [CLUE_PRIVILEGED] = "starts a privileged program",
        [CLUE_OPENCL] = "opens an OpenCL driver",
    };
    struct clue clue = {.origin = session_inherited.clue_origin};
    prctl(PR_GET_NAME, clue.sender);
    memcpy(clue.program, program, strnlen(program, sizeof clue.program - 1));
    TRACE_LOG("%s %s%s%s", clue.sender, texts[kind], *program ? ": " : "", clue.program);
    const struct sockaddr_un address = address_of(session_inherited.clue_origin, kind);
    const int fd = session_inherited.clue_origin ? open_socket() : -1;
    if (fd < 0)
        return;
    sendto(fd, &clue, sizeof clue, MSG_NOSIGNAL, (const struct sockaddr *)&address, sizeof address);
    close(fd);
}

/* What a sender must leave as it was. Neither exec nor dlsym() may become a point of cancellation. */
struct thread_state {
    int error, cancelling;
};

static struct thread_state save_thread_state(void) {
    struct thread_state state = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancelling);
    return state;
}

static void restore_thread_state(struct thread_state state) {
    pthread_setcancelstate(state.cancelling, NULL);
    errno = state.error;
}

/* A dynamic program names its dynamic linker. That linker itself, run by hand, names none. */
static bool is_static(const char *path) {
    const int fd = strncmp(basename(path), "ld-", 3) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    Elf64_Ehdr file;
    bool found = read(fd, &file, sizeof file) == sizeof file && memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 &&
                 file.e_ident[EI_CLASS] == ELFCLASS64;
    for (unsigned i = 0; found && i < file.e_phnum; i++) {
        Elf64_Phdr segment;
        found = pread(fd, &segment, sizeof segment, (off_t)(file.e_phoff + i * sizeof segment)) ==
                    sizeof segment &&
                segment.p_type != PT_INTERP;
    }
    close(fd);
    return found;
}

static bool is_privileged(const char *path, const struct stat *status) {
    return (status->st_mode & S_ISUID && status->st_uid != getuid()) ||
           (status->st_mode & S_ISGID && status->st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool preloads_us(char *const environment[]) {
    bool found = false;
    for (; environment && *environment; environment++)
        if (strncmp(*environment, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
            found = strstr(*environment, "libzeprof") != NULL;
    return found;
}

static void note_start(const char *path, bool is_preloaded) {
    /* Python runs ldconfig, which is static, in an empty environment whenever it looks for a library. */
    if ((!session_inherited.clue_origin && !trace_log_is_on()) || strcmp(basename(path), "ldconfig") == 0)
        return;
    const struct thread_state state = save_thread_state();
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        if (is_privileged(path, &status))
            send_clue(CLUE_PRIVILEGED, basename(path));
        else if (is_static(path))
            send_clue(CLUE_STATIC, basename(path));
        else if (!is_preloaded)
            send_clue(CLUE_NO_PRELOAD, basename(path));
    }
    restore_thread_state(state);
}

void clues_address_to(uint64_t origin) {
    session_inherited.clue_origin = origin;
}

void clues_note_exec(const char *path, char *const environment[]) {
    note_start(path, preloads_us(environment));
}

void clues_note_program(const char *path) {
    note_start(path, true);
}

void clues_note_opencl(void) {
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&noted))
        return;
    const struct thread_state state = save_thread_state();
    send_clue(CLUE_OPENCL, "");
    restore_thread_state(state);
}

struct clue_box clues_listen(uint64_t origin) {
    struct clue_box box = {.origin = origin};
    for (enum clue_kind kind = 0; kind < CLUE_KINDS; kind++) {
        const struct sockaddr_un address = address_of(origin, kind);
        box.sockets[kind] = open_socket();
        if (bind(box.sockets[kind], (const struct sockaddr *)&address, sizeof address) != 0)
            TRACE_LOG("cannot listen for clues: errno %d", errno);
    }
    return box;
}

bool clues_receive(const struct clue_box *box, enum clue_kind kind, struct clue *clue) {
    if (recv(box->sockets[kind], clue, sizeof *clue, 0) != sizeof *clue || clue->origin != box->origin)
        return false;
    clue->sender[sizeof clue->sender - 1] = clue->program[sizeof clue->program - 1] = '\0';
    return true;
}
