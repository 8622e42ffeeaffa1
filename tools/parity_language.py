"""The checks of `./dev parity` for GPT-2 and SmolLM2. tools/language_results.cpp computes Weft's side."""

import math
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from findings import Finding, last_results, run, run_and_measure

WINDOW, WINDOWS = 256, 32
PROMPT_LENGTH, GREEDY_TOKENS = 45, 32
STEPS, LEARNING_RATE, WEIGHT_DECAY = 5, 1e-4, 1e-2
PROMPT = "What is the capital of France?"


def load(folder: Path) -> tuple[Any, bool]:
    """The model without dropout, and whether the file's entries are exactly its weights."""
    model, report = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    return model.eval(), not any(report.values())


def write_text(folder: Path, path: Path) -> torch.Tensor:
    """The start of Python's language reference, which is real prose that every installation has."""
    text = "\n".join(topics[name] for name in sorted(topics))[: 8 * WINDOW * WINDOWS]
    tokens = AutoTokenizer.from_pretrained(folder)(text).input_ids[: WINDOW * WINDOWS + 1]
    np.save(path, np.array(tokens, np.uint16))
    return torch.tensor(tokens)


def loss_of(model: Any, tokens: torch.Tensor, window: int, length: int = WINDOW) -> torch.Tensor:
    part = tokens[window * length : (window + 1) * length + 1]
    return torch.nn.functional.cross_entropy(model(part[None, :-1]).logits[0], part[1:])


def greedy(model: Any, prompt: torch.Tensor, count: int, stop: int | None = None) -> list[int]:
    model.generation_config.eos_token_id = stop
    made = model.generate(prompt[None], attention_mask=torch.ones_like(prompt[None]), max_new_tokens=count)
    return list(made[0, len(prompt) :].tolist())


def train(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    """The losses of AdamW on two windows in turn. As in Weft, only matrices decay.

    It makes the model one of doubles: in float, PyTorch's own rounding moves GPT-2's losses by half the tolerance.
    """
    model.double()
    groups = [
        {"params": [weight for weight in model.parameters() if (weight.ndim >= 2) == decays], "weight_decay": decay}
        for decays, decay in ((True, WEIGHT_DECAY), (False, 0))
    ]
    adamw = torch.optim.AdamW(groups, lr=LEARNING_RATE)
    losses = []
    for step in range(STEPS):
        adamw.zero_grad()
        loss = loss_of(model, tokens, step % 2)
        loss.backward()
        adamw.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def check_model(name: str, program: Path, folder: Path, scratch: Path) -> Iterator[Finding]:
    tokens = write_text(folder, scratch / "tokens.npy")
    run(program, folder, scratch / "tokens.npy", scratch / name)
    ours = load_file(scratch / name / "results.safetensors")
    model, _ = load(folder)

    with torch.no_grad():
        logits = model(tokens[None, :WINDOW]).logits
    error = ((ours["logits"] - logits).abs().max() / logits.abs().max()).item()
    yield error <= 1e-4, f"{name}: the largest error of {logits.numel():,} logits is {error:.1e} of the largest"

    same = ours["greedy"].tolist() == greedy(model, tokens[:PROMPT_LENGTH], GREEDY_TOKENS)
    yield same, f"{name}: {GREEDY_TOKENS} greedy tokens after {PROMPT_LENGTH} {'are identical' if same else 'differ'}"

    losses = train(model, tokens)
    error = (ours["losses"] - losses).abs().max().item()
    yield error <= 1e-3, f"{name}: {STEPS} AdamW losses from {losses[0]:.4f} to {losses[-1]:.4f}, within {error:.1e}"

    saved, is_whole = load(scratch / name)
    with torch.no_grad():
        error = abs(loss_of(saved, tokens, 0) - loss_of(model, tokens, 0)).item()
    yield is_whole and error <= 1e-3, f"{name}: the saved weights load there, with the trained loss within {error:.1e}"

    exact = math.exp(ours["float_loss"].item())
    for kind in ("bfloat16", "int8"):
        narrow = math.exp(ours[f"{kind}_loss"].item())
        cost = narrow / exact - 1
        yield cost < 0.01, f"{name}: perplexity {narrow:.3f} in {kind} and {exact:.3f} in float, {cost:+.2%}"


def check_generate(program: Path, folder: Path, prompt_tokens: Path) -> Iterator[Finding]:
    """`prompt_tokens` is what tools/tokenize_text.py made of PROMPT."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chat = tokenizer.apply_chat_template([{"role": "user", "content": PROMPT}], add_generation_prompt=True).input_ids
    answer = greedy(load(folder)[0], torch.tensor(chat), 256, tokenizer.eos_token_id)
    printed = run(program, f"model={folder}", f"tokens={prompt_tokens}").rpartition("\n")[0]
    same = np.load(prompt_tokens).tolist() == chat and printed == tokenizer.decode(answer, skip_special_tokens=True)
    yield same, f"generate: {printed!r}"


def check_lora(full: Path, adapted: Path, folder: Path, scratch: Path) -> Iterator[Finding]:
    tokens = write_text(folder, scratch / "tokens.npy")
    options = [f"model={folder}", f"text={scratch / 'tokens.npy'}", f"steps={STEPS}"]
    for replicas in (1, 2):
        _, whole = run_and_measure(full, *options, f"replicas={replicas}")
        output, small = run_and_measure(adapted, *options, f"replicas={replicas}", f"save={scratch / 'lora'}")
        share = small / whole
        yield share < 0.4, f"LoRA, replicas={replicas}: a peak of {small:,.0f} MiB, {share:.0%} of {whole:,.0f} MiB"

    merged, is_whole = load(scratch / "lora")
    with torch.no_grad():
        loss = sum(loss_of(merged, tokens, window, 64).item() for window in range(8)) / 8
    first, last = (float(last_results(output)[key]) for key in ("first_loss", "last_loss"))
    agrees = is_whole and abs(loss - last) <= 1e-3 and last < first - 1e-2
    yield agrees, f"LoRA: the loss fell from {first:.4f} to {last:.4f}, and the merged weights give {loss:.4f} there"
