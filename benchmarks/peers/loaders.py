"""The peers of ../input/main.cpp, and the files that they all read. Usage: loaders.py write|PEER FOLDER

A peer prints the images a second of one pass after its first few batches. Each imports only its own library.
"""

import io
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

SIDE, BATCH, SHUFFLE_BUFFER, WARM_UP_BATCHES = 224, 64, 1000, 8
HEIGHT, WIDTH, QUALITY = 375, 500, 96
SHARDS, IMAGES_IN_A_SHARD = 16, 512
PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry", "hubble_deep_field")


def write(folder: Path) -> None:
    """Parts of scikit-image's photographs, as TFRecord shards and as a folder for each class."""
    tf, data, pillow = import_module("tensorflow"), import_module("skimage.data"), import_module("PIL.Image")
    photographs = itertools.cycle([pillow.fromarray(getattr(data, name)()) for name in PHOTOGRAPHS])
    random = np.random.default_rng(0)
    for shard in range(SHARDS):
        (own := folder / "classes" / str(shard)).mkdir(parents=True)
        with tf.io.TFRecordWriter(str(folder / f"train-{shard}")) as writer:
            for number, photograph in zip(range(IMAGES_IN_A_SHARD), photographs, strict=False):
                scale = min(photograph.width / WIDTH, photograph.height / HEIGHT) * random.uniform(0.9, 1)
                left, top = random.uniform(0, (photograph.width - WIDTH * scale, photograph.height - HEIGHT * scale))
                box, file = (left, top, left + WIDTH * scale, top + HEIGHT * scale), io.BytesIO()
                photograph.resize((WIDTH, HEIGHT), box=box).save(file, "JPEG", quality=QUALITY)
                (own / f"{number}.jpg").write_bytes(file.getvalue())
                example = tf.train.Example()
                example.features.feature["image/encoded"].bytes_list.value.append(file.getvalue())
                example.features.feature["image/class/label"].int64_list.value.append(shard)
                writer.write(example.SerializeToString())


def random_windows(count: int) -> Any:
    """Top, left, height and width, by the rule of Weft and torchvision. TensorFlow's own favours smaller crops."""
    random = np.random.default_rng(0)
    area = HEIGHT * WIDTH * random.uniform(0.08, 1, 4 * count)
    aspect = (4 / 3) ** random.uniform(-1, 1, 4 * count)
    sizes = np.sqrt([area / aspect, area * aspect]).round().astype(np.int32).T
    sizes = sizes[(sizes <= (HEIGHT, WIDTH)).all(axis=1)][:count]
    return np.hstack([random.integers(0, (HEIGHT, WIDTH) - sizes, endpoint=True, dtype=np.int32), sizes])


def tf_data(folder: Path, accurate: bool) -> Any:
    """It decodes only the crop. If `accurate`, it decodes and antialiases as the others do."""
    tf = import_module("tensorflow")
    schema = {
        "image/encoded": tf.io.FixedLenFeature([], tf.string),
        "image/class/label": tf.io.FixedLenFeature([], tf.int64),
    }

    def prepare(record: Any, window: Any) -> Any:
        features = tf.io.parse_single_example(record, schema)
        method = "INTEGER_ACCURATE" if accurate else "INTEGER_FAST"
        crop = tf.io.decode_and_crop_jpeg(features["image/encoded"], window, channels=3, dct_method=method)
        image = tf.image.random_flip_left_right(
            tf.cast(tf.image.resize(crop, (SIDE, SIDE), antialias=accurate), tf.uint8)
        )
        return image, features["image/class/label"]

    auto = tf.data.AUTOTUNE
    records = tf.data.Dataset.list_files(str(folder / "train-*")).interleave(tf.data.TFRecordDataset, 16, 1, auto)
    windows = tf.data.Dataset.from_tensor_slices(random_windows(SHARDS * IMAGES_IN_A_SHARD))
    pairs = tf.data.Dataset.zip(records.shuffle(SHUFFLE_BUFFER), windows)
    return pairs.map(prepare, auto).batch(BATCH, drop_remainder=True).prefetch(auto)


def torch_loader(folder: Path, pillow: bool) -> Any:
    torch, vision = import_module("torch"), import_module("torchvision")
    v2 = import_module("torchvision.transforms.v2")
    steps = [v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip(), *([v2.PILToTensor()] if pillow else [])]
    read = vision.datasets.folder.pil_loader if pillow else vision.io.decode_image
    images = vision.datasets.ImageFolder(folder / "classes", v2.Compose(steps), loader=read)
    options = {"num_workers": len(os.sched_getaffinity(0)), "multiprocessing_context": "fork"}
    return torch.utils.data.DataLoader(images, BATCH, shuffle=True, drop_last=True, **options)


PEERS: dict[str, Callable[[Path], Iterable[Any]]] = {
    "tf.data at its fastest": lambda folder: tf_data(folder, accurate=False),
    "tf.data with antialiasing": lambda folder: tf_data(folder, accurate=True),
    "DataLoader with Pillow": lambda folder: torch_loader(folder, pillow=True),
    "DataLoader with torchvision.io": lambda folder: torch_loader(folder, pillow=False),
}


def main() -> None:
    task, folder = sys.argv[1], Path(sys.argv[2])
    if task == "write":
        write(folder)
        return
    times = [time.perf_counter() for _ in PEERS[task](folder)][WARM_UP_BATCHES - 1 :]
    print((len(times) - 1) * BATCH / (times[-1] - times[0]))


if __name__ == "__main__":
    main()
