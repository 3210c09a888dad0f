"""A program that prints the UUID of each GPU, in CUDA's order. It keeps CUDA out of the daemon's process."""

import ctypes
import sys
import uuid


def main() -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if code := getattr(cuda, function)(*arguments):
            sys.exit(f"{function} gave error {code}")

    count, device, identity = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    for number in range(count.value):
        call("cuDeviceGet", ctypes.byref(device), number)
        call("cuDeviceGetUuid", identity, device)
        print(f"GPU-{uuid.UUID(bytes=identity.raw)}")


if __name__ == "__main__":
    main()
