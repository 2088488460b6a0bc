/* What a program does that reads counters or sensors itself. Each prints what it saw. */
#pragma once

#include "tests/programs/program.h"

/* Streams ComputeBasic, as GEOPM does: the first opens the streamer, the second reads until it has rows. */
void own_stream_open(const struct gpu *gpu);
void own_stream_read(void);

/* The first two find a power domain, through zesInit or through the core handle. The last reads it. */
void own_sysman_init(void);
void own_sysman_legacy(const struct gpu *gpu);
void own_sysman_read(void);
