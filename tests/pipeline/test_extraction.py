import gc
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pydantic
import pytest
from PIL import Image

import structgen
from structgen import ModelError, OptionError
from structgen.errors import InputError, ServerError
from structgen.generation.result import Reply
from structgen.pipeline import extract
from structgen.pipeline.fingerprints import digest, file_digest
from tests.pipeline.support import PERSON, ScriptedModel, answer, people, read_lines, write_lines

CHILD = """
import os, resource, signal, sys
from structgen.cli import main
from structgen.generation.loading import intercept
from tests.pipeline.support import answer, ScriptedModel

def reply(text):
    if text == os.environ.get("DIE_AT"):
        os.kill(os.getpid(), signal.SIGKILL)
    return answer(text)

if size := int(os.environ.get("DISK_BYTES", 0)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
with intercept(lambda name, parameters: ScriptedModel(reply)):
    sys.exit(main())
"""


def expected_lines(count):
    return [{"id": record["id"], "value": answer(record["input"])} for record in people(count)]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.jsonl"


def run(records, output, target=PERSON, **options):
    return extract(target, records, output, **{"model": ScriptedModel(), **options})


def stop_after(count):
    def progress(summary, outcome):
        if summary.records == count:
            raise KeyboardInterrupt

    return progress


def interrupt(records, output, count=2, **options):
    with pytest.raises(KeyboardInterrupt):
        run(records, output, progress=stop_after(count), **options)


def test_each_record_gets_a_line_in_order(output):
    summary = run(["", "Ada is 36", "Bo is old", {"input": 7}, "Cy is 5", ""], output)
    lines = read_lines(output)
    assert [line["id"] for line in lines] == [1, 2, 3, 4, 5, 6]
    assert [line for line in lines if "error" not in line] == [
        {"id": 2, "value": {"name": "Ada", "age": 36}},
        {"id": 5, "value": {"name": "Cy", "age": 5}},
    ]
    assert "/age" in lines[2]["error"]
    assert (summary.total, summary.records, summary.failed, summary.truncated) == (6, 6, 4, 0)
    assert sorted(path.name for path in output.parent.iterdir()) == ["out.jsonl", "out.jsonl.run"]


def test_a_model_class_is_written_as_its_json(output):
    class Person(pydantic.BaseModel):
        name: structgen.Verbatim
        years: int = pydantic.Field(alias="age")

    run(["Ada is 36"], output, Person, details=True)
    (line,) = read_lines(output)
    assert line["value"] == {"name": "Ada", "age": 36}
    assert line["fields"]["/name"]["span"] == [0, 3]


def test_a_folder_of_images_and_texts(tmp_path, output):
    class Seeing(ScriptedModel):
        def reply(self, request):
            return Reply(str(len(request.images)))

    (tmp_path / "scans").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "scans" / "a.png")
    (tmp_path / "scans" / "b.png").write_text("not an image")
    (tmp_path / "scans" / "c.txt").write_text("text")
    run(tmp_path / "scans", output, int, model=Seeing())
    image, broken, text = read_lines(output)
    assert (image, text) == ({"id": "a.png", "value": 1}, {"id": "c.txt", "value": 0})
    assert "image" in broken["error"]


def test_a_long_run_of_bad_records_keeps_its_order(output):
    run(["Ada is 1", *[""] * 2500, "Ada is 2"], output)
    lines = read_lines(output)
    assert [line["id"] for line in lines] == list(range(1, 2503))
    assert lines[-1]["value"]["age"] == 2


def test_an_endless_input_is_written_as_it_goes(output):
    interrupt(iter(lambda: "Ada is 1", None), output, count=50)
    assert len(read_lines(output)) == 50


def test_nothing_is_kept_for_a_finished_record(output):
    held = {}

    def progress(summary, outcome):
        if summary.records == 300:
            tracemalloc.start()
        if summary.records in (600, 1100):
            gc.collect()  # Which also empties the interpreter's lists of free objects.
            held[summary.records] = tracemalloc.get_traced_memory()[0]

    try:
        run((f"Ada is {number}" for number in range(1500)), output, progress=progress)
    finally:
        tracemalloc.stop()
    assert (held[1100] - held[600]) / 500 < 200


class TestProtection:
    def test_an_output_is_replaced_only_on_request(self, output):
        output.write_text("precious\n")
        with pytest.raises(InputError, match="--overwrite"):
            run(people(1), output)
        with pytest.raises(InputError, match=r"without out\.jsonl\.run"):
            run(people(1), output, resume=True)
        with pytest.raises(OptionError, match="max_tokenz"):
            run(people(1), output, overwrite=True, max_tokenz=3)
        assert output.read_text() == "precious\n"
        run(people(1), output, overwrite=True)
        assert read_lines(output) == expected_lines(1)

    def test_the_input_is_never_the_output(self, output):
        write_lines(output, people(1))
        for records in (output, output.parent):
            with pytest.raises(InputError, match="read as input"):
                run(records, output, overwrite=True)
        assert read_lines(output) == people(1)

    def test_two_runs_cannot_share_an_output(self, output):
        def intrude(summary, outcome):
            with pytest.raises(InputError, match="another run"):
                run(people(2), output, resume=True)

        run(people(2), output, progress=intrude)
        assert read_lines(output) == expected_lines(2)

    @pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
    def test_not_through_a_link_either(self, output, link):
        def intrude(summary, outcome):
            link(other := output.with_name(f"link{summary.records}.jsonl"), output)
            with pytest.raises(InputError, match="another run"):
                run(people(1), other, overwrite=True)

        run(people(2), output, progress=intrude)
        assert read_lines(output) == expected_lines(2)

    def test_a_run_is_resumed_through_a_link(self, output):
        interrupt(people(5), output)
        (link := output.with_name("latest.jsonl")).symlink_to(output)
        assert run(people(5), link, retry_failed=True).resumed == 2
        assert (link.is_symlink(), read_lines(output)) == (True, expected_lines(5))

    @pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
    def test_a_full_device(self):
        with pytest.raises(InputError, match="No space left"):
            run(people(1), "/dev/full")


class TestResuming:
    @pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
    def test_from_any_cut_of_either_file(self, tmp_path, name):
        output, journal = tmp_path / name, tmp_path / f"{name}.run"
        records = ["Ada is 1", "", "A\nB is 3"]
        run(records, output)
        whole = {path: path.read_bytes() for path in (output, journal)}
        for path, start in ((output, 0), (journal, whole[journal].index(b"\n") + 1)):
            ends = [index + step for index, byte in enumerate(whole[path]) if byte == 10 for step in (0, 1)]
            for size in [*range(start, len(whole[path]), 13), *(end for end in ends if end >= start)]:
                path.write_bytes(whole[path][:size])
                summary = run(records, output, resume=True)
                assert {path: path.read_bytes() for path in whole} == whole
                assert (summary.records, summary.failed) == (3, 1)

    def test_finished_records_are_not_run_again(self, output):
        interrupt(people(5), output)
        asked = set()
        model = ScriptedModel(lambda text: asked.add(text) or answer(text))
        assert run(people(5), output, resume=True, model=model).resumed == 2
        assert asked == {"Ada is 2", "Ada is 3", "Ada is 4"}

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"target": PERSON | {"description": "A person."}}, "the schema changed"),
            ({"records": people(6)}, "the input changed"),
            ({"records": iter([*people(1), *people(4)])}, "input has changed at record 2"),
            ({"records": iter(people(1))}, "input has changed at record 2"),
            ({"max_tokens": 99}, "the options changed"),
            ({"details": True}, "the form of the output changed"),
        ],
    )
    def test_a_changed_run_is_refused(self, output, change, message):
        interrupt(people(5), output)
        with pytest.raises(InputError, match=message):
            run(**{"records": people(5), "output": output, "resume": True, **change})
        assert read_lines(output) == expected_lines(2)

    def test_a_default_that_is_new_in_each_process_is_no_change(self, output):
        def job(now):
            target = pydantic.create_model("Person", name=str, age=int, seen=(int, now))
            return {"target": target, "examples": [("Bo is 3", target(name="Bo", age=3))]}

        interrupt(people(5), output, **job(1))
        assert run(people(5), output, resume=True, system=None, **job(2)).resumed == 2

    def test_another_model_is_refused(self, output):
        interrupt(people(5), output)
        with pytest.raises(InputError, match="the model changed"):
            run(people(5), output, resume=True, model=ScriptedModel(name="other"))

    @pytest.mark.parametrize(
        ("suffix", "old", "new", "message"),
        [
            ("", "Ada", "Eve", "record 1 was edited"),
            (".run", '"version": 2', '"version": 99', "version 99"),
            (".run", "{", "", "damaged"),
        ],
    )
    def test_an_edited_file_is_refused(self, output, suffix, old, new, message):
        interrupt(people(5), output)
        edited = Path(f"{output}{suffix}")
        edited.write_text(edited.read_text().replace(old, new))
        with pytest.raises(InputError, match=message):
            run(people(5), output, resume=True)

    def test_an_input_that_was_only_saved_again_is_the_same(self, output, tmp_path):
        records = write_lines(tmp_path / "in.jsonl", people(5))
        interrupt(records, output)
        records.write_text(records.read_text(), encoding="utf-16", newline="\r\n")
        run(records, output, resume=True)
        assert read_lines(output) == expected_lines(5)

    def test_an_outage_stops_the_run_and_spoils_no_record(self, output):
        def down(text):
            if answer(text)["age"] >= 3:
                raise ServerError("no reply")
            return answer(text)

        with pytest.raises(ModelError, match="10 records in a row"):
            run(people(30), output, model=ScriptedModel(down))
        assert read_lines(output) == expected_lines(3)
        assert run(people(30), output, resume=True).failed == 0
        assert read_lines(output) == expected_lines(30)

    @pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and resource limits")
    def test_after_kill_9_and_then_a_full_disk(self, output, tmp_path, monkeypatch):
        schema = write_lines(tmp_path / "person.json", [PERSON])
        command = [
            "extract",
            schema,
            write_lines(tmp_path / "in.jsonl", people(400)),
            "-o",
            output,
            "--resume",
        ]

        def attempt(**environment):
            with monkeypatch.context() as patch:
                for name, value in environment.items():
                    patch.setenv(name, value)
                root = Path(__file__).parents[2]
                return subprocess.run(
                    [sys.executable, "-B", "-c", CHILD, *command], cwd=root, capture_output=True
                )

        assert attempt(DIE_AT="Ada is 200").returncode == -signal.SIGKILL
        assert 0 < len(read_lines(output)) <= 200

        journal = output.with_name(f"{output.name}.run")
        full = attempt(DISK_BYTES=str(journal.stat().st_size + 1001))
        assert (full.returncode, full.stderr.count(b"\n")) == (2, 1)
        assert b"--resume" in full.stderr
        assert not journal.read_text().endswith("\n")

        assert attempt().returncode == 0
        assert read_lines(output) == expected_lines(400)


class TestRetrying:
    @staticmethod
    def flaky(text):
        return answer(text) | ({"age": "odd"} if answer(text)["age"] % 2 else {})

    @pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
    def test_only_failed_records_run_and_the_output_is_that_of_a_clean_run(self, tmp_path, name):
        (tmp_path / "clean").mkdir()
        run(people(5), tmp_path / "clean" / name)
        run(people(5), tmp_path / name, model=ScriptedModel(self.flaky, name="worse"), max_retries=0)
        asked = []
        model = ScriptedModel(lambda text: asked.append(text) or answer(text))
        summary = run(people(5), tmp_path / name, retry_failed=True, model=model)
        assert asked == ["Ada is 1", "Ada is 3"]
        assert (summary.records, summary.resumed, summary.failed) == (5, 3, 0)
        assert (tmp_path / name).read_bytes() == (tmp_path / "clean" / name).read_bytes()
        assert run(people(5), tmp_path / name, resume=True).resumed == 5
        assert not list(tmp_path.glob(".*"))

    @pytest.mark.parametrize("piped", [list, iter])
    def test_only_a_failed_record_may_be_mended(self, output, piped):
        run(["Ada is 1", "", "Cy is 3"], output)
        before = output.read_bytes()
        with pytest.raises(InputError, match="changed at record 3"):
            run(piped(["Ada is 1", "Bo is 2", "Di is 4"]), output, retry_failed=True)
        assert output.read_bytes() == before
        run(piped(["Ada is 1", "Bo is 2", "Cy is 3"]), output, retry_failed=True)
        assert [line["value"]["age"] for line in read_lines(output)] == [1, 2, 3]

    def test_an_interrupted_retry_keeps_what_it_did(self, output):
        interrupt(people(8), output, count=6, model=ScriptedModel(self.flaky))
        interrupt(people(8), output, count=4, retry_failed=True)
        assert ["error" in line for line in read_lines(output)] == [False, False, False, True, False, True]
        assert run(people(8), output, retry_failed=True).resumed == 4
        assert read_lines(output) == expected_lines(8)

    @pytest.mark.parametrize(("renames", "failed"), [(0, 2), (1, 0)])
    def test_a_crash_between_the_renames_loses_nothing(self, output, monkeypatch, renames, failed):
        run(people(4), output, model=ScriptedModel(self.flaky))
        allowed, rename = iter(range(renames)), Path.replace
        with monkeypatch.context() as patch:
            patch.setattr(
                Path, "replace", lambda *paths: rename(*paths) if next(allowed, None) == 0 else 1 / 0
            )
            with pytest.raises(ZeroDivisionError):
                run(people(4), output, retry_failed=True)
        summary = run(people(4), output, resume=True)
        assert (summary.resumed, summary.failed, len(read_lines(output))) == (4, failed, 4)

    def test_another_schema_is_refused(self, output):
        run(people(2), output)
        with pytest.raises(InputError, match="the schema changed"):
            run(people(2), output, PERSON | {"title": "Other"}, retry_failed=True)


def test_digests_ignore_addresses_but_not_content(tmp_path):
    first, second = object(), object()
    assert digest({"a": first, "b": {1, 9}}) == digest({"b": {9, 1}, "a": second})
    assert digest({"a": [1, 2]}) != digest({"a": [2, 1]})
    for name, last in (("a", b"1"), ("b", b"1"), ("c", b"2")):
        (tmp_path / name).write_bytes(bytes(200_000) + last)
    assert file_digest(tmp_path / "a") == file_digest(tmp_path / "b") != file_digest(tmp_path / "c")


def test_truncation_and_confidence_on_a_real_model(model, output):
    story = {"type": "object", "properties": {"story": {"type": "string"}}, "required": ["story"]}
    summary = extract(story, ["Tell a long story."], output, model=model, max_tokens=10, details=True)
    (line,) = read_lines(output)
    assert (summary.truncated, line["truncated"]) == (1, ["/story"])
    assert line["fields"]["/story"]["confidence"] == 0


def test_a_run_is_not_resumed_without_its_adapter(tmp_path, output):
    from tests.llama import tiny

    model = str(tiny.write_model(tmp_path / "model.gguf"))
    adapters = {"adapters": tiny.write_adapter(tmp_path / "adapter.gguf", tiny.WIDTH)}
    interrupt(list("abcd"), output, target=bool, model=model, load_options=adapters)
    with pytest.raises(InputError, match="model changed"):
        run(list("abcd"), output, bool, model=model, resume=True)


def test_overwritten_lines_are_kept_until_the_new_ones_are_whole(output):
    run(people(5), output)
    old, kept = output.read_bytes(), output.with_name("out.jsonl.replaced")
    for _ in range(2):
        interrupt(people(3), output, overwrite=True)
        assert kept.read_bytes() == old
    run(people(3), output, resume=True)
    assert (read_lines(output), kept.exists()) == (expected_lines(3), False)


def test_an_export_stays_until_the_new_one_is_whole(tmp_path):
    run(people(1), output := tmp_path / "out.parquet")
    output.chmod(0o600)
    old = output.read_bytes()
    interrupt(people(3), output, overwrite=True)
    assert output.read_bytes() == old
    run(people(3), output, resume=True)
    assert (output.read_bytes() != old, output.stat().st_mode & 0o777) == (True, 0o600)


def test_a_run_is_not_resumed_on_a_server_that_has_loaded_another_file(output):
    model = ScriptedModel()
    model.backend.served = "small.gguf"
    interrupt(people(3), output, model=model)
    model.backend.served = "large.gguf"
    with pytest.raises(InputError, match="model changed"):
        run(people(3), output, model=model, resume=True)
