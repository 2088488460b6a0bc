/* Describes the GPUs as the JSON of `zeprof list`, which its text is made from too. Main thread only. */
#pragma once

#include <jansson.h>

/* After gpus_start(). What is not known is absent. */
json_t *inventory_take(void);
