"""A device attribute says yes only where the calls behind it are served."""

import json
import re
import sys
from pathlib import Path

import pytest

from harness import BUILD, KERF, TOOLKIT, run
from serving import Server

HEADER = (TOOLKIT / "include/cuda.h").read_text()
NUMBERS = {n: int(v) for n, v in re.findall(r"CU_DEVICE_ATTRIBUTE_(\w+)\s*=\s*(\d+)", HEADER)}
# Figures, names and states of the hardware, which promise no call.
DESCRIPTIVE = re.compile(
    r"MAX|.*(_ID|_RATE|_SIZE|_COUNT|_WIDTH|_RATIO|_ALIGNMENT|_PER_BLOCK|_CACHE_SUPPORTED|_ENABLED)$"
    r"|COMPUTE_(CAPABILITY|MODE|PREEMPTION)|TOTAL_CONSTANT_MEMORY|KERNEL_EXEC_TIMEOUT|INTEGRATED"
    r"|TCC_DRIVER|MULTI_GPU_BOARD|NUMA_CONFIG"
)
# Attributes, and what ask_features.py tries for them: calls, or functions of its own.
FEATURES = {
    "GPU_OVERLAP CONCURRENT_KERNELS": "cuStreamCreate",
    "CAN_MAP_HOST_MEMORY": "cuMemHostGetDevicePointer_v2",
    "UNIFIED_ADDRESSING": "cuMemcpy cuPointerGetAttribute",
    "CAN_TEX2D_GATHER": "cuTexObjectCreate",
    "STREAM_PRIORITIES_SUPPORTED": "cuStreamCreateWithPriority cuCtxGetStreamPriorityRange",
    "MANAGED_MEMORY": "cuMemAllocManaged cuStreamAttachMemAsync",
    "CONCURRENT_MANAGED_ACCESS": "cuMemPrefetchAsync_v2 cuMemAdvise_v2 cuMemPrefetchBatchAsync "
    "cuMemDiscardBatchAsync managed_pool",
    "HOST_NATIVE_ATOMIC_SUPPORTED": "cuDeviceGetHostAtomicCapabilities",
    "HOST_REGISTER_SUPPORTED READ_ONLY_HOST_REGISTER_SUPPORTED": "cuMemHostRegister_v2",
    "CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM": "registered_in_place",
    "CAN_USE_STREAM_MEM_OPS_V1 CAN_USE_64_BIT_STREAM_MEM_OPS_V1 "
    "CAN_USE_STREAM_WAIT_VALUE_NOR_V1": "cuStreamWaitValue64",
    "CAN_USE_64_BIT_STREAM_MEM_OPS CAN_USE_STREAM_WAIT_VALUE_NOR": "cuStreamWaitValue64_v2",
    "COOPERATIVE_LAUNCH": "cuLaunchCooperativeKernel",
    "COOPERATIVE_MULTI_DEVICE_LAUNCH": "cuLaunchCooperativeKernelMultiDevice",
    "VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED "
    "GENERIC_COMPRESSION_SUPPORTED": "cuMemAddressReserve cuMemCreate cuMemMap cuMemSetAccess",
    "HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED": "host_physical",
    "HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED": "numa_physical",
    "MEMORY_POOLS_SUPPORTED": "cuMemAllocAsync cuMemPoolCreate cuGraphAddMemAllocNode",
    "HOST_MEMORY_POOLS_SUPPORTED": "host_pool",
    "HOST_NUMA_MEMORY_POOLS_SUPPORTED": "numa_pool",
    "HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED": "cuMemExportToShareableHandle",
    "MEMPOOL_SUPPORTED_HANDLE_TYPES": "cuMemPoolExportToShareableHandle",
    "IPC_EVENT_SUPPORTED": "cuIpcGetEventHandle",
    "CAN_FLUSH_REMOTE_WRITES GPU_DIRECT_RDMA_SUPPORTED GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED "
    "GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS GPU_DIRECT_RDMA_WRITES_ORDERING": (
        "cuFlushGPUDirectRDMAWrites"
    ),
    "DMA_BUF_SUPPORTED HOST_ALLOC_DMA_BUF_SUPPORTED": "cuMemGetHandleForAddressRange",
    "SPARSE_CUDA_ARRAY_SUPPORTED DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED": "cuMemMapArrayAsync",
    "TIMELINE_SEMAPHORE_INTEROP_SUPPORTED": "cuImportExternalSemaphore",
    "CLUSTER_LAUNCH": "cuOccupancyMaxActiveClusters",
    "TENSOR_MAP_ACCESS_SUPPORTED": "cuTensorMapEncodeTiled",
    "UNIFIED_FUNCTION_POINTERS": "cuLibraryGetUnifiedFunction",
    "MULTICAST_SUPPORTED": "cuMulticastCreate",
    "MEM_DECOMPRESS_ALGORITHM_MASK MEM_DECOMPRESS_MAXIMUM_LENGTH": "cuMemBatchDecompressAsync",
    "PAGEABLE_MEMORY_ACCESS PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES "
    "DIRECT_MANAGED_MEM_ACCESS_FROM_HOST ONLY_PARTIAL_HOST_NATIVE_ATOMIC_SUPPORTED "
    "HANDLE_TYPE_WIN32_HANDLE_SUPPORTED HANDLE_TYPE_WIN32_KMT_HANDLE_SUPPORTED "
    "HANDLE_TYPE_FABRIC_SUPPORTED HOST_NUMA_MULTINODE_IPC_SUPPORTED D3D12_CIG_SUPPORTED "
    "VULKAN_CIG_SUPPORTED": "nowhere",
}
TRIALS = {name: trials.split() for names, trials in FEATURES.items() for name in names.split()}


def test_every_attribute_is_a_feature_or_a_description():
    assert len(NUMBERS) > 140
    assert [name for name in NUMBERS if name not in TRIALS and not DESCRIPTIVE.match(name)] == []


@pytest.mark.parametrize("where", ["soft", "server", "server with every feature"])
def test_what_an_attribute_promises_is_served(where):
    asked = json.dumps([(name, NUMBERS[name], trials) for name, trials in TRIALS.items()])
    script = sys.executable, Path(__file__).with_name("ask_features.py"), asked
    boastful = {"LD_LIBRARY_PATH": BUILD / "testlib/null", "NULL_HAS_EVERY_FEATURE": "1"}
    options = {"device": "native", "env": boastful} if "every" in where else {}
    with Server(**options) as server:
        device = "soft" if where == "soft" else server.unix
        refused = json.loads(run(KERF, "run", "--device", device, "--", *script).stdout)
    assert len(refused) >= 12
    assert {name: trials for name, trials in refused.items() if trials} == {}
