/* What a send instruction asks of memory or of another unit of the GPU. Any thread. */
#pragma once

#include "report/code/iga.h"

#define MESSAGE_NO_DESCRIPTOR UINT32_MAX

/* Fills `instruction->message` from the descriptors, and narrows the operands, which start as whole
 * registers, to the bytes that the message reads. */
void message_decode(struct iga_instruction *instruction, uint32_t descriptor, uint32_t extended,
                    unsigned register_bytes);
