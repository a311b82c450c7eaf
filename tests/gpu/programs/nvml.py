"""Prints, as JSON, each device's memory and processes as NVML shows them."""

import ctypes
import json

nvml = ctypes.CDLL("libnvidia-ml.so.1")


class Memory(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("total", "free", "used")]


class Process(ctypes.Structure):
    _fields_ = [("pid", ctypes.c_uint), ("memory", ctypes.c_uint64), ("ids", ctypes.c_uint * 2)]


def call(name: str, *arguments: object) -> None:
    if status := getattr(nvml, name)(*arguments):
        raise SystemExit(f"{name} gave {status}")


def describe(index: int) -> dict[str, object]:
    device, memory, running = ctypes.c_void_p(), Memory(), (Process * 256)()
    count = ctypes.c_uint(len(running))
    call("nvmlDeviceGetHandleByIndex_v2", index, ctypes.byref(device))
    call("nvmlDeviceGetMemoryInfo", device, ctypes.byref(memory))
    call("nvmlDeviceGetComputeRunningProcesses_v3", device, ctypes.byref(count), running)
    processes = [process.pid for process in running[: count.value]]
    return {"total": memory.total, "used": memory.used, "processes": processes}


devices = ctypes.c_uint()
call("nvmlInit_v2")
call("nvmlDeviceGetCount_v2", ctypes.byref(devices))
print(json.dumps([describe(index) for index in range(devices.value)]))
