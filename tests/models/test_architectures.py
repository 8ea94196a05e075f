"""Many architectures, each tiny and random, against a direct pass over one sentence."""

import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

import syntaxlens as sl
import tiny
from syntaxlens.models.transformer.packed import Packed
from syntaxlens.models.transformer.pretrained import find_folder
from syntaxlens.models.transformer.runtime import Transformer

CAUSAL = """
    gpt2 gpt_neo gpt_neox gptj gpt_bigcode codegen opt bloom falcon mpt llama mistral mixtral qwen2
    qwen3 gemma gemma2 gemma3_text phi phi3 olmo olmo2 stablelm starcoder2 granite cohere xglm
    biogpt mamba falcon_mamba rwkv
""".split()  # noqa: SIM905
MASKED = """
    bert roberta xlm-roberta camembert distilbert albert electra convbert mobilebert deberta
    deberta-v2 mpnet modernbert roformer ernie megatron-bert data2vec-text squeezebert
""".split()  # noqa: SIM905
WITH_OUR_OWN_PASS = ("gpt2", "bert", "roberta", "xlm-roberta", "camembert")
STATES_START_AFTER_A_BLOCK = ("mamba", "falcon_mamba", "rwkv")
PECULIAR = {
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 8},
    "gptj": {"rotary_dim": 8},
    "codegen": {"rotary_dim": 4, "num_attention_heads": 4},
    "opt": {"word_embed_proj_dim": 32},
    "mobilebert": {"embedding_size": 16, "intra_bottleneck_size": 16},
    "electra": {"embedding_size": 16},
}
SIZES = {
    **tiny.SIZES,
    **dict.fromkeys(["ffn_dim", "hidden_dim"], 48),
    "embedding_size": 32,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "initializer_range": 0.2,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
}
TEXTS = [
    "The baker left.",
    "The baker didn't go, so the judge gave a zebra to the nurse who was seen by the pilot.",
    "The baker gave the judge a map.",
    "Go",
]


def saved(folder, kind, words, auto, **settings):
    sizes = SIZES | {"head_dim": 16} if kind.startswith(("gemma", "qwen3")) else SIZES
    config = hf.AutoConfig.for_model(
        kind, **{**sizes, "vocab_size": len(words), **PECULIAR.get(kind, {}), **settings}
    )
    torch.manual_seed(0)
    auto.from_config(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return auto.from_pretrained(folder).eval()


@torch.no_grad()
def bits(model, ids):
    return -model(torch.tensor([ids])).logits[0].double().log_softmax(-1).numpy() / np.log(2)


def causal_total(model, start, ids):
    return bits(model, [start, *ids])[np.arange(len(ids)), ids].sum()


def masked_total(model, words, text):
    encoded = words(text)
    ids, word_of, total = encoded["input_ids"], encoded.word_ids(), 0
    for at, word in enumerate(word_of):
        if word is not None:
            hidden = [
                words.mask_token_id if other >= at and word_of[other] == word else token
                for other, token in enumerate(ids)
            ]
            total += bits(model, hidden)[at, ids[at]]
    return total


def totals(folder, texts=TEXTS):
    return sl.score(texts, folder, by="sentence")["surprisal"].to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("kind", CAUSAL + MASKED)
def test_scores_and_every_layer_equal_a_direct_pass_whatever_the_batch(tmp_path, uncached, kind):
    masked = kind in MASKED
    words = tiny.tokenizer("wordpiece" if masked else "bpe", adds_start=True)
    model = saved(
        tmp_path, kind, words, hf.AutoModelForMaskedLM if masked else hf.AutoModelForCausalLM
    )
    expected = [
        masked_total(model, words, text)
        if masked
        else causal_total(model, 0, words(text)["input_ids"][1:-1])
        for text in TEXTS
    ]
    np.testing.assert_allclose(totals(tmp_path, TEXTS[:1]), expected[:1], atol=2e-3)
    alone = sl.embed(TEXTS[:1], tmp_path)
    np.testing.assert_allclose(totals(tmp_path), expected, atol=2e-3)
    with Transformer(find_folder(tmp_path)).running() as loaded:
        assert isinstance(loaded, Packed) == (kind in WITH_OUR_OWN_PASS)
    together = sl.embed(TEXTS, tmp_path)
    count = 4 if kind in STATES_START_AFTER_A_BLOCK else 3
    assert list(together) == [f"layer{layer}" for layer in range(count)]
    for row, text in enumerate(TEXTS):
        ids = torch.tensor([words(text)["input_ids"]])
        with torch.no_grad():
            layers = list(model(ids, output_hidden_states=True).hidden_states)
            if kind in STATES_START_AFTER_A_BLOCK:
                layers.insert(0, model.get_input_embeddings()(ids))
        for (name, vectors), states in zip(together.items(), layers, strict=True):
            np.testing.assert_allclose(vectors[row], states[0].mean(0), atol=1e-4, rtol=1e-3)
            np.testing.assert_allclose(alone[name][0], vectors[0], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("kind", "prepended", "bos", "configured", "start"),
    [
        ("xglm", "</s>", "<s>", 0, 2),
        ("biogpt", "</s>", "<s>", 0, 2),
        ("qwen2", None, "<s>", 3, 0),
        ("qwen2", None, None, 3, 3),
        ("qwen2", None, None, None, 2),
    ],
)
def test_the_start_token_is_the_one_the_model_knows(
    tmp_path, kind, prepended, bos, configured, start
):
    from tokenizers.processors import TemplateProcessing

    words = tiny.tokenizer("bpe")
    words.bos_token = bos
    if prepended:
        words.backend_tokenizer.post_processor = TemplateProcessing(
            f"{prepended} $A", special_tokens=[(prepended, 2)]
        )
    # Qwen's own tokeniser class would replace ours, so that one is a Llama in all but name.
    model = saved(
        tmp_path,
        kind.replace("qwen2", "llama"),
        words,
        hf.AutoModelForCausalLM,
        bos_token_id=configured,
    )
    ids = words(TEXTS[0], add_special_tokens=False)["input_ids"]
    assert totals(tmp_path, TEXTS[:1]) == pytest.approx([causal_total(model, start, ids)], abs=1e-3)


def test_a_start_token_outside_the_vocabulary_is_one_error(tmp_path):
    words = tiny.tokenizer("bpe")
    words.bos_token = None
    saved(tmp_path, "gpt2", words, hf.AutoModelForCausalLM, bos_token_id=50256)
    with pytest.raises(sl.SyntaxLensError, match=r"50,256.*bos_token_id"):
        totals(tmp_path)


def test_a_causal_wordpiece_model_gets_the_boundary_correction(tmp_path):
    words = tiny.tokenizer("wordpiece")
    model = saved(tmp_path, "gpt2", words, hf.AutoModelForCausalLM)
    table = sl.score(["the zebra left"], tmp_path)
    opens = [not token.startswith("##") for token in words.convert_ids_to_tokens(range(len(words)))]
    after = 2 ** -bits(model, [0, *words("the zebra left")["input_ids"]])
    boundary = np.log2(after[np.cumsum([0, *table["n_tokens"]])] @ opens)
    assert table["n_tokens"].max() > 1
    np.testing.assert_allclose(
        table["surprisal_corrected"], table["surprisal"] - np.diff(boundary), atol=1e-3
    )


def test_a_text_decoder_inside_a_larger_model_is_scored(tmp_path):
    words = tiny.tokenizer("bpe", adds_start=True)
    config = hf.Gemma3Config(
        text_config={**SIZES, "head_dim": 16, "vocab_size": len(words)},
        vision_config={**tiny.SIZES, "image_size": 16, "patch_size": 8},
        mm_tokens_per_image=4,
    )
    model = hf.Gemma3ForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    words.save_pretrained(tmp_path)
    expected = [causal_total(model, 0, words(text)["input_ids"][1:-1]) for text in TEXTS]
    np.testing.assert_allclose(totals(tmp_path), expected, atol=2e-3)


def edit_json(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


@pytest.fixture
def folder(tmp_path):
    return tiny.save_model(tmp_path / "model", "gpt2", "bpe")


def test_a_config_without_architectures_is_scored(folder):
    expected = totals(folder)
    edit_json(folder / "config.json", lambda config: config | {"architectures": None})
    np.testing.assert_allclose(totals(folder), expected)


@pytest.mark.parametrize(
    "pattern",
    ["model.safetensors-0000{}-of-00002.safetensors", "model-0000{}-of-00001.safetensors"],
)
def test_shards_are_whatever_the_index_names(folder, pattern):
    from safetensors.torch import load_file, save_file

    expected, weights = totals(folder), load_file(folder / "model.safetensors")
    names = {key: pattern.format(at % 2) for at, key in enumerate(weights)}
    for name in set(names.values()):
        save_file(
            {key: weights[key].clone() for key in weights if names[key] == name},
            folder / name,
            {"format": "pt"},
        )
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text(
        json.dumps({"metadata": {}, "weight_map": names})
    )
    np.testing.assert_allclose(totals(folder), expected)
    (folder / pattern.format(0)).unlink()
    with pytest.raises(sl.SyntaxLensError, match=f"lacks.*{pattern.format(0)}"):
        totals(folder)


def test_a_saved_t5_encoder_with_only_a_sentencepiece_file_is_loaded(tmp_path):
    import sentencepiece

    with (tmp_path / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(tiny.toy_corpus(300)),
            model_writer=file,
            vocab_size=90,
            pad_id=0,
            eos_id=1,
            unk_id=2,
            bos_id=-1,
            minloglevel=2,
        )
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "spiece.model"))
    config = hf.T5Config(vocab_size=190, d_model=32, d_kv=16, d_ff=48, num_layers=2, num_heads=2)
    model = hf.T5EncoderModel(config).eval()
    model.save_pretrained(tmp_path)
    with torch.no_grad():
        states = model(torch.tensor([[*pieces.encode(TEXTS[2]), 1]])).last_hidden_state[0]
    np.testing.assert_allclose(
        sl.embed(TEXTS[2:3], tmp_path, cache=False)["layer2"][0], states.mean(0), atol=1e-4
    )


def test_the_command_given_for_pickled_weights_converts_them(folder, tmp_path, monkeypatch):
    from safetensors.torch import load_file

    expected = totals(folder)
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(sl.SyntaxLensError, match="-m model-safetensors") as refusal:
        totals(folder)
    python, flag, code, *arguments = shlex.split(str(refusal.value).splitlines()[-1])
    assert (python, flag) == ("python", "-c")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [flag, *arguments])
    exec(code, {})
    np.testing.assert_allclose(totals(tmp_path / "model-safetensors"), expected)


def test_an_adapter_is_refused_with_the_command_that_merges_it(write):
    adapter = {"base_model_name_or_path": "my base", "task_type": "CAUSAL_LM"}
    folder = write("lora/adapter_config.json", json.dumps(adapter)).parent
    with pytest.raises(sl.SyntaxLensError, match="PEFT adapter") as refusal:
        totals(folder)
    *_, code, source, base, out = shlex.split(str(refusal.value).splitlines()[-1])
    assert "merge_and_unload" in code and (Path(source), base, out) == (
        folder,
        "my base",
        "lora-merged",
    )


def test_an_adapter_beside_a_whole_model_is_refused_even_with_scores_in_the_cache(folder):
    expected, adapter = totals(folder), folder / "adapter_config.json"
    adapter.write_text(json.dumps({"base_model_name_or_path": "base", "task_type": "CAUSAL_LM"}))
    with pytest.raises(sl.SyntaxLensError, match=r"(?s)move adapter_config.json.*merge_and_unload"):
        totals(folder)
    adapter.unlink()
    np.testing.assert_array_equal(totals(folder), expected)


def test_weights_that_the_cache_would_not_know_of_are_refused(folder):
    other = {"transformers_weights": "other.safetensors"}
    edit_json(folder / "config.json", lambda config: config | other)
    with pytest.raises(sl.SyntaxLensError, match="transformers_weights"):
        totals(folder)


def test_text_that_is_mostly_the_unknown_token_gets_no_scores(transformer):
    model = transformer("bert", "wordpiece")
    with pytest.raises(sl.SyntaxLensError, match="cannot spell this text: 100%"):
        totals(model, ["猫が寝ている"])
    assert sl.score([f"{TEXTS[2]} 猫"], model)["unknown"].sum() == 1


def test_running_out_of_memory_while_loading_is_one_error(
    folder, uncached, monkeypatch, cli, write
):
    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(hf.PreTrainedModel, "to", full)
    outcome = cli("score", write("s.txt", "A dog barked.\n"), "-m", folder)
    assert outcome.code != 0 and "memory" in outcome.err and "Traceback" not in outcome.err


@pytest.mark.parametrize("between", [["</s>"], ["</s>", "</s>"]])
def test_a_masked_model_is_primed_across_its_own_separator(tmp_path, between):
    import pandas as pd
    from tokenizers.processors import TemplateProcessing

    words = tiny.tokenizer("wordpiece")
    words.backend_tokenizer.post_processor = TemplateProcessing(
        "<s> $A </s>", " ".join(["<s>", "$A", *between, "$B", "</s>"]), [("<s>", 0), ("</s>", 2)]
    )
    model = saved(tmp_path, "bert", words, hf.AutoModelForMaskedLM)

    def log_probability(prime, target):
        pair, total = words(prime, target), 0
        ids, where = pair["input_ids"], list(zip(pair.sequence_ids(), pair.word_ids(), strict=True))
        for at in (at for at, (side, _) in enumerate(where) if side == 1):
            hidden = [
                4 if on >= at and where[on] == where[at] else token for on, token in enumerate(ids)
            ]
            total -= bits(model, hidden)[at, ids[at]] * np.log(2)
        return total

    a, b, target = TEXTS[0], TEXTS[2], "The zebra ran."
    row = {"prime_a": a, "prime_b": b, "target_a": target, "target_b": "A judge was seen."}
    effect = sl.prime(pd.DataFrame([row]), tmp_path)["effect"][0]
    assert effect == pytest.approx(
        log_probability(a, target) - log_probability(b, target), abs=1e-3
    )
