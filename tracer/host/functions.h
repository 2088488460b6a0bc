/* Every core function that the tracing layer has callbacks for, without its "ze". A test holds the list
 * against the Level Zero headers. */
#pragma once

/* clang-format off */
#define HOST_FUNCTIONS(X) \
    X(CommandListAppendBarrier) X(CommandListAppendEventReset) X(CommandListAppendGraphExt) \
    X(CommandListAppendHostFunction) X(CommandListAppendImageCopy) X(CommandListAppendImageCopyFromMemory) \
    X(CommandListAppendImageCopyFromMemoryExt) X(CommandListAppendImageCopyRegion) \
    X(CommandListAppendImageCopyToMemory) X(CommandListAppendImageCopyToMemoryExt) \
    X(CommandListAppendLaunchCooperativeKernel) X(CommandListAppendLaunchKernel) \
    X(CommandListAppendLaunchKernelIndirect) X(CommandListAppendLaunchKernelWithArguments) \
    X(CommandListAppendLaunchKernelWithParameters) X(CommandListAppendLaunchMultipleKernelsIndirect) \
    X(CommandListAppendMemAdvise) X(CommandListAppendMemoryCopy) X(CommandListAppendMemoryCopyFromContext) \
    X(CommandListAppendMemoryCopyRegion) X(CommandListAppendMemoryCopyWithParameters) \
    X(CommandListAppendMemoryFill) X(CommandListAppendMemoryFillWithParameters) \
    X(CommandListAppendMemoryPrefetch) X(CommandListAppendMemoryRangesBarrier) \
    X(CommandListAppendQueryKernelTimestamps) X(CommandListAppendSignalEvent) \
    X(CommandListAppendSignalExternalSemaphoreExt) X(CommandListAppendWaitExternalSemaphoreExt) \
    X(CommandListAppendWaitOnEvents) X(CommandListAppendWriteGlobalTimestamp) \
    X(CommandListBeginCaptureIntoGraphExt) X(CommandListBeginGraphCaptureExt) X(CommandListClose) \
    X(CommandListCreate) X(CommandListCreateCloneExp) X(CommandListCreateImmediate) X(CommandListDestroy) \
    X(CommandListEndGraphCaptureExt) X(CommandListGetContextHandle) X(CommandListGetDeviceHandle) \
    X(CommandListGetFlags) X(CommandListGetGraphExt) X(CommandListGetNextCommandIdExp) \
    X(CommandListGetNextCommandIdWithKernelsExp) X(CommandListGetOrdinal) X(CommandListHostSynchronize) \
    X(CommandListImmediateAppendCommandListsExp) X(CommandListImmediateAppendCommandListsWithParameters) \
    X(CommandListImmediateGetFlags) X(CommandListImmediateGetIndex) X(CommandListImmediateGetMode) \
    X(CommandListImmediateGetPriority) X(CommandListIsGraphCaptureEnabledExt) X(CommandListIsImmediate) \
    X(CommandListIsMutableExp) X(CommandListReset) X(CommandListUpdateMutableCommandKernelsExp) \
    X(CommandListUpdateMutableCommandSignalEventExp) X(CommandListUpdateMutableCommandWaitEventsExp) \
    X(CommandListUpdateMutableCommandsExp) X(CommandQueueCreate) X(CommandQueueDestroy) \
    X(CommandQueueExecuteCommandLists) X(CommandQueueGetFlags) X(CommandQueueGetIndex) \
    X(CommandQueueGetMode) X(CommandQueueGetOrdinal) X(CommandQueueGetPriority) X(CommandQueueSynchronize) \
    X(ContextCreate) X(ContextCreateEx) X(ContextDestroy) X(ContextEvictImage) X(ContextEvictMemory) \
    X(ContextGetStatus) X(ContextMakeImageResident) X(ContextMakeMemoryResident) X(ContextSystemBarrier) \
    X(DeviceCanAccessPeer) X(DeviceGet) X(DeviceGetAggregatedCopyOffloadIncrementValue) \
    X(DeviceGetCacheProperties) X(DeviceGetCommandQueueGroupProperties) X(DeviceGetComputeProperties) \
    X(DeviceGetCounterBasedEventMaxValue) X(DeviceGetExternalMemoryProperties) X(DeviceGetFabricVertexExp) \
    X(DeviceGetGlobalTimestamps) X(DeviceGetImageProperties) X(DeviceGetMemoryAccessProperties) \
    X(DeviceGetMemoryProperties) X(DeviceGetModuleProperties) X(DeviceGetP2PProperties) \
    X(DeviceGetProperties) X(DeviceGetRootDevice) X(DeviceGetRuntimeRequirements) \
    X(DeviceGetRuntimeRequirementsKey) X(DeviceGetStatus) X(DeviceGetSubDevices) \
    X(DeviceGetVectorWidthPropertiesExt) X(DeviceImportExternalSemaphoreExt) X(DevicePciGetPropertiesExt) \
    X(DeviceReleaseExternalSemaphoreExt) X(DeviceReserveCacheExt) X(DeviceSetCacheAdviceExt) \
    X(DeviceSynchronize) X(DeviceValidateRuntimeRequirements) X(DriverGet) X(DriverGetApiVersion) \
    X(DriverGetDefaultContext) X(DriverGetExtensionFunctionAddress) X(DriverGetExtensionProperties) \
    X(DriverGetIpcProperties) X(DriverGetLastErrorDescription) X(DriverGetProperties) \
    X(DriverRTASFormatCompatibilityCheckExp) X(DriverRTASFormatCompatibilityCheckExt) \
    X(EventCounterBasedCloseIpcHandle) X(EventCounterBasedCreate) X(EventCounterBasedGetDeviceAddress) \
    X(EventCounterBasedGetIpcHandle) X(EventCounterBasedOpenIpcHandle) X(EventCreate) X(EventDestroy) \
    X(EventGetCounterBasedFlags) X(EventGetEventPool) X(EventGetSignalScope) X(EventGetWaitScope) \
    X(EventHostReset) X(EventHostSignal) X(EventHostSynchronize) X(EventPoolCloseIpcHandle) \
    X(EventPoolCreate) X(EventPoolDestroy) X(EventPoolGetContextHandle) X(EventPoolGetFlags) \
    X(EventPoolGetIpcHandle) X(EventPoolOpenIpcHandle) X(EventPoolPutIpcHandle) X(EventQueryKernelTimestamp) \
    X(EventQueryKernelTimestampsExt) X(EventQueryStatus) X(EventQueryTimestampsExp) \
    X(ExecutableGraphDestroyExt) X(ExecutableGraphGetSourceGraphExt) X(FabricEdgeGetExp) \
    X(FabricEdgeGetPropertiesExp) X(FabricEdgeGetVerticesExp) X(FabricVertexGetDeviceExp) \
    X(FabricVertexGetExp) X(FabricVertexGetPropertiesExp) X(FabricVertexGetSubVerticesExp) X(FenceCreate) \
    X(FenceDestroy) X(FenceHostSynchronize) X(FenceQueryStatus) X(FenceReset) X(GraphCreateExt) \
    X(GraphDestroyExt) X(GraphDumpContentsExt) X(GraphGetPrimaryCommandListExt) X(GraphInstantiateExt) \
    X(GraphIsEmptyExt) X(GraphSetDestructionCallbackExt) X(ImageCreate) X(ImageDestroy) \
    X(ImageGetAllocPropertiesExt) X(ImageGetDeviceOffsetExp) X(ImageGetMemoryPropertiesExp) \
    X(ImageGetProperties) X(ImageViewCreateExp) X(ImageViewCreateExt) X(Init) X(InitDrivers) X(KernelCreate) \
    X(KernelDestroy) X(KernelGetAllocationPropertiesExp) X(KernelGetBinaryExp) X(KernelGetIndirectAccess) \
    X(KernelGetName) X(KernelGetProperties) X(KernelGetSourceAttributes) X(KernelSchedulingHintExp) \
    X(KernelSetArgumentValue) X(KernelSetCacheConfig) X(KernelSetGlobalOffsetExp) X(KernelSetGroupSize) \
    X(KernelSetIndirectAccess) X(KernelSuggestGroupSize) X(KernelSuggestMaxCooperativeGroupCount) \
    X(MemAllocDevice) X(MemAllocHost) X(MemAllocShared) X(MemCloseIpcHandle) X(MemFree) X(MemFreeExt) \
    X(MemGetAddressRange) X(MemGetAllocProperties) X(MemGetAtomicAccessAttributeExp) \
    X(MemGetFileDescriptorFromIpcHandleExp) X(MemGetIpcHandle) X(MemGetIpcHandleFromFileDescriptorExp) \
    X(MemGetIpcHandleWithProperties) X(MemGetPitchFor2dImage) X(MemOpenIpcHandle) X(MemPutIpcHandle) \
    X(MemSetAtomicAccessAttributeExp) X(ModuleBuildLogDestroy) X(ModuleBuildLogGetString) X(ModuleCreate) \
    X(ModuleDestroy) X(ModuleDynamicLink) X(ModuleGetFunctionPointer) X(ModuleGetGlobalPointer) \
    X(ModuleGetKernelNames) X(ModuleGetNativeBinary) X(ModuleGetProperties) X(ModuleInspectLinkageExt) \
    X(PhysicalMemCreate) X(PhysicalMemDestroy) X(PhysicalMemGetProperties) X(RTASBuilderBuildExp) \
    X(RTASBuilderBuildExt) X(RTASBuilderCommandListAppendCopyExt) X(RTASBuilderCreateExp) \
    X(RTASBuilderCreateExt) X(RTASBuilderDestroyExp) X(RTASBuilderDestroyExt) \
    X(RTASBuilderGetBuildPropertiesExp) X(RTASBuilderGetBuildPropertiesExt) \
    X(RTASParallelOperationCreateExp) X(RTASParallelOperationCreateExt) X(RTASParallelOperationDestroyExp) \
    X(RTASParallelOperationDestroyExt) X(RTASParallelOperationGetPropertiesExp) \
    X(RTASParallelOperationGetPropertiesExt) X(RTASParallelOperationJoinExp) X(RTASParallelOperationJoinExt) \
    X(SamplerCreate) X(SamplerDestroy) X(VirtualMemFree) X(VirtualMemGetAccessAttribute) X(VirtualMemMap) \
    X(VirtualMemQueryPageSize) X(VirtualMemReserve) X(VirtualMemSetAccessAttribute) X(VirtualMemUnmap)
/* clang-format on */

#define HOST_FUNCTION_CONSTANT(name) FUNCTION_##name,
enum host_function {
    HOST_FUNCTIONS(HOST_FUNCTION_CONSTANT) FUNCTION_COUNT
};
