"""Checks Weft's published models against the transformers package. `./dev parity` runs it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import skimage.data
import skimage.transform
import torch
from transformers import BertForMaskedLM, ViTForImageClassification, logging

import parity_language
from findings import PHOTOGRAPHS, TOLERANCE, Finding, compare, last_results, report, run

REPLICAS = (1, 2, 8)


def check_bert(program: Path, folder: Path, text: Path, scratch: Path) -> Iterator[Finding]:
    tokens, real, labels = torch.from_numpy(np.load(text)).long().unbind(1)
    expected = BertForMaskedLM.from_pretrained(folder)(tokens, attention_mask=real, labels=labels.contiguous())
    loss = expected.loss.item()
    accuracy = ((expected.logits.argmax(2) == labels).sum() / (labels >= 0).sum()).item()

    saved = scratch / "bert.npy"
    lines = set()
    for replicas in REPLICAS:
        output = run(program, f"model={folder}", f"text={text}", f"replicas={replicas}", f"logits={saved}")
        lines.add(output.splitlines()[-1])
        yield compare(f"BERT, replicas={replicas}", np.load(saved), expected.logits.numpy())
    yield len(lines) == 1, f"BERT, on {REPLICAS} replicas: {' or '.join(sorted(lines))}"

    scores = last_results(lines.pop())
    agree = abs(float(scores["loss"]) - loss) <= TOLERANCE and scores["accuracy"] == f"{accuracy:.4f}"
    yield agree, f"BERT, by the package: loss={loss:.6f} accuracy={accuracy:.4f}"


def check_vit(program: Path, folder: Path, scratch: Path) -> Iterator[Finding]:
    resized = [skimage.transform.resize(getattr(skimage.data, name)(), (224, 224)) for name in PHOTOGRAPHS]
    images = np.array(resized, np.float32) * 2 - 1
    np.save(scratch / "images.npy", images)
    run(program, folder / "model.safetensors", scratch / "images.npy", scratch / "vit.npy")
    logits = np.load(scratch / "vit.npy")

    model = ViTForImageClassification.from_pretrained(folder)
    seen = ", ".join(model.config.id2label[int(label)].split(",")[0] for label in logits.argmax(1))
    yield compare(f"ViT-B/16 ({seen})", logits, model(torch.from_numpy(images).permute(0, 3, 1, 2)).logits.numpy())


def check_all(given: argparse.Namespace, scratch: Path) -> Iterator[Finding]:
    examples, tools = given.built / "examples", given.built / "tools"
    with torch.no_grad():
        yield from check_bert(examples / "bert_mlm", given.bert, given.masked_text, scratch)
        yield from check_vit(tools / "vit_logits", given.vit, scratch)
    yield from parity_language.check_model("GPT-2", tools / "gpt2_results", given.gpt2, scratch)
    yield from parity_language.check_model("SmolLM2", tools / "smollm2_results", given.smollm2, scratch)
    yield from parity_language.check_generate(examples / "generate", given.smollm2, given.prompt_tokens)
    yield from parity_language.check_lora(examples / "gpt2", tools / "gpt2_lora", given.gpt2, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("built", "bert", "masked_text", "vit", "gpt2", "smollm2", "prompt_tokens"):
        parser.add_argument(name, type=Path)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    report(lambda scratch: check_all(parser.parse_args(), scratch))


if __name__ == "__main__":
    main()
