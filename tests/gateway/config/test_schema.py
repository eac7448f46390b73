import pytest

from flinch_core.errors import FlinchError
from flinch_core.gating.policy import BUILT_IN
from flinch_gateway.config.reload import ConfigFiles, LoadedConfig
from flinch_gateway.config.schema import Config
from testing.servers import flinch


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (path := tmp_path / "flinch.yaml").write_text(text, encoding)
        return LoadedConfig.load(path).config

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_built_in_domain_keeps_what_the_file_leaves_out(load, encoding):
    config = load("domains:\r\n  medical:\r\n    threshold: 0.95\r\n  mine:\r\n", encoding)
    assert config.domains == BUILT_IN | {
        "medical": BUILT_IN["medical"].model_copy(update={"threshold": 0.95}),
        "mine": BUILT_IN["general"],
    }


def test_a_rate_may_have_an_exponent(load):
    assert load("domains: {a: {audit_rate: 1e-3}}").domains["a"].audit_rate == 0.001


def test_an_empty_file_gives_the_defaults(load):
    assert load("# nothing yet\n") == load("domains:\n") == Config()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("domains: {a: {threshold: 80}}", r"domains\.a\.threshold"),
        ("domains: {a: {threshold: '0,8'}}", r"domains\.a\.threshold"),
        ("domains: {a: {threshold: no}}", r"domains\.a\.threshold"),
        ("domains: {a: {threshold: .nan}}", r"domains\.a\.threshold"),
        ("domains: {a: {treshold: 0.8}}", "treshold: is not supported"),
        ("domains: {a: 0.8}", r"domains\.a"),
        ("domains: {Medical: {}}", "Medical"),
        ("domains: {a: {}, a: {}}", "a is set twice"),
        ("default_domain: nope", "'nope' is not one of"),
        ("domains:\n\ta: {}", "line 2"),
        ("domains: {a: {low_confidence: escalate}}", "escalate_to"),
        ("domains: {a: {categories: {hacking: 0.9}}}", "'hacking' is not one of violence, self_harm, .*, other"),
        ("domains: {a: {categories: {cyber: on}}}", "cyber must be `off`, or a harm threshold"),
        ("domains: {a: {categories: {cyber: 0}}}", "cyber must be `off`, or a harm threshold"),
        ("domains: {a: {categories: {cyber: .nan}}}", "cyber must be `off`, or a harm threshold"),
        ("domains: {a: {categories: [cyber]}}", r"domains\.a\.categories"),
        ("keys: {a: {}}", "exactly one of"),
        ("keys: {a: {env: A, domains: [nope]}}", "keys.a: 'nope' is not one of"),
        ("keys: {a: {env: A, domains: [legal], default_domain: general}}", "one of the key's domains"),
        ("keys: {a: {env: FLINCH_UNSET}}", "is not set"),
        ("keys: {a: {file: absent}}", "No such file"),
        ("keys: {a: {file: flinch.yaml}}\n#", "one line"),
        (f"keys: {{a: {{sha256: {'a' * 64}}}, b: {{sha256: {'A' * 64}}}}}", "same key as a"),
        ("default_domain: !!bool maybe", "not valid YAML"),
        ("- a", "must hold settings"),
    ],
)
def test_a_bad_file_names_the_cause(load, text, cause):
    with pytest.raises(FlinchError, match=cause):
        load(text)


def test_check_prints_a_file_that_gives_the_same_policies(load, tmp_path):
    config = load(
        "default_domain: a\n"
        "domains: {a: {categories: {drugs: off, cyber: 0.9}, threshold: 1, notices: {withheld: No sé}}}"
    )
    assert load(flinch("check", tmp_path / "flinch.yaml").stdout) == config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["", " \n\n", "# domains:\n", "---\n", "--- # soon\n...\n", "{}", "null", "~"])
def test_a_file_with_no_settings_does_not_replace_one_that_had_some(tmp_path, text, encoding):
    (path := tmp_path / "flinch.yaml").write_text("domains: {medical: {threshold: 0.99}}")
    old = ConfigFiles(path, LoadedConfig.load(path))
    path.write_text(text, encoding)
    with pytest.raises(FlinchError, match="is empty"):
        old.again()


@pytest.mark.parametrize(("name", "lost"), [("flinch.yaml", "5\n"), ("key", "6789\n")])
def test_a_file_that_was_cut_within_a_line_is_not_taken_for_an_edit(tmp_path, name, lost):
    (tmp_path / "key").write_text("the-key-of-a-client-0123456789\n")
    (path := tmp_path / "flinch.yaml").write_text("keys: {a: {file: key}}\ndomains:\n  a:\n    threshold: 0.95\n")
    old, file = ConfigFiles(path, LoadedConfig.load(path)), tmp_path / name
    file.write_text(cut := file.read_text().removesuffix(lost))
    with pytest.raises(FlinchError, match="cut short"):
        old.again()
    file.write_text(cut + "\n")
    assert "a" in old.again().loaded.config.keys


@pytest.mark.parametrize(
    "text",
    [
        "keys: {a: {file: KEY}}",
        "keys: {a: {env: KEY}}",
        "keys: {a: {sha256: KEY}}",
        "keys: {a: {sha256: 'KEY}}",
        "keys: {a: {sha256: *KEY}}",
        "keys: {a: {sha256: !KEY }}",
        "keys: {a: {sha256: !!int KEY}}",
        "keys: {a: KEY}",
        "keys: [KEY]",
    ],
)
def test_a_key_that_was_pasted_in_the_wrong_place_is_not_quoted(load, text):
    with pytest.raises(FlinchError) as caught:
        load(text.replace("KEY", "not-for-the-log-0123456789"))
    assert "not-for-the-log" not in str(caught.value)
