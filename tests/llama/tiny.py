"""Writes GGUF files of a few kilobytes: a SentencePiece vocabulary, random models and LoRA adapters."""

import gguf
import numpy as np
from gguf import TokenType

WIDTH = 64
WORDS = [
    "▁",
    "he",
    "ll",
    "hell",
    "hello",
    "▁hello",
    "▁w",
    "or",
    "ld",
    "orld",
    "▁world",
    '{"',
    '":',
    "▁▁",
    "é",
]


def vocabulary(*, byte_fallback=True):
    tokens = [("<unk>", TokenType.UNKNOWN), ("<s>", TokenType.CONTROL), ("</s>", TokenType.CONTROL)]
    tokens += [("<think>", TokenType.USER_DEFINED)]
    tokens += [(f"<0x{byte:02X}>", TokenType.BYTE) for byte in range(256) if byte_fallback]
    return tokens + [(text, TokenType.NORMAL) for text in [*WORDS, *map(chr, range(33, 127))]]


def start(path, architecture="llama", tokens=None, **options):
    tokens = tokens or vocabulary()
    writer = gguf.GGUFWriter(path, architecture, **options)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_scores([-float(rank) for rank in range(len(tokens))])
    return writer


def finish(writer, shapes=None, seed=0):
    random = np.random.default_rng(seed)
    for name, shape in (shapes or {}).items():
        weights = random.normal(0, 0.3, shape).astype(np.float32)
        writer.add_tensor(name, -abs(weights) if name.endswith("ssm_a") else weights)  # A state must decay.
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return writer.format_shard_names(writer.path)[0]


def write_vocabulary(path, tokens=None):
    return finish(start(path, tokens=tokens))


def write_model(path, change=lambda writer: None, **options):
    """A Llama of one layer. `change` may add or overwrite metadata."""
    writer = start(path, **options)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(2)
    change(writer)
    matrices = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {"token_embd.weight": (len(vocabulary()), WIDTH)}
    shapes |= {f"blk.0.{name}.weight": (WIDTH, WIDTH) for name in matrices}
    shapes |= {f"{name}_norm.weight": (WIDTH,) for name in ("output", "blk.0.attn", "blk.0.ffn")}
    return finish(writer, shapes)


def write_recurrent_model(path):
    """A Mamba of one layer."""
    inner, state, rank, kernel = 2 * WIDTH, 16, 4, 4
    writer = start(path, "mamba")
    writer.add_ssm_conv_kernel(kernel)
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(state)
    writer.add_ssm_time_step_rank(rank)
    layer = {
        "attn_norm.weight": (WIDTH,),
        "ssm_in.weight": (2 * inner, WIDTH),
        "ssm_conv1d.weight": (inner, kernel),
        "ssm_conv1d.bias": (inner,),
        "ssm_x.weight": (rank + 2 * state, inner),
        "ssm_dt.weight": (inner, rank),
        "ssm_dt.bias": (inner,),
        "ssm_a": (inner, state),
        "ssm_d": (inner,),
        "ssm_out.weight": (WIDTH, inner),
    }
    shapes = {"token_embd.weight": (len(vocabulary()), WIDTH), "output_norm.weight": (WIDTH,)}
    return finish(writer, shapes | {f"blk.0.{name}": shape for name, shape in layer.items()})


def write_layered_model(path, memory):
    """Two layers. The first has "full" attention, a "window" of 16 tokens, or a "hybrid" convolution."""
    writer = start(path, "lfm2" if memory == "hybrid" else "gemma3")
    writer.add_context_length(4096)
    writer.add_block_count(2)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(2)
    matrices, norms = ["ffn_gate", "ffn_up", "ffn_down"], ["attn_norm", "ffn_norm"]
    shapes = {"token_embd": (len(vocabulary()), WIDTH)}
    if memory == "hybrid":
        writer.add_head_count_kv([0, 2])
        writer.add_uint32("lfm2.shortconv.l_cache", 3)
        shapes |= {"token_embd_norm": (WIDTH,), "blk.0.shortconv.conv": (WIDTH, 3)}
        shapes |= {"blk.0.shortconv.in_proj": (3 * WIDTH, WIDTH), "blk.0.shortconv.out_proj": (WIDTH, WIDTH)}
    else:
        norms += ["post_attention_norm", "post_ffw_norm"]
        shapes["output_norm"] = (WIDTH,)
    if memory == "window":
        writer.add_sliding_window(16)
        writer.add_uint32("gemma3.attention.sliding_window_pattern", 2)
    for layer in (0, 1):
        shapes |= {f"blk.{layer}.{name}": (WIDTH, WIDTH) for name in matrices}
        shapes |= {f"blk.{layer}.{name}": (WIDTH,) for name in norms}
        if layer or memory != "hybrid":
            shapes |= {f"blk.{layer}.attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
            shapes |= {f"blk.{layer}.attn_{name}_norm": (WIDTH // 2,) for name in "qk"}
    return finish(writer, {f"{name}.weight": shape for name, shape in shapes.items()})


def write_encoder(path):
    """A BERT of one layer, which has learnt positions and no cache."""
    writer = start(path, "bert")
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(2)
    writer.add_layer_norm_eps(1e-5)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(2)
    shapes = {"token_embd.weight": (len(vocabulary()), WIDTH), "position_embd.weight": (512, WIDTH)}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_up", "ffn_down"):
        shapes[f"blk.0.{name}.weight"] = WIDTH, WIDTH
    for name in ("token_embd", "blk.0.attn_output", "blk.0.layer_output"):
        shapes[f"{name}_norm.weight"] = shapes[f"{name}_norm.bias"] = (WIDTH,)
    return finish(writer, shapes)


def write_adapter(path, width, *, seed=0, rank=2, target="blk.0.attn_output.weight"):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, float(rank))
    return finish(writer, {f"{target}.lora_a": (rank, width), f"{target}.lora_b": (width, rank)}, seed)
