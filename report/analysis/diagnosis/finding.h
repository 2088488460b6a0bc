/* One conclusion about a kernel or a whole run. The analysis owns it. */
#pragma once

#include <jansson.h>

enum confidence {
    CONFIDENCE_LIKELY,  /* the data fits, but does not rule out another cause */
    CONFIDENCE_CERTAIN, /* the cause itself was measured */
};

struct finding {
    const char *rule;     /* "compute-bound" */
    const char *resource; /* "XMX" */
    enum confidence confidence;
    char *evidence, *advice; /* whole sentences on one line, with no text of the user's in them */
};

const char *confidence_name(enum confidence confidence);

json_t *finding_json(const struct finding *finding);

/* Frees the texts; fits g_array_set_clear_func(). */
void finding_clear(void *finding);
