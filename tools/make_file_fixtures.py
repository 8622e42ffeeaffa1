"""Writes tests/io/data with NumPy, safetensors and huggingface_hub, and checks that they read what Weft writes.

Usage: python tools/make_file_fixtures.py

The files in tests/io/data/weft are Weft's own, and the tests pin their bytes. This script only reads them.
"""

import io
import json
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import ml_dtypes
import numpy as np
from huggingface_hub import split_state_dict_into_shards_factory
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

DATA = Path(__file__).resolve().parent.parent / "tests" / "io" / "data"
MATRIX = np.arange(1, 7).reshape(2, 3)
CUBE = np.arange(24).reshape(2, 3, 4)


def write_npy(name: str, array: NDArray[Any], version: tuple[int, int] = (1, 0)) -> None:
    with (DATA / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)


def write_npy_files() -> None:
    write_npy("matrix_f4", MATRIX.astype("<f4"))
    write_npy("matrix_f2_v2", MATRIX.astype("<f2"), (2, 0))
    write_npy("matrix_f8_big_v3", MATRIX.astype(">f8"), (3, 0))
    write_npy("matrix_fortran", np.asfortranarray(MATRIX.astype("<f4")))
    write_npy("cube_i2_big_fortran", np.asfortranarray((CUBE - 12).astype(">i2")))
    write_npy("labels_i8", np.array([0, 9, 255], "<i8"))
    write_npy("mask", np.array([True, False, True]))
    write_npy("scalar", np.array(2.5, "<f8"))
    write_npy("empty", np.zeros((0, 3), "<f4"))
    write_npy("complex", np.zeros(1, "<c8"))
    write_npy("records", np.zeros(1, [("x", "<f4")]))


class Pipe(io.BytesIO):
    """Cannot go back, so zipfile puts each member's sizes in a data descriptor after it."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        raise io.UnsupportedOperation


def write_npz_files() -> None:
    arrays: dict[str, Any] = {
        "matrix": MATRIX.astype("<f4"),
        "nested.cube": np.asfortranarray((CUBE - 12).astype(">i2")),
        "empty": np.zeros((0, 3), "<f4"),
        "scalar": 2.5,
    }
    np.savez(DATA / "plain.npz", **arrays)
    np.savez_compressed(DATA / "compressed.npz", **arrays)
    np.savez(DATA / "nothing.npz")
    pipe = Pipe()
    np.savez_compressed(pipe, **arrays)
    (DATA / "streamed.npz").write_bytes(pipe.getvalue())
    # The directory that a file of over 4 GiB gets.
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 0):
        np.savez_compressed(DATA / "zip64.npz", **arrays)

    np.savez_compressed(
        DATA / "mixed.npz",
        np.full(200_000, 7, np.uint8),
        objects=np.array([{}]),
        records=np.zeros(1, [("x", "<f4")]),
        seven=np.zeros((1,) * 7),
        words=np.array(["cat"]),
    )
    with zipfile.ZipFile(DATA / "mixed.npz", "a") as archive:
        archive.writestr(zipfile.ZipInfo("notes.txt"), "not an array")


def write_shards(tensors: dict[str, NDArray[Any]]) -> None:
    """As `save_pretrained` does for a model that is larger than its `max_shard_size`."""
    split = split_state_dict_into_shards_factory(
        tensors, get_storage_size=lambda x: x.nbytes, filename_pattern="model{suffix}.safetensors", max_shard_size=100
    )
    for file, names in split.filename_to_tensors.items():
        save_file({name: tensors[name] for name in names}, DATA / file, {"format": "pt"})
    index = {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
    (DATA / "model.safetensors.index.json").write_text(json.dumps(index, indent=2, sort_keys=True) + "\n")


def write_safetensors_files() -> None:
    """A model as PyTorch would lay it out."""
    published: dict[str, NDArray[Any]] = {
        "encoder.layer.0.dense.weight": MATRIX.T.astype(np.float16, order="C"),
        "encoder.layer.1.dense.weight": (MATRIX.T * 2).astype(ml_dtypes.bfloat16, order="C"),
        "encoder.norm.gamma": np.array([1, 2], np.float64),
        "patches.weight": CUBE.astype(np.float32),
        "position_ids": np.array([[-1, 0, 300]], np.int16),
    }
    save_file(published, DATA / "published.safetensors", {"format": "pt", "note": 'café "x"\n'})
    write_shards(published)
    seven = {"matrix": MATRIX.astype(np.float32), "seven": CUBE.astype(np.uint8).reshape(1, 1, 2, 1, 3, 2, 2)}
    save_file(seven, DATA / "seven_axes.safetensors")


def check_what_weft_wrote() -> None:
    path = DATA / "weft" / "tree.safetensors"
    tree = load_file(path)
    expected = {
        "count": np.array(-5, np.int64),
        "empty": np.zeros((0, 3), np.float32),
        "mask": np.array([True, False, True]),
        "narrow": np.array([1.5, -2], ml_dtypes.bfloat16),
        "weight": MATRIX.astype(np.float32),
    }
    np.testing.assert_equal(sorted(tree), sorted(expected))
    for name, array in expected.items():
        np.testing.assert_array_equal(tree[name], array, strict=True)
    with safe_open(path, "numpy") as file:
        np.testing.assert_equal(file.metadata(), {"note": 'café "x"\n'})

    checkpoint = load_file(DATA / "weft" / "step-200" / "shard-0.safetensors")
    np.testing.assert_array_equal(checkpoint["model.weight"], np.full((2, 3), 7, np.float32), strict=True)


if __name__ == "__main__":
    write_npy_files()
    write_npz_files()
    write_safetensors_files()
    check_what_weft_wrote()
