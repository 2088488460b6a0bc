/* Decides whether zeprof can be a program's tool for Kokkos without changing what the program does. */
#pragma once

#include <stdbool.h>

/* `code` asks for the tool's name. False if that is not Kokkos; if Kokkos has callbacks already, which a tool
 * would replace; if it cannot load tools, and would warn of one; or if its file does not tell. */
bool kokkos_has_room_for_tool(const void *code);
