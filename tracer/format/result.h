/* The names of Level Zero's results, which traces store as numbers. Reading a trace needs no Level Zero
 * header, so the numbers are spelt out, and tracer/ze/api.c checks them against the header. */
#pragma once

#include <stdint.h>

#define TRACE_RESULTS(X)                                          \
    X(ZE_RESULT_SUCCESS, 0x00000000)                              \
    X(ZE_RESULT_NOT_READY, 0x00000001)                            \
    X(ZE_RESULT_ERROR_DEVICE_LOST, 0x70000001)                    \
    X(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, 0x70000002)             \
    X(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, 0x70000003)           \
    X(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, 0x70000004)           \
    X(ZE_RESULT_ERROR_MODULE_LINK_FAILURE, 0x70000005)            \
    X(ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS, 0x70010000)       \
    X(ZE_RESULT_ERROR_NOT_AVAILABLE, 0x70010001)                  \
    X(ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, 0x70020000)         \
    X(ZE_RESULT_WARNING_DROPPED_DATA, 0x70020001)                 \
    X(ZE_RESULT_ERROR_UNINITIALIZED, 0x78000001)                  \
    X(ZE_RESULT_ERROR_UNSUPPORTED_VERSION, 0x78000002)            \
    X(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, 0x78000003)            \
    X(ZE_RESULT_ERROR_INVALID_ARGUMENT, 0x78000004)               \
    X(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, 0x78000005)            \
    X(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, 0x78000006)           \
    X(ZE_RESULT_ERROR_INVALID_NULL_POINTER, 0x78000007)           \
    X(ZE_RESULT_ERROR_INVALID_SIZE, 0x78000008)                   \
    X(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, 0x78000009)               \
    X(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, 0x7800000a)          \
    X(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, 0x7800000b) \
    X(ZE_RESULT_ERROR_INVALID_ENUMERATION, 0x7800000c)            \
    X(ZE_RESULT_ERROR_INVALID_KERNEL_NAME, 0x78000011)            \
    X(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, 0x78000013)   \
    X(ZE_RESULT_ERROR_UNKNOWN, 0x7ffffffe)

/* "ZE_RESULT_ERROR_DEVICE_LOST", or NULL for a result that is not in the table. */
const char *trace_result_name(uint64_t result);
