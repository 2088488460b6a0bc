#include "report/views/code.h"

#include "report/assemble/analyse.h"
#include "report/assemble/labels.h"
#include "report/code/code_files.h"
#include "report/read/demangle.h"
#include "report/read/source_names.h"
#include "report/views/json/json.h"
#include "report/views/output.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/selecting.h"
#include "tracer/format/symbol.h"

#include <stdlib.h>
#include <sys/stat.h>

#define DEFAULT_TEXT_KERNELS 20

/* It is a kernel to show, from a trace or else from a binary. */
struct chosen_kernel {
    const struct analysed_variant *variant;
    struct zebin *zebin;
    const char *input, *symbol;
    char *label;
};

struct code_request {
    struct code_options options;
    bool is_json;
    const char *output_path;
    GArray *kernels; /* struct chosen_kernel */
    struct modules *modules;
};

static void clear_chosen(void *chosen) {
    g_free(((struct chosen_kernel *)chosen)->label);
}

static void choose_in_zebin(GArray *kernels, struct zebin *zebin, const char *path,
                            const struct selection *selection) {
    g_autoptr(GPtrArray) symbols = zebin_kernels(zebin), names = g_ptr_array_new_with_free_func(g_free);
    EACH (char, symbol, symbols)
        g_ptr_array_add(names, demangle(symbol));
    g_autoptr(GPtrArray) labels = labels_make(names, NULL);
    g_autofree struct named_kernel *named = g_new(struct named_kernel, symbols->len);
    for (unsigned i = 0; i < symbols->len; i++) {
        struct place body = code_body_place(zebin, symbols->pdata[i]);
        named[i] = (struct named_kernel){names->pdata[i], labels->pdata[i], NULL, body.file, body.line};
    }
    selection_match_labels(selection, named, symbols->len);
    for (unsigned i = 0; i < symbols->len; i++) {
        struct name_match match = selection_match_name(selection, names->pdata[i]);
        match.included |= named[i].match.included;
        match.excluded |= named[i].match.excluded;
        if (!selection_has_variant(selection, match, trace_symbol_id(symbols->pdata[i]), 0))
            continue;
        struct chosen_kernel chosen = {NULL, zebin, path, symbols->pdata[i], g_strdup(labels->pdata[i])};
        g_array_append_val(kernels, chosen);
    }
}

static struct code_profile *profile_of(const struct code_request *request,
                                       const struct chosen_kernel *chosen) {
    if (chosen->variant)
        return code_profile_of_variant(request->modules, chosen->variant);
    struct code_profile *profile = code_profile_of_kernel(chosen->zebin, chosen->symbol);
    profile->label = g_strdup(chosen->label);
    return profile;
}

/* Returns the first failure, for g_free(), or NULL, and counts the kernels that have none. */
static char *write_kernels(const struct code_request *request, FILE *out, unsigned *analysed) {
    unsigned limit = request->options.top ? request->options.top
                     : request->is_json   ? UINT_MAX
                                          : DEFAULT_TEXT_KERNELS;
    unsigned count = MIN(request->kernels->len, limit);
    const struct chosen_kernel *kernels = (const struct chosen_kernel *)request->kernels->data;
    struct code_text *text = request->is_json ? NULL : code_text_new(out, &request->options);
    char *failure = NULL;
    fputs(text ? "" : "{\"schema\":1,\"kernels\":[", out);
    for (unsigned i = 0; i < count && !ferror(out); i++) {
        struct code_profile *profile = profile_of(request, &kernels[i]);
        if (text && (!i || kernels[i].zebin != kernels[i - 1].zebin))
            code_text_title(text, kernels[i].input, profile->model->ip_version);
        if (text) {
            code_text_kernel(text, profile);
        } else {
            fputs(i ? ",\n" : "\n", out);
            code_json_kernel(out, profile, kernels[i].input, request->options.with_instructions);
        }
        *analysed += !profile->model->failure;
        if (profile->model->failure && !failure)
            failure = g_strdup_printf("%s, kernel %s: %s", kernels[i].input, profile->label,
                                      profile->model->failure);
        code_profile_free(profile);
    }
    if (text)
        code_text_finish(text, request->kernels->len - count);
    else
        fputs("\n]}\n", out);
    return failure;
}

/* A trace may lack the binaries of some kernels, which is only noted. A binary must be readable in full. */
static int show(const struct code_request *request) {
    g_autoptr(GError) error = NULL;
    struct output output;
    unsigned analysed = 0;
    if (!request->kernels->len)
        return cli_fail("no kernel matches the selection");
    if (!output_open(&output, request->output_path, &error))
        return cli_fail("%s", error->message);
    g_autofree char *failure =
        write_kernels(request, request->is_json ? output.file : output_for_text(&output), &analysed);
    if (!analysed && request->output_path)
        output_abandon(&output);
    else if (!output_commit(&output, &error))
        return cli_fail("%s", error->message);
    return failure && (!analysed || !request->modules) ? cli_fail("%s", failure) : EXIT_SUCCESS;
}

/* Only some compilers record a checksum of each source file. Any other file must be older than the binaries.
 */
static void add_history(struct source_history *history, GPtrArray *digests, struct zebin *zebin,
                        const char *path) {
    const struct debug_info *info = zebin_debug_info(zebin);
    for (size_t i = 0; i < info->source_count; i++) {
        struct source_digest digest = {source_name_of_file(NULL, info->sources[i].path),
                                       info->sources[i].md5};
        if (*digest.md5)
            g_ptr_array_add(digests, g_memdup2(&digest, sizeof digest));
    }
    struct stat status;
    int64_t built_ns = stat(path, &status) || status.st_mtim.tv_sec > UINT32_MAX
                           ? 0
                           : status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    history->digests = digests;
    history->built_before_ns = history->built_before_ns ? MIN(history->built_before_ns, built_ns) : built_ns;
}

static int show_binaries(struct code_request *request, char **paths) {
    const struct selection *selection = cli_selection();
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) digests = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    if (selection->ranges || selection->has_from || selection->has_to || selection->first_step ||
        selection->steady_steps)
        cli_usage_error("a binary has no launches to select: only --kernel and --exclude apply to it");
    for (; *paths; paths++) {
        GPtrArray *zebins = code_file_open(*paths, &error);
        if (!zebins)
            return cli_fail("%s", error->message);
        g_ptr_array_add(files, zebins);
        EACH (struct zebin, zebin, zebins) {
            choose_in_zebin(request->kernels, zebin, *paths, selection);
            add_history(&request->options.source_history, digests, zebin, *paths);
        }
    }
    return iga_failure() ? cli_fail("%s", iga_failure()) : show(request);
}

static int show_traces(struct code_request *request, char **paths) {
    g_autoptr(GError) error = NULL;
    g_autoptr(traces_handle) traces = cli_open_traces(paths, &error);
    g_autoptr(analysis_handle) analysis = traces ? analysis_run(traces, BY_KERNEL, &error) : NULL;
    if (!analysis)
        return cli_fail("%s", error->message);
    if (!analysis->kernels->len)
        return cli_fail("%s has no selected kernel", traces_name(traces));
    if (iga_failure())
        return cli_fail("%s", iga_failure());
    EACH (const struct analysed_kernel, kernel, analysis->kernels)
        EACH (const struct analysed_variant, variant, kernel->variants)
            g_array_append_vals(request->kernels,
                                &(struct chosen_kernel){variant, .input = traces_name(traces)}, 1);
    request->modules = modules_new(traces);
    request->options.source_history = source_history_of(analysis);
    int status = show(request);
    modules_free(request->modules);
    return status;
}

static int run(int argc, char **argv) {
    g_autofree char *source_directory = NULL, *format_name = NULL, *path = NULL;
    gboolean all_instructions = false, without_sources = false;
    int top = 0;
    const GOptionEntry entries[] = {
        {"asm", 0, 0, G_OPTION_ARG_NONE, &all_instructions,
         "List every instruction, with its live registers"},
        {"source-dir", 0, 0, G_OPTION_ARG_FILENAME, &source_directory, "Look for source files here first",
         "DIR"},
        {"no-source", 0, 0, G_OPTION_ARG_NONE, &without_sources, "Read no source file"},
        {"top", 0, 0, G_OPTION_ARG_INT, &top, "Show N kernels, and N rows of each text table", "N"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "How to print it (default: text)", "text|json"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write to FILE, not to standard output", "FILE"},
        {0},
    };
    cli_parse(
        &(struct cli_syntax){.command = &code_command,
                             .operands = "[TRACE...|BINARY...]",
                             .options = entries,
                             .more_options = selection_options,
                             .epilogue = SELECTION_HELP
                             "\nA BINARY is a file from ocloc. Source lines need kernels built with -g. The "
                             "command needs Intel's\nlibiga64, which ZEPROF_IGA may name, but no GPU.\n"},
        &argc, &argv);
    bool is_json = cli_choice("--format", format_name, (const char *const[]){"text", "json", NULL});
    if (top < 0)
        cli_usage_error("--top needs a number of 1 or more");
    if (source_directory && !g_file_test(source_directory, G_FILE_TEST_IS_DIR))
        return cli_fail("--source-dir: %s is not a directory", source_directory);
    int binaries = 0;
    for (int i = 1; i < argc; i++) {
        if (!g_file_test(argv[i], G_FILE_TEST_EXISTS))
            return cli_fail("cannot read %s: there is no such file or directory", argv[i]);
        binaries += code_file_is_meant(argv[i]);
    }
    if (binaries && binaries < argc - 1)
        cli_usage_error("give either traces or binaries, not both");

    g_autoptr(GArray) kernels = g_array_new(false, false, sizeof(struct chosen_kernel));
    g_array_set_clear_func(kernels, clear_chosen);
    struct code_request request = {
        {all_instructions, without_sources, source_directory, top}, is_json, path, kernels};
    return binaries ? show_binaries(&request, argv + 1) : show_traces(&request, argv + 1);
}

const struct subcommand code_command = {"code", "Show each kernel's instructions, loops, messages and spills",
                                        run};
