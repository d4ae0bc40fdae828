import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download

from structgen import hub, llama
from structgen.errors import ModelError, OptionError
from structgen.hub.selection import choose_model, choose_projector
from tests.hub.checkpoints import write_checkpoint
from tests.hub.mock_hub import COMMIT
from tests.llama import tiny

NAMES = [
    "README.md",
    "imatrix.gguf",
    "mmproj-m-f16.gguf",
    "mmproj-m-Q8_0.gguf",
    *(
        f"m-{quantisation}.gguf"
        for quantisation in ("BF16", "F16", "IQ4_XS", "Q4_K", "Q4_K_M", "Q4_0", "Q4_0_8_8")
    ),
    *("m.q8_0-00001-of-00002.gguf", "m.q8_0-00002-of-00002.gguf", "m.q8_0.gguf"),
    *("Q6_K/m-Q6_K-00002-of-00002.gguf", "Q6_K/m-Q6_K-00001-of-00002.gguf"),
]


@pytest.fixture
def gguf_repository(mock_hub, tmp_path):
    (folder := tmp_path / "published/Q8_0").mkdir(parents=True)
    tiny.write_model(folder / "tiny-Q8_0.gguf", split_max_tensors=6)
    tiny.write_model(folder.parent / "tiny-Q4_K_M.gguf")
    (folder.parent / "mmproj-tiny-f16.gguf").write_bytes(b"projector")
    mock_hub.publish("org/tiny-GGUF", folder.parent)
    return "org/tiny-GGUF"


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (None, "m-Q4_K_M.gguf"),
        ("q4_k", "m-Q4_K.gguf"),
        ("Q4_0", "m-Q4_0.gguf"),
        ("F16", "m-F16.gguf"),
        ("Q8_0", "m.q8_0.gguf"),
        ("Q6_K", "Q6_K/m-Q6_K-00001-of-00002.gguf"),
        ("m-BF16.gguf", "m-BF16.gguf"),
    ],
)
def test_a_quantisation_picks_one_file(wanted, chosen):
    assert choose_model(NAMES, wanted, "org/repo") == chosen


def test_a_missing_or_ambiguous_quantisation_lists_the_choices():
    with pytest.raises(ModelError, match=r"no GGUF file fits 'Q2_K'.*m-IQ4_XS\.gguf"):
        choose_model(NAMES, "Q2_K", "org/repo")
    with pytest.raises(ModelError, match=r"several .*a\.gguf, b\.gguf"):
        choose_model(["a.gguf", "b.gguf"], None, "folder")


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        ("m-Q8_0.gguf mtp-m-Q4_K_M.gguf eagle3-m-Q4_K_M.gguf", None),
        ("m-MTP-Q4_K_M.gguf m-MTP-Q8_0.gguf", None),
        ("mtp-m-Q8_0.gguf m-Q8_0.gguf", "mtp-m-Q8_0.gguf"),
        ("Q5_K_M/m-00001-of-00002.gguf Q8_0/m-00001-of-00002.gguf", "q5_k_m"),
        ("Q4_K_M/m.gguf F16/m.gguf", None),
        ("m-Q4_K_M.gguf m-UD-Q4_K_M.gguf", None),
        ("m-Q4_K_M.gguf m-UD-Q4_K_M.gguf", "Q4_K_M"),
        ("m-UD-Q4_K_M.gguf m-Q4_K_M.gguf", "UD-Q4_K_M"),
        ("m-UD-Q4_K_M.gguf m-Q8_0.gguf", None),
    ],
)
def test_the_first_of_these_files_is_the_model(names, wanted):
    assert choose_model(sorted(names.split()), wanted, "org/repo") == names.split()[0]


@pytest.mark.parametrize(
    ("model", "others", "projector"),
    [
        ("m-Q4_K_M.gguf", "mmproj-m-f16.gguf", "mmproj-m-Q8_0.gguf"),
        ("m-F16.gguf", "mmproj-m-Q8_0.gguf mmproj-m-bf16.gguf", "mmproj-m-f16.gguf"),
        ("Q8_0/m-Q8_0.gguf", "other/mmproj-Q8_0.gguf", "mmproj-F16.gguf"),
        ("4b/m-Q8_0.gguf", "mmproj-Q8_0.gguf 2b/mmproj-Q8_0.gguf", "4b/mmproj-F16.gguf"),
        ("m-4b-Q8_0.gguf", "m-2b-Q8_0.gguf mmproj-m-2b-Q8_0.gguf", "mmproj-m-4b-f16.gguf"),
        ("text-Q8_0.gguf", "vision-Q8_0.gguf mmproj-vision-Q8_0.gguf", None),
        ("m.gguf", "", None),
    ],
)
def test_a_projector_is_paired_with_its_model(model, others, projector):
    assert choose_projector([model, *others.split(), projector or "README.md"], model) == projector


def test_a_local_quantisation_may_be_a_folder(tmp_path):
    for name in ("Q8_0", "Q4_0"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "m.gguf").touch()
    assert hub.resolve(f"{tmp_path}:Q4_0").model == tmp_path / "Q4_0/m.gguf"


def test_a_draft_model_that_was_once_chosen_is_replaced(mock_hub, gguf_repository, cache, tmp_path):
    files = hub.resolve(gguf_repository)
    (draft := tmp_path / "mtp-tiny-Q4_K_M.gguf").touch()
    next(cache.rglob("downloaded.json")).write_text(json.dumps({"model": str(draft), "projector": None}))
    assert hub.resolve(gguf_repository) == files


@pytest.mark.parametrize("revision", ["main", COMMIT])
def test_a_gguf_file_that_is_already_on_disk_is_found_offline(gguf_repository, monkeypatch, revision):
    shards = [f"Q8_0/tiny-Q8_0-0000{number}-of-00002.gguf" for number in (1, 2)]
    first, second = (Path(hf_hub_download(gguf_repository, name, revision=revision)) for name in shards)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert hub.resolve(gguf_repository) == hub.ModelFiles(first)
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        hub.resolve(f"{gguf_repository}@v1")
    second.unlink()
    with pytest.raises(ModelError, match=r"00002\.gguf has not been downloaded"):
        hub.resolve(f"{gguf_repository}:Q8_0")


def test_local_files_and_folders(tmp_path, monkeypatch, mock_hub):
    (folder := tmp_path / "my/models").mkdir(parents=True)
    first = tiny.write_model(folder / "a-Q8_0.gguf", split_max_tensors=6)
    small = tiny.write_model(folder / "a-Q4_K_M.gguf")
    (projector := folder / "mmproj-a.gguf").touch()
    monkeypatch.chdir(tmp_path)
    assert hub.resolve("my/models") == hub.ModelFiles(small, projector)
    assert hub.resolve("my/models:q8_0").model == first
    assert hub.resolve("my/models/a-Q8_0-00002-of-00002.gguf") == hub.ModelFiles(first, None)
    assert hub.resolve(small, mmproj="my/models/mmproj-a.gguf").projector == projector
    with pytest.raises(ModelError, match="no such projector"):
        hub.resolve(small, mmproj="absent.gguf")
    with pytest.raises(ModelError, match="neither a GGUF file nor"):
        hub.resolve(tmp_path)
    assert mock_hub.requests == []


@pytest.mark.parametrize(
    "name", ["absent.gguf", "models/absent.gguf", "./a/b", "llama3", Path("org/repo"), "x" * 5000]
)
def test_a_mistyped_path_is_not_looked_up(mock_hub, name):
    with pytest.raises(ModelError, match=r"no such model|cannot read"):
        hub.resolve(name)
    assert mock_hub.requests == []


@pytest.mark.parametrize("name", [None, "", 7, b"model.gguf"])
def test_what_is_no_name_is_refused(name):
    with pytest.raises(OptionError, match="a model's name"):
        hub.resolve(name)


def test_a_gguf_repository_is_downloaded_once_and_then_needs_no_network(mock_hub, gguf_repository):
    files = hub.resolve(gguf_repository)
    assert mock_hub.downloads == ["tiny-Q4_K_M.gguf", "mmproj-tiny-f16.gguf"]
    assert (llama.Model(files.model).n_embd, files.projector.read_bytes()) == (tiny.WIDTH, b"projector")
    mock_hub.requests.clear()
    assert hub.resolve(gguf_repository) == files
    assert mock_hub.requests == []
    shutil.rmtree(constants.HF_HUB_CACHE)
    assert hub.resolve(gguf_repository).model.exists()


def test_a_failed_download_goes_on_where_it_stopped(mock_hub, gguf_repository):
    first, second = (f"Q8_0/tiny-Q8_0-0000{number}-of-00002.gguf" for number in (1, 2))
    mock_hub.refused_files = {second}
    with pytest.raises(ModelError, match=f"cannot download {second}"):
        hub.resolve(f"{gguf_repository}@v1:Q8_0")
    mock_hub.refused_files = set()
    assert llama.Model(hub.resolve(f"{gguf_repository}@v1:Q8_0").model).n_embd == tiny.WIDTH
    assert mock_hub.downloads == [first, second, "mmproj-tiny-f16.gguf"]


def test_a_safetensors_repository_is_converted_and_then_needs_nothing_else(mock_hub, tmp_path):
    folder = write_checkpoint(tmp_path / "published", shards=2)
    (folder / "consolidated.safetensors").write_bytes(b"a second copy")
    mock_hub.publish("org/tiny", folder)
    files = hub.resolve("org/tiny")
    assert "consolidated.safetensors" not in mock_hub.downloads
    assert llama.read_summary(files.model).quantisation == "Q8_0"
    with pytest.raises(ModelError, match="Q8_0 only"):
        hub.resolve("org/tiny:Q4_K_M")
    shutil.rmtree(constants.HF_HUB_CACHE)
    mock_hub.repositories.clear()
    assert hub.resolve("org/tiny") == files


def test_weights_that_are_already_on_disk_are_converted_offline(mock_hub, tmp_path, monkeypatch):
    mock_hub.publish("org/tiny", write_checkpoint(tmp_path / "published"))
    for name in mock_hub.repositories["org/tiny"]:
        hf_hub_download("org/tiny", name)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert hub.resolve("org/tiny").model.exists()
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE is set"):
        hub.resolve("org/other")


def test_another_architecture_is_refused_before_its_weights_are_fetched(mock_hub, tmp_path):
    mock_hub.publish("org/tiny", write_checkpoint(tmp_path / "published", model_type="phi3"))
    with pytest.raises(ModelError, match=r"org/tiny: .*'phi3'.*GGUF version"):
        hub.resolve("org/tiny")
    assert "model.safetensors" not in mock_hub.downloads


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("org/absent", "no such folder or repository"),
        ("org/gated", "accept its terms"),
        ("org/forbidden", r"cannot download the list of files \(.*403"),
        ("org/tiny-GGUF@v2", "no such revision"),
    ],
)
def test_a_refusal_by_the_hub_is_explained(mock_hub, gguf_repository, cache, name, message):
    mock_hub.repositories |= {"org/gated": (403, "GatedRepo"), "org/forbidden": (403, "")}
    with pytest.raises(ModelError, match=message):
        hub.resolve(name)
    assert not cache.exists()


def test_a_hub_that_is_down_is_explained(mock_hub, gguf_repository):
    mock_hub.__exit__()
    with pytest.raises(ModelError, match="check the name and the connection"):
        hub.resolve(gguf_repository)


def test_an_unwritable_download_folder_names_the_remedy(mock_hub, gguf_repository):
    Path(constants.HF_HUB_CACHE).write_text("A file is in the way, which stops even root.")
    with pytest.raises(ModelError, match="HF_HOME"):
        hub.resolve(gguf_repository)
