/* Intel's compiler puts the functions that several kernels call, or whose address is taken, into a section of
 * the module that is named like a kernel. */
#pragma once

#define TRACE_SHARED_CODE_NAME "Intel_Symbol_Table_Void_Program"
/* In a kernel's offsets, that section begins here, which is past the end of any kernel's own code. */
#define TRACE_SHARED_CODE_OFFSET 0x40000000u
