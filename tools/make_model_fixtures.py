"""Writes tests/models/data: small models of the transformers package and of PyTorch, and what they compute.

Usage, once `./dev parity` has installed both: .deps/peers/bin/python tools/make_model_fixtures.py

Each model has a file of weights, one of gradients under the same names, and one of inputs and outputs. The weights and
inputs are floats, and the rest is computed from them in double precision and rounded once. Images have channels last.
"""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from transformers import (
    BertConfig,
    BertForMaskedLM,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    ViTConfig,
    ViTForImageClassification,
)

DATA = Path(__file__).resolve().parent.parent / "tests" / "models" / "data"
# The epsilon is large enough that a norm which had another would fail.
BLOCK = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24, "layer_norm_eps": 1e-2}


def randomized(model: nn.Module) -> nn.Module:
    """Biases start at 0 and scales at 1, which would hide a mix-up between them."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
    return model.double()


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    narrowed = {name: x.float() if x.is_floating_point() else x for name, x in tensors.items()}
    save_file({name: x.detach().contiguous() for name, x in narrowed.items()}, path)


def save_module(model: nn.Module, path: Path) -> None:
    save_tensors({name: x for name, x in model.state_dict().items() if x.is_floating_point()}, path)


def save_pretrained(model: nn.Module, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model.float().save_pretrained(folder)
        shutil.copyfile(Path(folder) / "model.safetensors", path)


def save_with_gradients(name: str, model: nn.Module, loss: Tensor, save: Callable[[nn.Module, Path], None]) -> None:
    loss.backward()
    save(model, DATA / f"{name}.safetensors")
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(parameter.grad)
        for buffer in model.buffers():
            buffer.zero_()
    save(model, DATA / f"{name}_gradients.safetensors")


def write_bert() -> None:
    config = BertConfig(vocab_size=23, max_position_embeddings=9, num_hidden_layers=2, **BLOCK)
    model = randomized(BertForMaskedLM(config)).eval()
    real = torch.arange(7) < torch.tensor([[7], [4], [2]])
    tokens = torch.randint(1, 23, (3, 7)) * real
    segments = (torch.arange(7) >= 3) * real.long()
    labels = torch.where(real & (torch.arange(7) % 2 == 1), torch.randint(23, (3, 7)), -100)

    loss = model(tokens, attention_mask=real, token_type_ids=segments, labels=labels).loss
    logits = model(tokens, attention_mask=real).logits
    inputs = {"tokens": tokens, "real": real, "segments": segments, "labels": labels}
    save_tensors({**inputs, "loss": loss, "logits": logits}, DATA / "bert_case.safetensors")
    save_with_gradients("bert", model, loss, save_pretrained)


def write_vit() -> None:
    config = ViTConfig(image_size=8, patch_size=4, num_labels=5, num_hidden_layers=1, **BLOCK)
    model = randomized(ViTForImageClassification(config)).eval()
    images, labels = torch.randn(3, 8, 8, 3), torch.tensor([4, 0, 2])

    logits = model(images.double().permute(0, 3, 1, 2)).logits
    loss = functional.cross_entropy(logits, labels)
    save_tensors({"images": images, "labels": labels, "loss": loss, "logits": logits}, DATA / "vit_case.safetensors")
    save_with_gradients("vit", model, loss, save_pretrained)


def write_language_model(name: str, model: nn.Module) -> None:
    """The package's norms and rotary angles are floats even in a model of doubles. The weights get a folder."""
    model = randomized(model).eval()
    tokens, labels = torch.randint(23, (2, 3, 7))
    logits = model(tokens).logits
    loss = functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
    sequence = tokens[:1, :5]
    for _ in range(7):
        sequence = torch.cat([sequence, model(sequence).logits[:, -1:].argmax(2)], 1)
    case = {"tokens": tokens, "labels": labels, "loss": loss, "logits": logits, "greedy": sequence[0, 5:]}
    save_tensors(case, DATA / f"{name}_case.safetensors")
    save_with_gradients(name, model, loss, save_pretrained)
    (DATA / name).mkdir(exist_ok=True)
    (DATA / f"{name}.safetensors").replace(DATA / name / "model.safetensors")
    model.config.to_json_file(DATA / name / "config.json")


def write_gpt2() -> None:
    sizes = {"n_embd": 16, "n_head": 2, "n_inner": 24, "n_layer": 2, "n_positions": 12, "vocab_size": 23}
    config = GPT2Config(layer_norm_epsilon=1e-2, bos_token_id=0, eos_token_id=0, **sizes)
    write_language_model("gpt2", GPT2LMHeadModel(config))


def write_llama() -> None:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 23}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 48}
    config = LlamaConfig(rms_norm_eps=1e-2, rope_theta=50.0, tie_word_embeddings=False, **sizes, **heads)
    write_language_model("llama", LlamaForCausalLM(config))


def apply_layers(net: nn.ModuleDict, images: Tensor) -> Tensor:
    """[3, 18, 13, 2] to [3, 6, 8]. One side of the images is even and the other odd."""
    x = net.batch_norm(net.convolution(images.double().permute(0, 3, 1, 2)))
    x = functional.avg_pool2d(functional.max_pool2d(x, 3, 2, 1), 3, 2, 1)
    x = net.rms_norm(x.flatten(2).transpose(1, 2))
    heads = [net[name](x).unflatten(2, (2, -1)).transpose(1, 2) for name in ("query", "key", "value")]
    attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
    return functional.gelu(net.output(attended.transpose(1, 2).flatten(2)), approximate="tanh")


def write_layers() -> None:
    layers = {
        "convolution": nn.Conv2d(2, 8, 3, stride=2, padding=1),
        "batch_norm": nn.BatchNorm2d(8),
        "rms_norm": nn.RMSNorm(8, eps=1e-2),
        **{name: nn.Linear(8, 8) for name in ("query", "key", "value", "output")},
    }
    net = nn.ModuleDict(layers)
    net.batch_norm.running_mean.normal_()
    net.batch_norm.running_var.uniform_(0.5, 2)
    randomized(net)
    save_module(net, DATA / "layers_before.safetensors")
    images, targets = torch.randn(3, 18, 13, 2), torch.randn(3, 6, 8)

    evaluated = apply_layers(net.eval(), images).detach()
    trained = apply_layers(net.train(), images)
    loss = functional.mse_loss(trained, targets.double())
    case = {"images": images, "targets": targets, "loss": loss, "trained": trained, "evaluated": evaluated}
    save_tensors(case, DATA / "layers_case.safetensors")
    save_with_gradients("layers", net, loss, save_module)


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True, parents=True)
    for write in (write_bert, write_vit, write_gpt2, write_llama, write_layers):
        torch.manual_seed(0)
        write()
