"""Writes the files of tests/records/data with TensorFlow, Pillow and tarfile. Run it in .deps/loaders."""

import io
import tarfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps

import image_samples as samples

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "records" / "data"
HEIGHT, WIDTH = 35, 41
STRENGTH = 0.6
GREY = (128, 128, 128)


def picture() -> NDArray[np.uint8]:
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    waves = [np.sin(x / 3 + y / 7), np.cos(y / 2) * np.sin(x / 9), np.sin((x - y) / 4)]
    noise = np.random.default_rng(0).integers(0, 30, (HEIGHT, WIDTH, 3))
    return np.asarray(np.stack(waves, axis=-1) * 80 + 110 + noise, np.uint8)


def write_images() -> None:
    """Each record also has TensorFlow's pixels, and numbers that are hard to encode."""
    examples = []
    for label, form in enumerate(samples.FORMS, 1):
        encoded = samples.encode(picture(), form)
        features = {"image/encoded": [encoded], "pixels": [samples.decode(encoded).tobytes()], "form": [form.encode()]}
        numbers = {"image/class/label": [label], "integers": [-1, 2**62, 0]}
        examples.append(samples.example({**features, **numbers, "floats": [0.5, -3.0], "strings": [b"", b"a\0b"]}))
    samples.write_records(FOLDER / "images.tfrecord", examples)
    small = [samples.example({"image/class/label": [label], "floats": [label / 2]}) for label in range(3)]
    (FOLDER / "small.example").write_bytes(small[1].SerializeToString(deterministic=True))
    for name, compression in (("plain", ""), ("gzip", "GZIP"), ("zlib", "ZLIB")):
        samples.write_records(FOLDER / f"{name}.tfrecord", small, compression)


def write_transformed() -> None:
    image = Image.fromarray(picture())
    factor, shear, nearest = 1 + 0.9 * STRENGTH, 0.3 * STRENGTH, Image.Resampling.NEAREST

    def moved(*matrix: float) -> Image.Image:
        return image.transform(image.size, Image.Transform.AFFINE, matrix, nearest, fillcolor=GREY)

    results = {
        "identity": image,
        "shear_x": moved(1, shear, -shear * HEIGHT / 2, 0, 1, 0),
        "shear_y": moved(1, 0, 0, shear, 1, -shear * WIDTH / 2),
        "translate_x": moved(1, 0, -int(150 / 331 * STRENGTH * WIDTH), 0, 1, 0),
        "translate_y": moved(1, 0, 0, 0, 1, -int(150 / 331 * STRENGTH * HEIGHT)),
        "rotate": image.rotate(30 * STRENGTH, nearest, fillcolor=GREY),
        "brightness": ImageEnhance.Brightness(image).enhance(factor),
        "saturation": ImageEnhance.Color(image).enhance(factor),
        "contrast": ImageEnhance.Contrast(image).enhance(factor),
        "sharpness": ImageEnhance.Sharpness(image).enhance(factor),
        "posterize": ImageOps.posterize(image, 8 - round(4 * STRENGTH)),
        "solarize": ImageOps.solarize(image, round(255 * (1 - STRENGTH))),
        "autocontrast": ImageOps.autocontrast(image),
        "equalize": ImageOps.equalize(image),
    }
    for how in (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC):
        results |= {f"{how.name.lower()} {h}x{w}": image.resize((w, h), how) for h, w in ((9, 5), (20, 28), (36, 50))}
    features = {name: [result.tobytes()] for name, result in results.items()}
    samples.write_records(FOLDER / "pillow.tfrecord", [samples.example(features)], "GZIP")


def write_archives() -> None:
    folder = "/".join(["folder"] * 16)
    files = {"./a.JPG": b"first", "./._a.JPG": b"from macOS", "./a.cls": b"2\n", "README": b"no sample"}
    files |= {f"{folder}/b.cls": b"0", f"{folder}/b.png": b"x" * 600, f"{folder}/b.mask.png": b""}
    for name, form in (("ustar", tarfile.USTAR_FORMAT), ("gnu", tarfile.GNU_FORMAT), ("pax", tarfile.PAX_FORMAT)):
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode="w", format=form) as archive:
            directory = tarfile.TarInfo("v1.0")
            directory.type = tarfile.DIRTYPE
            archive.addfile(directory)
            for path, content in files.items():
                member = tarfile.TarInfo(path)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            end = archive.offset + 1024
        (FOLDER / f"{name}.tar").write_bytes(file.getvalue()[:end])


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    write_images()
    write_transformed()
    write_archives()
    for form, extension in (
        ("rgb", "jpg"),
        ("progressive", "jpg"),
        ("cmyk", "jpg"),
        ("png_palette", "png"),
        ("png", "png"),
    ):
        (FOLDER / f"{form}.{extension}").write_bytes(samples.encode(picture()[:9, :17], form))


if __name__ == "__main__":
    main()
