"""The commands that run a model."""

import errno
import json
from pathlib import Path

import pytest
from PIL import Image

import structgen
from structgen.cli.display import describe
from structgen.generation.loading import intercept
from structgen.pipeline import Summary
from tests.pipeline.support import ScriptedModel, answer, people, read_lines, write_lines


@pytest.fixture
def loads():
    """Stands a scripted model in for every name, and lists what was loaded."""
    loaded = []

    def load(name, options):
        loaded.append((name, options))
        return ScriptedModel()

    with intercept(load):
        yield loaded


@pytest.mark.usefixtures("loads")
class TestGenerate:
    def test_the_value_is_printed_as_json(self, run):
        printed = (0, '{"name": "Zoë", "age": 36}\n', "")
        assert run("generate", "person.json", "Zoë is 36") == printed
        assert run("generate", "person.json", "-", stdin="\ufeffZoë is 36\r\n") == printed

    def test_details(self, run):
        Path("source.txt").write_text("Dear Ada")
        out = run("generate", "person.json", "Ada is 36", "--source", "source.txt", "--details").out
        assert json.loads(out)["fields"]["/name"]["span"] == [5, 8]

    def test_flags_become_options(self, run, loads, monkeypatch):
        calls, complete = [], structgen.complete

        def spy(target, prompt, model, **options):
            calls.append(options)
            return complete(target, prompt, model=model)

        monkeypatch.setattr(structgen, "complete", spy)
        write_lines(Path("examples.jsonl"), [{"input": "Bo is 1", "expected": answer("Bo is 1")}])
        for name in ("a.png", "b.png"):
            Image.new("RGB", (8, 8)).save(name)
        flags = (
            "-m m.gguf --n-ctx 512 --load type_k=q8_0 --load use_mmap=false --examples examples.jsonl "
            "--system Hi --think 4 --max-tokens 50 --on-limit raise --max-retries 0 --temperature 0 "
            "--top-k 5 --top-p 0.9 --min-p 0.1 --seed 0 --masks llama "
            "--image a.png --image b.png --no-end-loops"
        )
        assert run("generate", "person.json", "Ada is 36", *flags.split()).status == 0
        assert loads == [("m.gguf", {"n_ctx": 512, "type_k": "q8_0", "use_mmap": False})]
        assert calls == [
            {
                "system": "Hi",
                "examples": [("Bo is 1", {"name": "Bo", "age": 1})],
                "think": 4,
                "max_tokens": 50,
            }
            | {
                "on_limit": "raise",
                "max_retries": 0,
                "temperature": 0,
                "top_k": 5,
                "top_p": 0.9,
                "min_p": 0.1,
            }
            | {"seed": 0, "masks": "llama", "end_loops": False, "images": [Path("a.png"), Path("b.png")]}
        ]

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            (["Ada is 36. " * 50, "person.json"], "the target comes first"),
            (["person.json", "x", "--locale", "klingon"], "no locale"),
            (["person.json", "x", "--top-p", "7"], "7"),
            (["person.json", "x", "--image", "person.json"], "image"),
            (["person.json"], "give the prompt"),
            (["person.json", "Ada is old"], '"old"'),
            (["person.json", "x", "--load", "n_ctx"], "NAME=VALUE"),
            (["person.json", "x", "--examples", "absent.jsonl"], "absent.jsonl"),
        ],
    )
    def test_bad_input(self, run, arguments, words):
        assert words in run("generate", *arguments).refusal()


class TestOnARealModel:
    def test_generate(self, run, model_path):
        status, out, _ = run("generate", "person.json", "Ada Lovelace is 36 years old.", "-m", model_path)
        person = json.loads(out)
        assert (status, type(person["age"])) == (0, int)
        assert person["name"] in "Ada Lovelace is 36 years old."

    def test_a_grammar_gives_text_and_a_budget_gives_a_warning(self, run, model_path):
        Path("words.gbnf").write_text('root ::= "Once upon a" [a-z ]+ "."')
        status, out, err = run("generate", "words.gbnf", "Tell a tale.", "-m", model_path, "--max-tokens", 6)
        assert (status, out[:11], out[-2:]) == (0, "Once upon a", ".\n")
        assert err.count("warning: ") == 1

    def test_the_prompt_can_be_shown(self, run, model_path):
        out = run("generate", "person.json", "Ada is 36", "-m", model_path, "--show-prompt").out
        assert out.index("<|im_start|>") < out.index("age") < out.index("Ada is 36")

    def test_info(self, run, model_path):
        facts = json.loads(run("info", model_path, "--json").out)
        assert (facts["model"]["architecture"], facts["model"]["vocabulary"]) == ("llama", 49152)
        assert "CPU" in [device["name"] for device in facts["devices"]]
        assert "\nvocabulary        49,152\n" in run("info", model_path).out

    @pytest.mark.parametrize("arguments", [["info"], ["generate", "person.json", "x", "-m"]])
    def test_a_file_that_is_no_model(self, run, arguments):
        Path("bad.gguf").write_text("text")
        assert "not a GGUF file" in run(*arguments, "bad.gguf").refusal()


@pytest.mark.usefixtures("loads")
class TestExtract:
    def test_a_pipe(self, run):
        status, out, err = run("extract", "person.json", "-", stdin='{"input": "Ada is 36"}\n')
        assert (status, out) == (0, '{"id": 1, "value": {"name": "Ada", "age": 36}}\n')
        assert err.startswith("1 record in ")

    def test_an_empty_input_gets_a_warning(self, run):
        status, out, err = run("extract", "person.json", "-")
        assert (status, out, err.partition("\n")[0]) == (0, "", "warning: the input has no records")

    def test_a_failure_is_reported_and_sets_the_status_even_after_resuming(self, run):
        Path("in.csv").write_text("Key;Body\na\x1b[2J;Ada is old\nb;Bo is 7\n")
        command = (
            "extract",
            "person.json",
            "in.csv",
            "--field",
            "body",
            "--id-field",
            "key",
            "-o",
            "out.jsonl",
        )
        status, out, err = run(*command)
        assert (status, out) == (1, "")
        assert err.startswith("record a\\x1b[2J failed: ")
        assert err.endswith("1 failed, 0 truncated\n")
        assert read_lines(Path("out.jsonl"))[1] == {"id": "b", "value": {"name": "Bo", "age": 7}}
        status, _, err = run(*command, "--resume")
        assert (status, err.startswith("2 records (2 done earlier)")) == (1, True)

    def test_a_table_in_doubt_is_settled_by_flags_and_its_output_scored(self, run, loads):
        Path("in.tsv").write_text('Notes\tMay\nid\tinput\n1\t"Ada is 36\n2\tBo is old\n')
        command = ["extract", "person.json", "in.tsv", "-o", "out.csv"]
        assert "--header-line 2" in run(*command)[2]
        assert "--no-quotes" in run(*command, "--header-line", "2")[2]
        command += ["--header-line", "2", "--no-quotes"]
        assert run(*command)[0] == 1
        Path("in.tsv").write_text(Path("in.tsv").read_text().replace("old", "90"))
        status, _, messages = run(*command, "--retry-failed")
        assert (status, "2 records (1 done earlier)" in messages) == (0, True)
        Path("copy.csv").write_text(Path("out.csv").read_text().replace("90", "91"))
        assert "F1 1.000" in run("eval", "person.json", "out.csv")[1]
        assert "--inputs" in run("eval", "person.json", "copy.csv")[2]

    def test_a_terminal_gets_a_bar(self, run, monkeypatch):
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")
        err = run("extract", "person.json", write_lines(Path("in.jsonl"), people(3)), "-o", "out.tsv").err
        assert "━" in err
        assert "3/3 records" in err

    def test_rate_and_time_left_count_this_run_alone(self):
        summary = Summary(total=1000, records=520, failed=1, resumed=500, seconds=10)
        assert describe(summary) == "520/1,000 records, 2.00 a second, 0:04:00 left, 1 failed"

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            (["in.jsonl", "person.json"], "the target comes first"),
            (["person.json", "absent.jsonl"], "absent.jsonl"),
            (["person.json", "in.jsonl", "--field", "text"], "no record has 'text'"),
            (["person.json", "in.jsonl", "--resume"], "-o"),
            (["person.json", "in.jsonl", "-o", "person.json"], "exists"),
            (["person.json", "in.jsonl", "-o", "."], "cannot write"),
            (["person.json", "in.jsonl", "-o", "in.jsonl/out"], "cannot write"),
        ],
    )
    def test_bad_input_is_found_before_the_model_is_loaded(self, run, loads, arguments, words):
        write_lines(Path("in.jsonl"), people(1))
        assert words in run("extract", *arguments).refusal()
        assert loads == []


class TestEval:
    @pytest.fixture
    def evaluate(self, run, loads):
        labels = {"Ada is 36": {"name": "ADA", "age": 36}, "Bo is 100": {"name": "Bo", "age": 101}}
        write_lines(Path("set.jsonl"), [{"input": text, "expected": label} for text, label in labels.items()])
        return lambda *flags: run("eval", "person.json", "set.jsonl", *flags)

    def test_the_table_and_the_files(self, evaluate):
        status, out, _ = evaluate("--compare", "ignore-case", "--json", "a/s.json", "--html", "r.html")
        rows = [line.split() for line in out.splitlines()]
        assert status == 0
        assert ["/age", "0.500", "0.500", "0.500", "2"] in rows
        assert ["overall", "0.750", "0.750", "0.750", "4"] in rows
        assert "exact match 50.0%, valid 100.0%" in out
        assert json.loads(Path("a/s.json").read_text())["fields"]["/name"]["f1"] == 1
        assert "“ADA”" in Path("r.html").read_text("utf-8")

    @pytest.mark.parametrize(
        ("rules", "f1"),
        [
            (["age=tolerance:1"], 0.75),
            (["age=tolerance:0.5%"], 0.5),
            (["ignore-case,tolerance:1%"], 1),
            (["ignore-case", "name=exact"], 0.5),
        ],
    )
    def test_comparers(self, evaluate, rules, f1):
        assert json.loads(evaluate("--json", "-", *(f"--compare={rule}" for rule in rules)).out)["f1"] == f1

    def test_confusions_with_texts_from_another_file(self, run, loads):
        write_lines(Path("names.json"), [{"properties": {"name": {"enum": ["Ada", "Bo"]}}}])
        Path("labels.csv").write_text("id;name\np0;bo\np1;Bo\n")
        inputs = write_lines(Path("people.jsonl"), people(2))
        printed = run("eval", "names.json", "labels.csv", "--inputs", str(inputs))[1]
        assert 'confusions in /name:\n     2  expected "Bo", extracted "Ada"' in printed

    def test_a_threshold_names_the_records(self, evaluate):
        assert evaluate("--min-f1", 0.5).status == 0
        status, _, err = evaluate("--min-f1", 0.51)
        assert status == 1
        assert "record 2\n  /age: expected 101, extracted 100\n" in err

    def test_a_baseline_names_the_records_that_changed(self, evaluate):
        evaluate("--json", "baseline.json")
        assert evaluate("--baseline", "baseline.json").status == 0
        with intercept(lambda *_: ScriptedModel(lambda text: answer(text.replace("36", "63")))):
            status, _, err = evaluate("--baseline", "baseline.json")
            assert evaluate("--baseline", "baseline.json", "--max-drop", 0.25).status == 0
        assert status == 1
        assert err.startswith("record 1 (worse)\n  now /age: expected 36, extracted 63\nregression: ")

    @pytest.mark.parametrize(
        ("flags", "words"),
        [
            (["--compare", "name=fuzzy"], "ignore-case"),
            (["--compare", "age=tolerance:x"], "tolerance:0.01"),
            (["--compare", "nme=ignore-case"], "did you mean /name"),
            (["--baseline", "absent.json"], "--json FILE"),
            (["--json", "set.jsonl"], "an input too"),
            (["--html", "."], "cannot write"),
        ],
    )
    def test_bad_input_is_found_before_the_model_is_loaded(self, evaluate, loads, flags, words):
        assert words in evaluate(*flags).refusal()
        assert loads == []


@pytest.mark.usefixtures("loads")
def test_a_line_break_in_an_id_starts_no_line_of_the_log(run):
    write_lines(
        Path("in.jsonl"), [{"id": "a\nerror:\u2028full", "input": "Bo is old", "expected": {"age": 1}}]
    )
    for command in (["extract"], ["eval", "--min-f1", "1"]):
        log = run(*command, "person.json", "in.jsonl").err
        assert r"record a\nerror:\u2028full" in log
        assert not any(line.strip().startswith("error") for line in log.splitlines())


@pytest.mark.usefixtures("loads")
def test_a_full_disk_leaves_the_old_baseline_whole(run, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_lines(Path("in.jsonl"), [{"input": "Bo is 1", "expected": {"age": 1}}])
    Path("baseline.json").write_text("old")
    monkeypatch.setattr("os.fsync", fail)
    status, _, log = run("eval", "person.json", "in.jsonl", "--json", "baseline.json")
    assert (status, Path("baseline.json").read_text(), list(Path().glob(".*"))) == (2, "old", [])
    assert "No space left" in log
