/* The blocks of JSON that the page's scripts read; script/types.d.ts describes them. Each function returns a
 * new reference, bounded in size whatever the trace holds. */
#pragma once

#include "report/views/json/json.h"
#include "report/views/page/page.h"

/* Like json_of_text(), but cut short past `max_bytes`. */
json_t *page_text(const char *text, size_t max_bytes);
json_t *page_texts(const GPtrArray *texts);

/* Removes the items of a JSON array beyond `max`, and returns their number. */
size_t page_cut_list(json_t *list, size_t max);

/* The report's JSON, with long lists cut short and a little more about each kernel. */
json_t *page_report(const struct analysis *analysis);

/* The columns of the table of kernels. */
json_t *page_columns(void);

/* What `zeprof code` says about a variant, or null if it has no code. */
struct modules;
json_t *page_code(struct modules *modules, const struct analysed_variant *variant);

json_t *page_listings(const struct analysis *analysis, const struct page_options *options,
                      GPtrArray *source_files);

/* These read the traces again, and return NULL on failure. */
json_t *page_timeline(const struct analysis *analysis, GError **error);
json_t *page_flame(const struct analysis *analysis, GError **error);
