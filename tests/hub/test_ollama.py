import json

import pytest

from structgen import hub, llama
from structgen.errors import ModelError
from tests.llama import tiny

LIBRARY = "registry.ollama.ai/library"


@pytest.fixture
def pull(mock_hub, tmp_path):
    (blobs := tmp_path / "ollama/blobs").mkdir(parents=True)
    tiny.write_model(blobs / "sha256-model")

    def write_manifest(place, *kinds):
        (manifest := tmp_path / "ollama/manifests" / place).parent.mkdir(parents=True)
        layers = [{"mediaType": f"application/vnd.ollama.image.{k}", "digest": f"sha256:{k}"} for k in kinds]
        manifest.write_text(json.dumps({"schemaVersion": 2, "layers": layers}))
        return manifest

    yield write_manifest
    assert mock_hub.requests == []


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("tiny3.2", f"{LIBRARY}/tiny3.2/latest"),
        ("tiny:4b", f"{LIBRARY}/tiny/4b"),
        ("ollama:tiny:4b", f"{LIBRARY}/tiny/4b"),
        ("ollama:ada/tiny", "registry.ollama.ai/ada/tiny/latest"),
        ("hf.co/org/tiny-GGUF:Q8_0", "hf.co/org/tiny-GGUF/Q8_0"),
    ],
)
def test_a_pulled_model_is_found_by_name(pull, name, place):
    pull(place, "model", "template", "projector")
    files = hub.resolve(name)
    assert (llama.Model(files.model).n_embd, files.projector.name) == (tiny.WIDTH, "sha256-projector")


def test_what_cannot_be_used_is_explained(pull):
    pull(f"{LIBRARY}/cloud/latest")
    pull(f"{LIBRARY}/tuned/latest", "model", "adapter")
    pull(f"{LIBRARY}/damaged/latest").write_text("[")
    for name, message in [
        ("cloud", "no GGUF file"),
        ("tuned", "adapters=.*sha256-adapter"),
        ("damaged", "ollama pull damaged"),
        ("ollama:absent", "has not pulled"),
        ("ollama:../library/tuned", "has not pulled"),
    ]:
        with pytest.raises(ModelError, match=message):
            hub.resolve(name)
