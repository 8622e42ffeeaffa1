"""Tokenizes a text for the example gpt2, or a prompt for generate, and prints the path of the .npy that it wrote.

The array is a vector of 16-bit tokens, or of 32-bit ones if the text needs them.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from texts import encode, load_tokenizer, read, save

SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


def tokens_of_file(model: Path, path: Path) -> list[int]:
    text = read(path)
    if not text.strip():
        sys.exit(f"weft: {path} has no text.")
    return encode(load_tokenizer(model, "GPT-2", ("<|endoftext|>",)), text)


def tokens_of_chat(model: Path, prompt: str) -> list[int]:
    """SmolLM2's chat template, up to where its answer begins."""
    if not prompt.strip():
        sys.exit("weft: the prompt has no text.")
    if any("\ud800" <= character <= "\udfff" for character in prompt):
        sys.exit("weft: the prompt is not UTF-8.")
    marks = "<|im_start|>", "<|im_end|>"
    tokenizer = load_tokenizer(model, "SmolLM2", marks)
    start, end = map(tokenizer.token_to_id, marks)
    tokens = []
    for turn in (f"system\n{SYSTEM}", f"user\n{prompt}"):
        tokens += [start, *encode(tokenizer, turn), end, *encode(tokenizer, "\n")]
    return [*tokens, start, *encode(tokenizer, "assistant\n")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder with tokenizer.json")
    parser.add_argument("folder", type=Path, help="where to write")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--text", type=Path, help="a file of UTF-8")
    source.add_argument("--prompt", help="a question for SmolLM2")
    given = parser.parse_args()

    tokens = tokens_of_file(given.model, given.text) if given.text else tokens_of_chat(given.model, given.prompt)
    print(save(np.array(tokens, np.uint16 if max(tokens) < 2**16 else np.uint32), given.folder))


if __name__ == "__main__":
    main()
