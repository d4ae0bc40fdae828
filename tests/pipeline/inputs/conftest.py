import pytest

from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from tests.pipeline.support import summarise


@pytest.fixture
def read(tmp_path):
    def read(name, content, **layout):
        path = tmp_path / "données (2)" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return summarise(Source(path, Layout(**layout)))

    return read
