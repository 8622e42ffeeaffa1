"""llama.cpp's side of decoding.py. It converts the published weights to GGUF, and keeps those files.

Usage: llama_peer.py MODEL_FOLDER GGUF_FOLDER flash|plain
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import ml_dtypes  # noqa: F401 (it teaches NumPy the file's bfloat16)
import numpy as np
from safetensors.numpy import load_file

from serve import Trial, serve
from workloads import Problem

CAPACITY = 512
FIRST_TOKEN = 1
CHECKED_TOKENS = range(100, 116)
TYPES = {"float": "F32", "bfloat16": "BF16", "int8": "Q8_0"}


def convert(folder: Path, path: Path, kind: str) -> None:
    config = json.loads((folder / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(folder / "model.safetensors").items():
        weight = stored.astype(np.float32)
        # llama.cpp's rotary pairs are neighbours, and the file's are half a head apart.
        if count := heads.get(name.split(".")[-2]):
            weight = weight.reshape(count, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        form = gguf.GGMLQuantizationType[TYPES[kind] if weight.ndim == 2 else "F32"]
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(weight, form), raw_dtype=form)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(path)


class Decoder:
    def __init__(self, path: Path, flash: bool) -> None:
        self._model = llama_cpp.llama_model_load_from_file(os.fsencode(path), llama_cpp.llama_model_default_params())
        if not self._model:
            sys.exit(f"weft: llama.cpp cannot load {path}.")
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = CAPACITY
        options.n_threads = options.n_threads_batch = int(os.environ["OMP_NUM_THREADS"])
        options.flash_attn_type = int(flash)
        self._context = llama_cpp.llama_init_from_model(self._model, options)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self._model))
        self._token = (llama_cpp.llama_token * 1)()
        self._batch = llama_cpp.llama_batch_get_one(self._token, 1)

    def __del__(self) -> None:
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    def feed(self, token: int) -> Any:
        self._token[0] = token
        if llama_cpp.llama_decode(self._context, self._batch) != 0:
            sys.exit("weft: llama.cpp could not decode a token.")
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self._context), (self._vocabulary,))

    def generate(self, count: int) -> None:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self._context), False)
        token = FIRST_TOKEN
        for _ in range(count):
            token = int(self.feed(token).argmax())


def prepare(problem: Problem) -> Trial:
    path = Path(sys.argv[2]) / f"{problem.family}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        convert(Path(sys.argv[1]), path, problem.family)
    decoder = Decoder(path, flash=sys.argv[3] == "flash")
    *_, logits = (decoder.feed(token).copy() for token in CHECKED_TOKENS)
    return Trial(lambda: decoder.generate(problem.sizes[0]), logits)


if __name__ == "__main__":
    silence = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(silence, None)
    llama_cpp.llama_backend_init()
    serve(prepare)
