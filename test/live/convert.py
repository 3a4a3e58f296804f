"""Downloads a SmolLM3 model from Hugging Face and writes it as GGUF. conda-forge's llama.cpp comes without a converter.

Usage: convert.py REPOSITORY DOWNLOAD_FOLDER OUTPUT
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

repository, folder, output = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
snapshot_download(repository, local_dir=folder, allow_patterns=["config.json", "tokenizer*.json", "model-*.safetensors"])
config = json.loads((folder / "config.json").read_bytes())
tokenizer = json.loads((folder / "tokenizer.json").read_bytes())

writer = gguf.GGUFWriter(output, "smollm3")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
tokens = sorted(vocabulary, key=vocabulary.get)
added = {token["content"]: gguf.TokenType["CONTROL" if token["special"] else "USER_DEFINED"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("llama-bpe")
writer.add_token_list(tokens)
writer.add_token_types([added.get(token, gguf.TokenType.NORMAL) for token in tokens])
writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
head_size = config["hidden_size"] // config["num_attention_heads"]
for shard in sorted(folder.glob("*.safetensors")):
    # A safetensors file is the length of its header, the header as JSON, and then the tensors.
    data = np.memmap(shard, mode="r")
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(bytes(data[8:start]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        assert entry["dtype"] == "BF16", f"{name} is {entry['dtype']}, and only BF16 is read."
        first, last = entry["data_offsets"]
        weights = data[start + first : start + last].view("<u2").reshape(entry["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Hugging Face rotates a head's two halves against each other, and llama.cpp its neighbouring rows.
            weights = weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        name = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim > 1:
            writer.add_tensor(name, weights, raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            # llama.cpp takes the norms only as F32, of which BF16 is the upper half.
            writer.add_tensor(name, (weights.astype(np.uint32) << 16).view(np.float32))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
