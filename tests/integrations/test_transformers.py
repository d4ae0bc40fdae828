"""A tiny Llama with random weights writes whatever the masks let through."""

import json
from typing import Literal

import jsonschema
import pytest
import tokenizers
import torch
import transformers

import structgen
from structgen.errors import OptionError
from structgen.integrations.transformers import LogitsProcessor
from structgen.integrations.vocabulary import read_vocabulary
from tests.conftest import TEST_MODEL
from tests.hub.checkpoints import sentencepiece_tokenizer

SCHEMA = {
    "type": "object",
    "properties": {"a": {"enum": ["é🦉", "b c", None]}, "b": {"type": "string", "maxLength": 2}},
    "required": ["a", "b"],
}
PROMPTS = ["the tree", "there are three trees over there"]


def fast(settings, **special):
    backend = tokenizers.Tokenizer.from_str(json.dumps(settings))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, padding_side="left", **special)


@pytest.fixture(scope="module")
def byte_level():
    return transformers.AutoTokenizer.from_pretrained(TEST_MODEL, padding_side="left")


@pytest.fixture(scope="module")
def sentencepiece():
    steps = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    settings = sentencepiece_tokenizer() | {"decoder": {"type": "Sequence", "decoders": steps}}
    return fast(settings, eos_token="</s>", pad_token="<unk>")


def answers(tokenizer, processor, prompts=PROMPTS, **options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    ends = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer) + 70, initializer_range=1.0, **sizes, **ends)
    inputs = tokenizer(prompts, return_tensors="pt", padding=True, return_token_type_ids=False)
    model = transformers.LlamaForCausalLM(config)
    output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=80, **options)
    assert output.max() < len(tokenizer)
    return tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "num_return_sequences": 3},
        {"num_beams": 4, "num_return_sequences": 2},
        {"min_new_tokens": 70, "do_sample": True},
        {"prompts": ['{"a": null, "b": "ab"} {"a": "b c"'], "prompt_lookup_num_tokens": 4},
    ],
    ids=["greedy", "sampled", "beams", "banned end", "drafts"],
)
def test_every_row_is_valid(sentencepiece, options):
    for text in answers(
        sentencepiece,
        LogitsProcessor(structgen.compile(SCHEMA, whitespace="spaced"), sentencepiece),
        **options,
    ):
        jsonschema.validate(json.loads(text), SCHEMA)


def test_a_processor_serves_one_call_after_another(byte_level):
    processor = LogitsProcessor(Literal["é🦉", "b c"], byte_level)
    for prompts in (["the"], ["the"], ["the old oak"], PROMPTS):
        assert {json.loads(text) for text in answers(byte_level, processor, prompts)} <= {"é🦉", "b c"}


def test_the_pieces_are_those_of_the_converted_model(byte_level, llama_model):
    vocabulary = read_vocabulary(byte_level.backend_tokenizer, len(byte_level), (byte_level.eos_token_id,))
    tokens = range(llama_model.n_vocab)
    assert list(map(vocabulary.piece, tokens)) == list(map(llama_model.vocabulary.piece, tokens))
    assert len(vocabulary.spell(b"<|im_start|>")) > 1


def test_sentencepiece_may_begin_with_the_space_that_decoding_drops(sentencepiece):
    processor = LogitsProcessor(structgen.Grammar.from_regex("x"), sentencepiece)
    scores = processor(torch.tensor([[1]]), torch.zeros(1, len(sentencepiece)))
    allowed = sentencepiece.convert_ids_to_tokens(scores[0].isfinite().nonzero().flatten().tolist())
    assert set(allowed) == {"x", "<0x78>", "▁", "<0x20>"}


def test_what_cannot_be_masked_is_refused(sentencepiece):
    word_pieces = sentencepiece_tokenizer() | {
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True}
    }
    for arguments, message in [
        ((sentencepiece, SCHEMA), "a grammar and then a fast tokenizer"),
        ((SCHEMA, fast(word_pieces)), "end_tokens"),
        ((SCHEMA, fast(word_pieces, eos_token="</s>")), "WordPiece"),
    ]:
        with pytest.raises(OptionError, match=message):
            LogitsProcessor(*arguments)
