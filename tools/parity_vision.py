"""Checks Weft's records and decoders against TensorFlow, and its ResNets against timm. `./dev parity` runs it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import skimage.data
import skimage.transform
import tensorflow as tf
import timm
import torch

import image_samples as samples
from findings import PHOTOGRAPHS, Finding, compare, report, run

MOST_LEVELS = 2


def check_records(program: Path, compression: str, scratch: Path) -> Iterator[Finding]:
    """Weft copies what TensorFlow wrote, and TensorFlow reads the copy."""
    images = [samples.encode(getattr(skimage.data, name)(), form) for name in PHOTOGRAPHS for form in samples.FORMS]
    written = [
        samples.example({"image/encoded": [image], "image/class/label": [i + 1, -(2**63)], "box": [i / 7, -1e30]})
        for i, image in enumerate(images)
    ]
    samples.write_records(scratch / "theirs", written, compression)
    run(program, scratch / "theirs", scratch / "ours")
    copies = [tf.train.Example.FromString(record.numpy()) for record in tf.data.TFRecordDataset(str(scratch / "ours"))]
    pixels = [np.frombuffer(copy.features.feature.pop("pixels").bytes_list.value[0], np.uint8) for copy in copies]
    subject = f"TFRecord, {compression.lower() or 'plain'}"
    yield copies == written, f"{subject}: {len(copies)} examples, against the {len(written)} that TensorFlow wrote"
    pairs = zip(pixels, images, strict=True)
    error = max(np.abs(ours.astype(int) - samples.decode(image).ravel()).max() for ours, image in pairs)
    yield bool(error <= MOST_LEVELS), f"{subject}: largest error {error} levels in {len(samples.FORMS)} forms of image"


def check_resnet(program: Path, name: str, models: Path, scratch: Path) -> Finding:
    weights = models / f"{name}.a1_in1k" / "model.safetensors"
    model = timm.create_model(name, checkpoint_path=weights).eval()
    resized = [skimage.transform.resize(getattr(skimage.data, name)(), (224, 224)) for name in PHOTOGRAPHS]
    images = ((np.array(resized) - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]).astype(np.float32)
    np.save(scratch / "images.npy", images)
    run(program, name, weights, scratch / "images.npy", scratch / "logits.npy")
    with torch.no_grad():
        return compare(
            name, np.load(scratch / "logits.npy"), model(torch.from_numpy(images).permute(0, 3, 1, 2)).numpy()
        )


def check_all(given: argparse.Namespace, scratch: Path) -> Iterator[Finding]:
    for compression in ("", "GZIP", "ZLIB"):
        yield from check_records(given.tools / "copy_records", compression, scratch)
    for name in ("resnet18", "resnet50"):
        yield check_resnet(given.tools / "resnet_logits", name, given.models, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder of Weft's programs")
    parser.add_argument("models", type=Path, help="the folder of timm's models")
    given = parser.parse_args()
    report(lambda scratch: check_all(given, scratch))


if __name__ == "__main__":
    main()
