/* Any text is a scenario or is refused with a message. What follows a form feed overrides it. */
#include "tools/simgpu/base/scenario.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data, *separator = memchr(text, '\f', size);
    size_t text_bytes = separator ? (size_t)(separator - text) : size;
    g_autofree char *overrides = separator ? g_strndup(separator + 1, size - text_bytes - 1) : NULL;
    g_autoptr(GError) error = NULL;
    struct scenario *scenario = scenario_parse(text, text_bytes, overrides, &error);
    g_assert((scenario == NULL) == (error != NULL));
    if (scenario) {
        g_autoptr(GArray) variants = scenario_kernel(scenario, "gemm");
        g_assert(variants->len > 0);
        scenario_free(scenario);
    }
    return 0;
}
