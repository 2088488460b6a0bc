#include "tools/simgpu/base/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int ledger_fd = -1;
static enum ledger_detail ledger_detail;
static json_t *totals;
static long rank = -1;

static json_t *empty_totals(void) {
    return json_pack("{s{} s{} s{} s{} si si si si si si}", "kernels", "transfers", "memory", "calls",
                     "unfinished", 0, "complaints", 0, "peak_bytes", 0, "events_created", 0, "modules", 0,
                     "build_ns", 0);
}

bool ledger_open(const char *path, enum ledger_detail detail, GError **error) {
    static const char *const rank_variables[] = {"PALS_RANKID",          "PMIX_RANK",    "PMI_RANK",
                                                 "OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "RANK"};
    if (!path || !*path)
        return true;
    ledger_fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (ledger_fd < 0) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write the ledger %s: %s", path,
                    g_strerror(errno));
        return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(rank_variables) && rank < 0; i++)
        rank = strtol(g_getenv(rank_variables[i]) ?: "-1", NULL, 10);
    ledger_detail = detail;
    totals = empty_totals();
    return true;
}

bool ledger_wants(enum ledger_detail detail) {
    return ledger_fd >= 0 && ledger_detail >= detail;
}

void ledger_write(const char *type, json_t *fields) {
    json_auto_t *owned = fields;
    if (ledger_fd < 0)
        return;
    json_auto_t *line = json_pack("{ss si}", "type", type, "pid", getpid());
    if (rank >= 0)
        json_object_set_new(line, "rank", json_integer(rank));
    json_object_update(line, owned);
    g_autofree char *text = json_dumps(line, JSON_COMPACT);
    size_t length = strlen(text);
    text[length++] = '\n';
    if (write(ledger_fd, text, length) != (ssize_t)length) {
        g_printerr("simgpu: the ledger ends here: it cannot be written\n");
        ledger_fd = -1;
    }
}

static json_t *member(json_t *object, const char *name, bool is_number) {
    if (!name)
        return object;
    if (!json_object_get(object, name))
        json_object_set_new_nocheck(object, name, is_number ? json_integer(0) : json_object());
    return json_object_get(object, name);
}

int64_t ledger_add(const char *section, const char *key, const char *field, int64_t amount) {
    if (ledger_fd < 0)
        return 0;
    json_t *total = member(member(member(totals, section, false), key, false), field, true);
    json_integer_set(total, json_integer_value(total) + amount);
    return json_integer_value(total);
}

void ledger_raise(const char *section, const char *key, const char *field, int64_t value) {
    int64_t present = ledger_add(section, key, field, 0);
    ledger_add(section, key, field, MAX(0, value - present));
}

void ledger_forget(void) {
    json_decref(totals);
    totals = empty_totals();
}

void ledger_close(void) {
    ledger_write("totals", g_steal_pointer(&totals));
    ledger_fd = -1;
}
