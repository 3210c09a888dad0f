import errno
import os

import pytest

from loopd.judge.machine_errors import machine_cause, ran_out_of_memory
from loopd.process.diagnostics import first_cause
from loopd.slot.capacity.needs import lack_of_threads
from loopd.worker.model.errors import describe
from loopd.worker.model.messages import ModelFailure
from tests.support.models import ModelServer, agent_file, drive

UNEXPECTED_POS = "[enforce fail at inline_container.cc:672] . unexpected pos 704 vs 598"
FAILED_KERNEL = "Indexing.cu:975: block: [85,0,0], thread: [1,0,0] Assertion `srcIndex < srcSelectDimSize` failed.\n"
TORCHSCRIPT = """The following operation failed in the TorchScript interpreter.
Traceback of TorchScript (most recent call last):
{}RuntimeError: {}
"""
TORCHSCRIPT_FRAME = """  File "/home/me/net.py", line 9, in inner
def inner(x, n: int):  # may run out of memory
    return torch.empty(n) + x
           ~~~~~~~~~~~ <--- HERE
def other():  # No space left on device
"""
PYTHON = "Caught RuntimeError in DataLoader worker process 0.\nOriginal Traceback (most recent call last):\n{}Error: {}"
PYTHON_FRAME = """  File "/home/me/out of memory.py", line 43, in __getitem__
    return retry(load, unless="No space left on device")
           ~~~~~^^^^^^
"""
MESSAGES = {
    "out_of_memory": [
        "OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 23.69 GiB total capacity)",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "RuntimeError: [enforce fail at alloc_cpu.cpp:75] err == 0. DefaultCPUAllocator: can't allocate memory",
        "Fail: [ONNXRuntimeError] : 1 : FAIL : Failed to allocate memory for requested buffer of size 1258291200",
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4294967296 bytes.",
        "ValueError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4294967296 bytes.",
        "ResourceExhaustedError: OOM when allocating tensor with shape[32,64,224,224] and type float",
        "_ArrayMemoryError: Unable to allocate 74.5 GiB for an array with shape (100000, 100000)",
        "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR",
        "RuntimeError: cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR, when calling `cusolverDnCreate(handle)`.",
        "RuntimeError: Unable to initialize backend 'cuda': INTERNAL: no supported devices found for platform CUDA",
        "MemoryError (/home/me/agent.py, line 3)",
        "OutOfMemoryError: Allocation on device (/home/me/agent.py, line 3)",
        "the model crashed with SIGABRT: terminate called after throwing an instance of 'c10::OutOfMemoryError'",
        "RuntimeError: cuMemAlloc gave CUDA_ERROR_OUT_OF_MEMORY",
        "RuntimeError: CUDA error: out of memory\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.",
        "RuntimeError: DataLoader worker (pid 17639) is killed by signal: Killed. ",
        "RuntimeError: Unable to find a valid cuDNN algorithm to run convolution",
        "RuntimeError: GET was unable to find an engine to execute this computation",
        'RuntimeError: NVML_SUCCESS == r INTERNAL ASSERT FAILED at "../c10/cuda/CUDACachingAllocator.cpp":841',
        "RuntimeError: can't start new thread",
        "InternalError: Failed copying input tensor in order to run _EagerConst: Dst tensor is not initialized.",
        "UnknownError: Failed to get convolution algorithm. This is probably because cuDNN failed to initialize",
        "XlaRuntimeError: FAILED_PRECONDITION: DNN library initialization failed. Look at the errors above",
        "ValueError: Free memory on device (3.27/15.98 GiB) on startup is less than desired GPU memory utilization",
        "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`",
        "ValueError: (3.5 GiB KV cache is needed, which is larger than the available KV cache memory (1.26 GiB).",
        "KeyError: 'rgb' (/home/me/agent.py, line 3), from RuntimeError: CUDA out of memory",
        "KeyError: 'rgb'. Before that, a subprocess of the agent failed: torch.OutOfMemoryError: CUDA out of memory",
    ],
    "gpu_lost": [
        "RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable",
        "RuntimeError: CUDA error: all CUDA-capable devices are busy or unavailable",
        "NVMLError_GpuIsLost: GPU is lost",
        "RuntimeError: NCCL error in: ProcessGroupNCCL.cpp:1191, unhandled system error, NCCL version 2.10.3",
    ],
    "disk_full": ["OperationalError: database or disk is full", f"RuntimeError: {UNEXPECTED_POS}"],
    None: [
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x512 and 256x2)",
        "FileNotFoundError: [Errno 2] No such file or directory: 'best.pth'",
        "KeyError: 'rgb' (/home/me/out_of_memory.py, line 3)",
        "AttributeError: module 'torch.cuda' has no attribute 'OutOfMemoryError'",
        "ImportError: cannot import name 'OutOfMemoryError' from 'torch' (/lib/torch/__init__.py)",
        "ValueError: no plan (/home/me/agent.py, line 3), from KeyError: 'out of memory'",
        "TypeError: OutOfMemoryError() takes no keyword arguments",
        "NameError: name 'CUDA_ERROR_UNKNOWN' is not defined",
        "ValueError: could not convert string to float: 'out of memory'",
        "ValueError: cannot parse the answer:\nThe disk says Input/output error (/home/me/agent.py, line 3)",
        "IndexError: index 5 is out of memory bank range",
        "ValueError: out_of_memory_retries must be positive",
        "OutOfMemoryBankError: the bank of past frames has no slot 9",
        "OSError: cannot identify image file /data/OutOfMemory/1.png",
        "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR, from RuntimeError: device-side assert triggered",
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


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        ("raise ValueError('saving failed')", "disk_full"),
        ("raise ExceptionGroup('tasks', [KeyError(1), ExceptionGroup('inner', [full])]) from None", "disk_full"),
        ("None.shape", None),
        ("assert False", None),
        ("__import__('json').loads('')", None),
    ],
)
def test_an_error_raised_in_place_of_the_machines_is_the_machines_and_a_bug_after_it_is_not(handler, cause):
    with pytest.raises(Exception) as caught:
        exec(f"try: raise OSError(28, 'No space left on device')\nexcept OSError as full: {handler}", {})
    assert machine_cause(describe(caught.value)) == cause


def test_a_thread_that_cannot_start_under_a_tight_limit_is_not_counted_against_the_agent():
    error = "RuntimeError: can't start new thread"
    assert lack_of_threads(error, 40).crowded
    assert not any([lack_of_threads(error, None), lack_of_threads(error, 30000), lack_of_threads("MemoryError", 40)])


@pytest.mark.parametrize("frames", [1, 300])
@pytest.mark.parametrize(("message", "frame"), [(TORCHSCRIPT, TORCHSCRIPT_FRAME), (PYTHON, PYTHON_FRAME)], ids="tp")
@pytest.mark.parametrize(("last", "cause"), [("CUDA out of memory", "out_of_memory"), ("sizes must match", None)])
def test_the_error_after_a_quoted_traceback_is_judged_and_its_source_lines_are_not(message, frame, frames, last, cause):
    detail = describe(RuntimeError(message.format(frame * frames, last)))
    assert machine_cause(detail) == cause and last in detail


@pytest.mark.parametrize(("last", "cause"), [("CUDA out of memory", "out_of_memory"), ("sizes must match", None)])
def test_torchscripts_cause_is_found_in_a_programs_output_too(last, cause):
    found = first_cause("RuntimeError: " + TORCHSCRIPT.format(TORCHSCRIPT_FRAME * 20, last))
    assert machine_cause(found) == cause and found.endswith(last)


@pytest.mark.parametrize("gap", range(440, 520, 8))
def test_the_end_of_a_long_message_is_kept_and_no_cut_shows_a_part_of_a_secret(gap):
    secret = f"api_key={'Zq9' * 12}"
    detail = describe(RuntimeError(f"{'.' * gap} {secret} {'- ' * 20000} {secret} {'.' * gap} out of memory"))
    assert machine_cause(detail) == "out_of_memory" and "Zq" not in detail and len(detail) < 1100


@pytest.mark.parametrize(
    ("hidden", "cause"),
    [
        (RuntimeError("basic_ios::clear: iostream error"), "disk_full"),
        (OSError(errno.ESTALE, os.strerror(errno.ESTALE)), "file_system_lost"),
        (TypeError("a bug in the agent's own writer"), None),
    ],
)
def test_the_error_that_torch_save_hides_decides(hidden, cause):
    error = RuntimeError(UNEXPECTED_POS)
    error.__context__ = hidden
    assert machine_cause(describe(error)) == cause


@pytest.mark.parametrize(("printed", "cause"), [(FAILED_KERNEL, None), ("Assertion of my own", "out_of_memory")])
def test_an_error_after_a_kernels_failed_assertion_is_the_agents(tmp_path, printed, cause):
    body = f"""
    def run_step(self, inputs, timestamp):
        os.write(2, {printed.encode()!r})
        raise RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`")
    """
    with ModelServer(tmp_path, file=agent_file(tmp_path, body)) as server, pytest.raises(ModelFailure) as caught:
        drive(server)
    assert machine_cause(str(caught.value)) == cause


def test_a_load_that_failed_for_want_of_memory_is_a_shortage_too():
    assert ran_out_of_memory("load_failed", MESSAGES["out_of_memory"][0])
    assert not ran_out_of_memory("load_failed", "FileNotFoundError: best.pth")
