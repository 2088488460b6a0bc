/* Intel's functions that the Level Zero headers lack. Programs get them by name, past the tracing layer. */
#pragma once

#include <level_zero/zet_api.h>

ze_result_t zexDriverImportExternalPointer(ze_driver_handle_t driver, void *address, size_t size_bytes);
ze_result_t zexDriverReleaseImportedPointer(ze_driver_handle_t driver, void *address);
ze_result_t zexDriverGetHostPointerBaseAddress(ze_driver_handle_t driver, void *address, void **base);

ze_result_t zexKernelGetBaseAddress(ze_kernel_handle_t handle, uint64_t *address);

/* Its descriptor has the layout and flags of the later standard one. */
ze_result_t zexCounterBasedEventCreate2(ze_context_handle_t context, ze_device_handle_t device,
                                        const ze_event_counter_based_desc_t *desc, ze_event_handle_t *event);
ze_result_t zexCounterBasedEventCreate(ze_context_handle_t context, ze_device_handle_t device,
                                       uint64_t *device_address, uint64_t *host_address, uint64_t completion,
                                       const ze_event_desc_t *desc, ze_event_handle_t *event);
ze_result_t zexEventGetDeviceAddress(ze_event_handle_t handle, uint64_t *completion, uint64_t *address);

ze_result_t zexCommandListAppendMemoryCopyWithParameters(ze_command_list_handle_t list, void *to,
                                                         const void *from, size_t size_bytes,
                                                         const void *next, uint32_t wait_count,
                                                         ze_event_handle_t *waits, ze_event_handle_t signal);

ze_result_t zeGraphCreateExp(ze_context_handle_t context, ze_graph_handle_t *graph, void *next);
ze_result_t zeCommandListEndGraphCaptureExp(ze_command_list_handle_t list, ze_graph_handle_t *graph,
                                            void *next);
ze_result_t zeCommandListInstantiateGraphExp(ze_graph_handle_t graph, ze_executable_graph_handle_t *replay,
                                             void *next);
ze_result_t zeCommandListIsGraphCaptureEnabledExp(ze_command_list_handle_t list);
ze_result_t zeGraphIsEmptyExp(ze_graph_handle_t graph);

struct zex_visit;
ze_result_t zeCommandListVisitExt(ze_command_list_handle_t list, const struct zex_visit *visit);
ze_result_t zeGraphVisitExt(ze_graph_handle_t graph, const struct zex_visit *visit);

/* A variable of a mutable list. Here it can only hold the group counts of launches. */
ze_result_t zexCommandListGetVariable(ze_command_list_handle_t handle, const void *description,
                                      void **variable);
ze_result_t zexVariableSetValue(void *variable, uint32_t flags, size_t size_bytes, const void *value);
ze_result_t zexCommandListAppendVariableLaunchKernel(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                                     void *variable, ze_event_handle_t hSignalEvent,
                                                     uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents);

ze_result_t zetIntelDeviceEnableMetricsExp(zet_device_handle_t device);
ze_result_t zetIntelDeviceDisableMetricsExp(zet_device_handle_t device);
