/* The entry points that the driver offers, table by table, each with the minor API version that added it.
 * dispatch.c includes this to write the functions that the loader calls. */

TABLE(ze, Global, global,
      F(ze, Init, 0) F(ze, InitDrivers, 10))

TABLE(ze, Driver, driver,
      F(zeDriver, Get, 0) F(zeDriver, GetApiVersion, 0) F(zeDriver, GetProperties, 0)
      F(zeDriver, GetIpcProperties, 0) F(zeDriver, GetExtensionProperties, 0)
      F(zeDriver, GetExtensionFunctionAddress, 1) F(zeDriver, GetDefaultContext, 14)
      F(zeDriver, GetLastErrorDescription, 6))

TABLE(ze, Device, device,
      F(zeDevice, Get, 0) F(zeDevice, GetSubDevices, 0) F(zeDevice, GetProperties, 0)
      F(zeDevice, GetComputeProperties, 0) F(zeDevice, GetModuleProperties, 0)
      F(zeDevice, GetCommandQueueGroupProperties, 0) F(zeDevice, GetMemoryProperties, 0)
      F(zeDevice, GetMemoryAccessProperties, 0) F(zeDevice, GetCacheProperties, 0)
      F(zeDevice, GetImageProperties, 0) F(zeDevice, GetP2PProperties, 0) F(zeDevice, CanAccessPeer, 0)
      F(zeDevice, GetStatus, 0) F(zeDevice, GetGlobalTimestamps, 1) F(zeDevice, Synchronize, 14)
      F(zeDevice, PciGetPropertiesExt, 3) F(zeDevice, GetRootDevice, 7))

TABLE(ze, Context, context,
      F(zeContext, Create, 0) F(zeContext, Destroy, 0) F(zeContext, GetStatus, 0)
      F(zeContext, MakeMemoryResident, 0) F(zeContext, EvictMemory, 0) F(zeContext, CreateEx, 1))

TABLE(ze, CommandQueue, command_queue,
      F(zeCommandQueue, Create, 0) F(zeCommandQueue, Destroy, 0) F(zeCommandQueue, ExecuteCommandLists, 0)
      F(zeCommandQueue, Synchronize, 0) F(zeCommandQueue, GetFlags, 17) F(zeCommandQueue, GetMode, 17)
      F(zeCommandQueue, GetPriority, 17) F(zeCommandQueue, GetOrdinal, 9) F(zeCommandQueue, GetIndex, 9))

TABLE(ze, CommandList, command_list,
      F(zeCommandList, Create, 0) F(zeCommandList, CreateImmediate, 0) F(zeCommandList, Destroy, 0)
      F(zeCommandList, Close, 0) F(zeCommandList, Reset, 0) F(zeCommandList, AppendWriteGlobalTimestamp, 0)
      F(zeCommandList, AppendBarrier, 0) F(zeCommandList, AppendMemoryRangesBarrier, 0)
      F(zeCommandList, AppendMemoryCopy, 0) F(zeCommandList, AppendMemoryFill, 0)
      F(zeCommandList, AppendMemoryCopyRegion, 0) F(zeCommandList, AppendMemoryCopyFromContext, 0)
      F(zeCommandList, AppendImageCopy, 0) F(zeCommandList, AppendImageCopyRegion, 0)
      F(zeCommandList, AppendImageCopyToMemory, 0) F(zeCommandList, AppendImageCopyFromMemory, 0)
      F(zeCommandList, AppendMemoryPrefetch, 0) F(zeCommandList, AppendMemAdvise, 0)
      F(zeCommandList, AppendSignalEvent, 0) F(zeCommandList, AppendWaitOnEvents, 0)
      F(zeCommandList, AppendEventReset, 0) F(zeCommandList, AppendQueryKernelTimestamps, 0)
      F(zeCommandList, AppendLaunchKernel, 0) F(zeCommandList, AppendLaunchCooperativeKernel, 0)
      F(zeCommandList, AppendLaunchKernelIndirect, 0)
      F(zeCommandList, AppendLaunchMultipleKernelsIndirect, 0)
      F(zeCommandList, AppendLaunchKernelWithParameters, 14)
      F(zeCommandList, AppendLaunchKernelWithArguments, 14)
      F(zeCommandList, AppendMemoryCopyWithParameters, 16)
      F(zeCommandList, AppendMemoryFillWithParameters, 16)
      F(zeCommandList, ImmediateAppendCommandListsWithParameters, 16) F(zeCommandList, GetFlags, 17)
      F(zeCommandList, ImmediateGetFlags, 17) F(zeCommandList, ImmediateGetMode, 17)
      F(zeCommandList, ImmediateGetPriority, 17) F(zeCommandList, BeginGraphCaptureExt, 17)
      F(zeCommandList, BeginCaptureIntoGraphExt, 17) F(zeCommandList, IsGraphCaptureEnabledExt, 17)
      F(zeCommandList, EndGraphCaptureExt, 17) F(zeCommandList, GetGraphExt, 17)
      F(zeCommandList, AppendGraphExt, 17) F(zeCommandList, AppendHostFunction, 17)
      F(zeCommandList, AppendImageCopyToMemoryExt, 3) F(zeCommandList, AppendImageCopyFromMemoryExt, 3)
      F(zeCommandList, HostSynchronize, 6) F(zeCommandList, GetDeviceHandle, 9)
      F(zeCommandList, GetContextHandle, 9) F(zeCommandList, GetOrdinal, 9)
      F(zeCommandList, ImmediateGetIndex, 9) F(zeCommandList, IsImmediate, 9))

TABLE(ze, CommandListExp, command_list_exp,
      F(zeCommandList, GetNextCommandIdWithKernelsExp, 10)
      F(zeCommandList, UpdateMutableCommandKernelsExp, 10) F(zeCommandList, IsMutableExp, 17)
      F(zeCommandList, ImmediateAppendCommandListsExp, 9) F(zeCommandList, GetNextCommandIdExp, 9)
      F(zeCommandList, UpdateMutableCommandsExp, 9) F(zeCommandList, UpdateMutableCommandSignalEventExp, 9)
      F(zeCommandList, UpdateMutableCommandWaitEventsExp, 9))

TABLE(ze, Event, event,
      F(zeEvent, Create, 0) F(zeEvent, Destroy, 0) F(zeEvent, HostSignal, 0) F(zeEvent, HostSynchronize, 0)
      F(zeEvent, QueryStatus, 0) F(zeEvent, HostReset, 0) F(zeEvent, QueryKernelTimestamp, 0)
      F(zeEvent, CounterBasedCreate, 15) F(zeEvent, CounterBasedGetIpcHandle, 15)
      F(zeEvent, CounterBasedOpenIpcHandle, 15) F(zeEvent, CounterBasedCloseIpcHandle, 15)
      F(zeEvent, GetCounterBasedFlags, 17) F(zeEvent, QueryKernelTimestampsExt, 6)
      F(zeEvent, GetEventPool, 9) F(zeEvent, GetSignalScope, 9) F(zeEvent, GetWaitScope, 9))

TABLE(ze, EventExp, event_exp,
      F(zeEvent, QueryTimestampsExp, 2))

TABLE(ze, EventPool, event_pool,
      F(zeEventPool, Create, 0) F(zeEventPool, Destroy, 0) F(zeEventPool, GetIpcHandle, 0)
      F(zeEventPool, OpenIpcHandle, 0) F(zeEventPool, CloseIpcHandle, 0) F(zeEventPool, PutIpcHandle, 6)
      F(zeEventPool, GetContextHandle, 9) F(zeEventPool, GetFlags, 9))

TABLE(ze, Fence, fence,
      F(zeFence, Create, 0) F(zeFence, Destroy, 0) F(zeFence, HostSynchronize, 0) F(zeFence, QueryStatus, 0)
      F(zeFence, Reset, 0))

TABLE(ze, Image, image,
      F(zeImage, Create, 0) F(zeImage, Destroy, 0))

TABLE(ze, Kernel, kernel,
      F(zeKernel, Create, 0) F(zeKernel, Destroy, 0) F(zeKernel, SetCacheConfig, 0)
      F(zeKernel, SetGroupSize, 0) F(zeKernel, SuggestGroupSize, 0)
      F(zeKernel, SuggestMaxCooperativeGroupCount, 0) F(zeKernel, SetArgumentValue, 0)
      F(zeKernel, SetIndirectAccess, 0) F(zeKernel, GetIndirectAccess, 0) F(zeKernel, GetProperties, 0)
      F(zeKernel, GetName, 0))

TABLE(ze, KernelExp, kernel_exp,
      F(zeKernel, SetGlobalOffsetExp, 1) F(zeKernel, GetBinaryExp, 11))

TABLE(ze, Mem, mem,
      F(zeMem, AllocShared, 0) F(zeMem, AllocDevice, 0) F(zeMem, AllocHost, 0) F(zeMem, Free, 0)
      F(zeMem, GetAllocProperties, 0) F(zeMem, GetAddressRange, 0) F(zeMem, FreeExt, 3))

TABLE(ze, Module, module,
      F(zeModule, Create, 0) F(zeModule, Destroy, 0) F(zeModule, DynamicLink, 0)
      F(zeModule, GetNativeBinary, 0) F(zeModule, GetKernelNames, 0) F(zeModule, GetProperties, 0))

TABLE(ze, ModuleBuildLog, module_build_log,
      F(zeModuleBuildLog, Destroy, 0) F(zeModuleBuildLog, GetString, 0))

TABLE(ze, ExecutableGraph, executable_graph,
      F(zeExecutableGraph, GetSourceGraphExt, 17) F(zeExecutableGraph, DestroyExt, 17))

TABLE(ze, Graph, graph,
      F(zeGraph, CreateExt, 17) F(zeGraph, GetPrimaryCommandListExt, 17)
      F(zeGraph, SetDestructionCallbackExt, 17) F(zeGraph, InstantiateExt, 17) F(zeGraph, IsEmptyExt, 17)
      F(zeGraph, DestroyExt, 17))

TABLE(zet, DeviceExp, device_exp,
      F(zetDevice, GetConcurrentMetricGroupsExp, 10)
      if (driver_release()->enable_function == ENABLE_STANDARD) {
          F(zetDevice, EnableMetricsExp, 13) F(zetDevice, DisableMetricsExp, 13)
      })

TABLE(zet, Context, context,
      F(zetContext, ActivateMetricGroups, 0))

TABLE(zet, CommandList, command_list,
      F(zetCommandList, AppendMetricStreamerMarker, 0) F(zetCommandList, AppendMetricQueryBegin, 0)
      F(zetCommandList, AppendMetricQueryEnd, 0) F(zetCommandList, AppendMetricMemoryBarrier, 0))

TABLE(zet, Module, module,
      F(zetModule, GetDebugInfo, 0))

TABLE(zet, Metric, metric,
      F(zetMetric, Get, 0) F(zetMetric, GetProperties, 0))

TABLE(zet, MetricGroup, metric_group,
      F(zetMetricGroup, Get, 0) F(zetMetricGroup, GetProperties, 0)
      F(zetMetricGroup, CalculateMetricValues, 0))

TABLE(zet, MetricGroupExp, metric_group_exp,
      F(zetMetricGroup, CalculateMultipleMetricValuesExp, 2) F(zetMetricGroup, GetGlobalTimestampsExp, 5))

TABLE(zet, MetricQuery, metric_query,
      F(zetMetricQuery, Create, 0) F(zetMetricQuery, Destroy, 0) F(zetMetricQuery, Reset, 0)
      F(zetMetricQuery, GetData, 0))

TABLE(zet, MetricQueryPool, metric_query_pool,
      F(zetMetricQueryPool, Create, 0) F(zetMetricQueryPool, Destroy, 0))

TABLE(zet, MetricStreamer, metric_streamer,
      F(zetMetricStreamer, Open, 0) F(zetMetricStreamer, Close, 0) F(zetMetricStreamer, ReadData, 0))

TABLE(zes, Global, global,
      F(zes, Init, 5))

TABLE(zes, Device, device,
      F(zesDevice, GetProperties, 0) F(zesDevice, GetState, 0) F(zesDevice, ProcessesGetState, 0)
      F(zesDevice, PciGetProperties, 0) F(zesDevice, PciGetState, 0) F(zesDevice, EnumEngineGroups, 0)
      F(zesDevice, EnumFrequencyDomains, 0) F(zesDevice, EnumMemoryModules, 0)
      F(zesDevice, EnumPerformanceFactorDomains, 0) F(zesDevice, EnumPowerDomains, 0)
      F(zesDevice, GetCardPowerDomain, 0) F(zesDevice, EnumRasErrorSets, 0)
      F(zesDevice, EnumTemperatureSensors, 0) F(zesDevice, Get, 5))

TABLE(zes, DeviceExp, device_exp,
      F(zesDevice, GetSubDevicePropertiesExp, 9))

TABLE(zes, Driver, driver,
      F(zesDriver, Get, 5) F(zesDriver, GetExtensionProperties, 8))

TABLE(zes, DriverExp, driver_exp,
      F(zesDriver, GetDeviceByUuidExp, 9))

TABLE(zes, Engine, engine,
      F(zesEngine, GetProperties, 0) F(zesEngine, GetActivity, 0))

TABLE(zes, Frequency, frequency,
      F(zesFrequency, GetProperties, 0) F(zesFrequency, GetAvailableClocks, 0) F(zesFrequency, GetRange, 0)
      F(zesFrequency, SetRange, 0) F(zesFrequency, GetState, 0))

TABLE(zes, Memory, memory,
      F(zesMemory, GetProperties, 0) F(zesMemory, GetState, 0) F(zesMemory, GetBandwidth, 0))

TABLE(zes, PerformanceFactor, performance_factor,
      F(zesPerformanceFactor, GetProperties, 0) F(zesPerformanceFactor, GetConfig, 0))

TABLE(zes, Power, power,
      F(zesPower, GetProperties, 0) F(zesPower, GetEnergyCounter, 0) F(zesPower, GetLimits, 0)
      F(zesPower, GetLimitsExt, 0))

TABLE(zes, Ras, ras,
      F(zesRas, GetProperties, 0) F(zesRas, GetState, 0))

TABLE(zes, Temperature, temperature,
      F(zesTemperature, GetProperties, 0) F(zesTemperature, GetState, 0))

/* Older loaders refuse a driver that lacks one of these, and newer ones do not check a table for NULL. */
TABLE(ze, RTASBuilder, rtas_builder, )
TABLE(ze, RTASBuilderExp, rtas_builder_exp, )
TABLE(ze, RTASParallelOperation, rtas_parallel_operation, )
TABLE(ze, RTASParallelOperationExp, rtas_parallel_operation_exp, )
TABLE(ze, DriverExp, driver_exp, )
TABLE(ze, DeviceExp, device_exp, )
TABLE(ze, ImageExp, image_exp, )
TABLE(ze, MemExp, mem_exp, )
TABLE(ze, PhysicalMem, physical_mem, )
TABLE(ze, Sampler, sampler, )
TABLE(ze, VirtualMem, virtual_mem, )
TABLE(ze, FabricEdgeExp, fabric_edge_exp, )
TABLE(ze, FabricVertexExp, fabric_vertex_exp, )
TABLE(zet, MetricDecoderExp, metric_decoder_exp, )
TABLE(zet, MetricProgrammableExp, metric_programmable_exp, )
TABLE(zet, MetricTracerExp, metric_tracer_exp, )
TABLE(zet, Device, device, )
TABLE(zet, CommandListExp, command_list_exp, )
TABLE(zet, Kernel, kernel, )
TABLE(zet, Debug, debug, )
TABLE(zet, MetricExp, metric_exp, )
TABLE(zet, TracerExp, tracer_exp, )
TABLE(zes, Diagnostics, diagnostics, )
TABLE(zes, FabricPort, fabric_port, )
TABLE(zes, Fan, fan, )
TABLE(zes, Firmware, firmware, )
TABLE(zes, FirmwareExp, firmware_exp, )
TABLE(zes, Led, led, )
TABLE(zes, Overclock, overclock, )
TABLE(zes, Psu, psu, )
TABLE(zes, RasExp, ras_exp, )
TABLE(zes, Scheduler, scheduler, )
TABLE(zes, Standby, standby, )
TABLE(zes, VFManagementExp, vf_management_exp, )
