"""Exchanges real arrays with Weft through DLPack.

usage: check_dlpack.py LIBRARY numpy|torch

LIBRARY is dlpack_peer.cpp, built as a shared library.
"""

import ctypes
import gc
import importlib
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

CAPSULE_NAMES = {True: b"dltensor_versioned", False: b"dltensor"}
# A capsule keeps the address of its name, so these must stay alive.
USED_NAMES = {versioned: b"used_" + name for versioned, name in CAPSULE_NAMES.items()}
TYPES = {"bool": "bool", "i8": "int8", "u8": "uint8", "i32": "int32", "u32": "uint32", "i64": "int64"}
TYPES |= {"u64": "uint64", "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}


def function(library: Any, name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, library))


POINTER, TEXT, OBJECT = ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object
new_capsule = function(ctypes.pythonapi, "PyCapsule_New", OBJECT, POINTER, TEXT, POINTER)
capsule_pointer = function(ctypes.pythonapi, "PyCapsule_GetPointer", POINTER, OBJECT, TEXT)
rename_capsule = function(ctypes.pythonapi, "PyCapsule_SetName", ctypes.c_int, OBJECT, TEXT)


def take(array: Any, versioned: bool = True) -> int:
    """The address of a managed tensor, whose deleter is now the caller's to call."""
    capsule = array.__dlpack__(max_version=(1, 0) if versioned else None)
    address: int = capsule_pointer(capsule, CAPSULE_NAMES[versioned])
    rename_capsule(capsule, USED_NAMES[versioned])
    return address


@dataclass
class Offer:
    """A managed tensor on the host, for one call of a library's from_dlpack."""

    address: int | None
    versioned: bool = True

    def __dlpack__(self, **_: Any) -> Any:
        return new_capsule(self.address, CAPSULE_NAMES[self.versioned], None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


class WeftError(Exception):
    pass


class Weft:
    def __init__(self, path: str) -> None:
        self.library = ctypes.PyDLL(path)

    def call(self, name: str, *arguments: Any) -> None:
        if message := function(self.library, name, TEXT, *[POINTER] * len(arguments))(*arguments):
            raise WeftError(message.decode())

    def relay(self, array: Any, type_name: str = "f32", versioned: bool = True) -> Offer:
        out = POINTER()
        name = "relay_versioned" if versioned else "relay_unversioned"
        self.call(name, type_name.encode(), take(array, versioned), ctypes.byref(out))
        return Offer(out.value, versioned)

    def add_positions(self, array: Any) -> None:
        self.call("add_positions", take(array))

    def positions(self, read_only: bool = False) -> Offer:
        return Offer(function(self.library, "positions", POINTER, ctypes.c_bool)(read_only))


def address_of(array: Any) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data_ptr())


def expect_refusal(action: Callable[[], object], phrase: str) -> None:
    try:
        action()
    except WeftError as error:
        assert str(error).startswith("weft: ") and phrase in str(error), error
    else:
        raise AssertionError(f"nothing was refused for {phrase}")


def check_round_trips(weft: Weft, peer: Any) -> None:
    for type_name, peer_name in TYPES.items():
        if peer is np and type_name == "bf16":
            continue
        for versioned in (True, False):
            array = peer.asarray([[0, 1, 0], [1, 1, 0]], dtype=getattr(peer, peer_name))
            back = peer.from_dlpack(weft.relay(array, type_name, versioned))
            assert (back.dtype, back.tolist(), address_of(back)) == (array.dtype, array.tolist(), address_of(array))


def check_writes(weft: Weft, peer: Any) -> None:
    array = peer.full((4, 3), 10, dtype=peer.float32)
    weft.add_positions(array[1:3])
    assert array.tolist() == [[10, 10, 10], [10, 11, 12], [13, 14, 15], [10, 10, 10]]

    positions = peer.from_dlpack(weft.positions())
    positions[0, 0] = 7
    assert positions.tolist() == [[7, 1, 2], [3, 4, 5]]


def check_refusals(weft: Weft, peer: Any) -> None:
    def zeros(*shape: int) -> Any:
        return peer.zeros(shape, dtype=peer.float32)

    expect_refusal(lambda: weft.relay(zeros(3, 2)), "shape [3, 2]")
    expect_refusal(lambda: weft.relay(zeros(3, 2).T), "strides [1, 2]")
    expect_refusal(lambda: weft.relay(zeros(2, 6)[:, ::2]), "strides [6, 2]")
    expect_refusal(lambda: weft.relay(zeros(2, 3), "f64"), "of float32 cannot be a tensor of float64")
    expect_refusal(lambda: weft.relay(peer.zeros((2, 3), dtype=peer.complex64)), "of complex64")
    unaligned = peer.frombuffer(bytearray(25), dtype=peer.float32, offset=1).reshape(2, 3)
    expect_refusal(lambda: weft.relay(unaligned), "aligned to 4 bytes")


def check_lifetimes(weft: Weft, peer: Any) -> None:
    """The memory is a NumPy array's for either peer, since a weak reference then shows when it is freed."""
    for versioned in (True, False):
        memory = np.ones((2, 3), np.float32)
        alive = weakref.ref(memory)
        back = peer.from_dlpack(weft.relay(peer.asarray(memory), versioned=versioned))
        del memory
        gc.collect()
        assert alive() is not None, "the memory was freed while it was lent"
        del back
        gc.collect()
        assert alive() is None, "the memory was never given back"


def check_read_only(weft: Weft) -> None:
    """PyTorch has no read-only tensors."""
    array = np.zeros((2, 3), np.float32)
    array.flags.writeable = False
    expect_refusal(lambda: weft.add_positions(array), "const memory")
    assert not np.from_dlpack(weft.relay(array)).flags.writeable
    assert not np.from_dlpack(weft.positions(read_only=True)).flags.writeable


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[2] not in ("numpy", "torch"):
        sys.exit(__doc__)
    weft, peer = Weft(sys.argv[1]), importlib.import_module(sys.argv[2])
    for check in (check_round_trips, check_writes, check_refusals, check_lifetimes):
        check(weft, peer)
    if peer is np:
        check_read_only(weft)
    print(f"{peer.__name__} {peer.__version__} exchanges arrays with Weft")


if __name__ == "__main__":
    main()
