"""What the scripts that prepare the examples' texts share: reading, tokenizing, and writing an array."""

import codecs
import hashlib
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer


def read(path: Path) -> str:
    """UTF-8, or UTF-16 with its byte order mark. Lines may end in any of the usual ways."""
    try:
        contents = path.read_bytes()
        is_utf16 = contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return contents.decode("utf-16" if is_utf16 else "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        sys.exit(f"weft: cannot read {path}: {error.strerror}.")
    except UnicodeDecodeError as error:
        sys.exit(f"weft: {path} is not {error.encoding.upper()}: see byte {error.start}.")


def load_tokenizer(folder: Path, owner: str, special_tokens: tuple[str, ...]) -> CompiledTokenizer:
    """The folder's tokenizer.json, which must have the `special_tokens` of its `owner`."""
    path = folder / "tokenizer.json"
    description = read(path)
    try:
        tokenizer = Tokenizer.from_str(description).compile()
    except ValueError as error:
        sys.exit(f"weft: {path} is not a tokenizer: {error}.")
    for name in special_tokens:
        if tokenizer.token_to_id(name) is None:
            sys.exit(f"weft: {path} is not {owner}'s tokenizer: it has no {name}.")
    return tokenizer


def encode(tokenizer: CompiledTokenizer, text: str) -> list[int]:
    """The name of a special token stays text."""
    encoding = tokenizer.encode(
        text, add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
    )
    return list(encoding.ids)


def save(array: NDArray[Any], folder: Path) -> Path:
    """Named for its contents and written whole, so that runs at the same time cannot disturb each other."""
    digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        np.save(file, array)
    return Path(file.name).replace(folder / f"{digest.hexdigest()[:16]}.npy")
