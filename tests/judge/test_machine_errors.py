import errno
import os

import pytest

from loopd.judge.machine_errors import machine_cause, ran_out_of_memory
from loopd.worker.model.errors import describe

MESSAGES = {
    "out_of_memory": [
        "OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 23.69 GiB total capacity)",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "RuntimeError: [enforce fail at alloc_cpu.cpp:75] err == 0. DefaultCPUAllocator: can't allocate memory",
        "Fail: [ONNXRuntimeError] : 1 : FAIL : Failed to allocate memory for requested buffer of size 1258291200",
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4294967296 bytes.",
        "ResourceExhaustedError: OOM when allocating tensor with shape[32,64,224,224] and type float",
        "_ArrayMemoryError: Unable to allocate 74.5 GiB for an array with shape (100000, 100000)",
        "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR",
        "RuntimeError: cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR, when calling `cusolverDnCreate(handle)`.",
        "RuntimeError: Unable to initialize backend 'cuda': INTERNAL: no supported devices found for platform CUDA",
        "MemoryError (/home/me/agent.py, line 3)",
    ],
    "gpu_lost": [
        "RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable",
        "RuntimeError: CUDA error: all CUDA-capable devices are busy or unavailable",
        "NVMLError_GpuIsLost: GPU is lost",
        "RuntimeError: NCCL error in: ProcessGroupNCCL.cpp:1191, unhandled system error, NCCL version 2.10.3",
    ],
    "disk_full": ["OperationalError: database or disk is full"],
    None: [
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x512 and 256x2)",
        "FileNotFoundError: [Errno 2] No such file or directory: 'best.pth'",
        "KeyError: 'rgb' (/home/me/out_of_memory.py, line 3)",
    ],
}
ERRNOS = {"ENOMEM": "out_of_memory", "ENOSPC": "disk_full", "EDQUOT": "disk_full", "EACCES": None}
ERRNOS |= dict.fromkeys(("ESTALE", "EIO", "ENOTCONN", "ESHUTDOWN", "EROFS"), "file_system_lost")


@pytest.mark.parametrize(("cause", "message"), [(cause, one) for cause in MESSAGES for one in MESSAGES[cause]])
def test_the_libraries_messages(cause, message):
    assert machine_cause(message) == cause


@pytest.mark.parametrize("name", ERRNOS)
def test_the_systems_messages(name):
    number = getattr(errno, name)
    assert machine_cause(str(OSError(number, os.strerror(number)))) == ERRNOS[name]


def test_an_error_that_the_agent_wraps_in_its_own():
    with pytest.raises(RuntimeError) as caught:
        raise RuntimeError("inference failed") from MemoryError()
    assert machine_cause(describe(caught.value)) == "out_of_memory"


def test_a_load_that_failed_for_want_of_memory_is_a_shortage_too():
    assert ran_out_of_memory("load_failed", MESSAGES["out_of_memory"][0])
    assert not ran_out_of_memory("load_failed", "FileNotFoundError: best.pth")
