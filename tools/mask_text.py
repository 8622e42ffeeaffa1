"""Tokenizes a text for the example bert_mlm, masks 15% of its tokens, and prints the path of the .npy that it wrote.

Each paragraph is one sequence, or several if it is long. The array is int32 [sequences, 3, 128]: the tokens, 1 for
those that are not padding, and the labels, which are -100 where no token was masked.
"""

import argparse
import math
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer

from texts import encode, load_tokenizer, read, save

LENGTH = 128
MASKED_SHARE = 0.15
NO_LABEL = -100


def pieces(text: str, tokenizer: CompiledTokenizer) -> Iterator[NDArray[np.int32]]:
    """The tokens of each paragraph, in even parts that leave room for [CLS] and [SEP]."""
    for paragraph in re.split(r"\n\s*\n", text):
        tokens = np.array(encode(tokenizer, paragraph), np.int32)
        if tokens.size > 0:
            yield from np.array_split(tokens, math.ceil(tokens.size / (LENGTH - 2)))


def masked(piece: NDArray[np.int32], tokenizer: CompiledTokenizer, draws: random.Random) -> NDArray[np.int32]:
    token = tokenizer.token_to_id
    sequence = np.empty((3, LENGTH), np.int32)
    tokens, real, labels = sequence
    tokens[:], real[:], labels[:] = token("[PAD]"), 0, NO_LABEL
    tokens[: piece.size + 2] = [token("[CLS]"), *piece, token("[SEP]")]
    real[: piece.size + 2] = 1
    # Of all the ways to draw, only `random()` is promised to give the same numbers in every release.
    places = sorted(range(1, piece.size + 1), key=lambda _: draws.random())[: max(1, round(MASKED_SHARE * piece.size))]
    labels[places] = tokens[places]
    tokens[places] = token("[MASK]")
    return sequence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder with tokenizer.json")
    parser.add_argument("text", type=Path, help="UTF-8, with a blank line between paragraphs")
    parser.add_argument("folder", type=Path, help="where to write")
    arguments = parser.parse_args()

    tokenizer = load_tokenizer(arguments.model, "BERT", ("[CLS]", "[SEP]", "[MASK]", "[PAD]"))
    draws = random.Random(0)
    sequences = np.array([masked(piece, tokenizer, draws) for piece in pieces(read(arguments.text), tokenizer)])
    if sequences.size == 0:
        sys.exit(f"weft: {arguments.text} has no text.")
    print(save(sequences, arguments.folder))


if __name__ == "__main__":
    main()
