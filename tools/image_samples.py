"""Images in each form that real datasets hold, and the records in which TensorFlow writes them."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image

# For each form: Pillow's mode, the file's format, and the options for saving it.
FORMS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "rgb": ("RGB", "JPEG", {"quality": 90}),
    "full_chroma": ("RGB", "JPEG", {"quality": 95, "subsampling": 0}),
    "half_chroma": ("RGB", "JPEG", {"subsampling": 1, "restart_marker_rows": 1}),
    "progressive": ("RGB", "JPEG", {"progressive": True}),
    "grey": ("L", "JPEG", {}),
    "cmyk": ("CMYK", "JPEG", {}),
    "png": ("RGB", "PNG", {}),
    "png_opacity": ("RGBA", "PNG", {}),
    "png_palette": ("P", "PNG", {"transparency": 0}),
    "png_grey": ("L", "PNG", {}),
    "png_bits": ("1", "PNG", {}),
}


def encode(pixels: NDArray[np.uint8], form: str) -> bytes:
    mode, kind, options = FORMS[form]
    image = Image.fromarray(pixels).convert(mode)
    if mode in ("RGBA", "CMYK"):
        # Converting leaves the fourth channel constant.
        image = Image.merge(mode, [*image.split()[:3], Image.fromarray(pixels[..., 0] // 2)])
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decode(encoded: bytes) -> NDArray[np.uint8]:
    """By TensorFlow, with its accurate method. This function of its takes PNG too."""
    return np.asarray(tf.io.decode_jpeg(encoded, channels=3, dct_method="INTEGER_ACCURATE"))


def feature(values: list[Any]) -> Any:
    if isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
    if isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def example(features: Mapping[str, list[Any]]) -> Any:
    return tf.train.Example(features=tf.train.Features(feature={name: feature(own) for name, own in features.items()}))


def write_records(path: Path, examples: list[Any], compression: str = "") -> None:
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for own in examples:
            writer.write(own.SerializeToString(deterministic=True))
