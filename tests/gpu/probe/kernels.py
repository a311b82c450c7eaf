"""Has the driver compile each form of the table, and runs it on its corner values."""

import ctypes
import itertools
from array import array
from collections.abc import Iterator

from probe.form import BLOCK, WORDS, Form

# Compiling is much quicker for many kernels at once.
FORMS_IN_A_MODULE = 50


class DriverError(Exception):
    """Its text is the name of the result."""


def module_text(forms: list[Form]) -> str:
    head = f".version 8.5\n.target sm_{max(form.since for form in forms)}\n.address_size 64\n"
    return head + "".join(form.kernel(f"k{index}") for index, form in enumerate(forms))


class Device:
    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.start_afresh()

    def call(self, symbol: str, *arguments: object) -> None:
        if result := getattr(self.driver, symbol)(*arguments):
            name = ctypes.c_char_p()
            self.driver.cuGetErrorName(result, ctypes.byref(name))
            raise DriverError((name.value or b"UNKNOWN").decode().removeprefix("CUDA_ERROR_"))

    def start_afresh(self) -> None:
        if self.context:
            self.driver.cuCtxDestroy_v2(self.context)
        self.call("cuCtxCreate_v2", ctypes.byref(self.context), 0, 0)

    def run(self, function: ctypes.c_void_p, operands: list[tuple[int, ...]]) -> list[int]:
        blocks = -(-len(operands) // BLOCK)
        # Spare threads repeat the first ones, so that every warp is whole.
        threads = itertools.islice(itertools.cycle(operands), blocks * BLOCK)
        words = array("Q", [word for each in threads for word in (*each, 0, 0, 0)[:WORDS]])
        host, size = ctypes.c_void_p(words.buffer_info()[0]), ctypes.c_size_t(8 * len(words))
        data = ctypes.c_uint64()
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(data))
        self.call("cuMemAlloc_v2", ctypes.byref(data), size)
        self.call("cuMemcpyHtoD_v2", data, host, size)
        self.call("cuLaunchKernel", function, blocks, 1, 1, BLOCK, 1, 1, 0, None, arguments, None)
        self.call("cuMemcpyDtoH_v2", host, data, size)
        self.call("cuMemFree_v2", data)
        return words[::WORDS].tolist()

    def try_together(self, forms: list[Form]) -> Iterator[tuple[str, str]]:
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), module_text(forms).encode())
        for index, form in enumerate(forms):
            self.call("cuModuleGetFunction", ctypes.byref(function), module, b"k%d" % index)
            questions = form.questions()
            results = iter(self.run(function, [*itertools.chain(*questions.values())]))
            for question, operands in questions.items():
                yield question, " ".join(f"{next(results):x}" for _ in operands)
        self.call("cuModuleUnload", module)

    def answers(self, forms: list[Form]) -> list[tuple[str, str]]:
        """A form that fails gets the error as its answers, and costs the others nothing."""
        try:
            return list(self.try_together(forms))
        except DriverError as error:
            if self.driver.cuCtxSynchronize():
                self.start_afresh()
            if len(forms) == 1:
                return [(question, str(error)) for question in forms[0].questions()]
        half = len(forms) // 2
        return self.answers(forms[:half]) + self.answers(forms[half:])


def ask(forms: list[Form]) -> Iterator[tuple[str, str]]:
    device = Device()
    for start in range(0, len(forms), FORMS_IN_A_MODULE):
        yield from device.answers(forms[start : start + FORMS_IN_A_MODULE])
