import os
import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eventbus.hook.matcher import resolve
from eventbus.hook.shell import join, plain_commands, readings, simple_commands, unwrap


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("a 'b c' \"d\\\"\" e\\ f ''", [["a", "b c", 'd"', "e f", ""]]),
        ("a && b || c; d | e & f\ng \\\n h", [*map(list, "abcdef"), ["g", "h"]]),
        ("a >x 2>&1 b <y &>z # c; d", [["a", "b"]]),
        ('a "$(b "c")" `d`', [["b", "c"], ["d"], ["a", "$(…)", "$(…)"]]),
        ("(a; { b; }); if c; then d; fi", [["a"], ["b"], ["c"], ["d"]]),
        ("a <(b) c", [["a"], ["b"], ["c"]]),
        ("cat <<-'E' | b\nrm it's\n\tE\nc", [["cat"], ["b"], ["c"]]),
        ('a "$(cat <<E\nit\'s (not\nE\n)"; b', [["cat"], ["a", "$(…)"], ["b"]]),
        ("bash -lc 'a; b'", [["bash", "-lc", "a; b"], ["a"], ["b"]]),
        (r"a $'it\'s'; b", [["a", "it's"], ["b"]]),
        ("a 'open", [["a", "open"]]),
        ("bash <<E\na\nE", [["bash"], ["a"]]),
        ("bash x <<E\na\nE", [["bash", "x"]]),
        ("sh -c -- a; sh <<< b", [["sh", "-c", "--", "a"], ["a"], ["sh"], ["b"]]),
        ("function f { a; }; time { b; }", [["a"], ["b"]]),
        ("a $((1<<n))\nb", [["a", "$(…)"], ["b"]]),
    ],
)
def test_simple_commands(line, commands):
    assert simple_commands(line) == commands


@pytest.mark.parametrize(
    "line", ["/bin/rm x", "A=1 sudo -n -u root rm x", "env -i B=2 timeout -s 9 5s xargs -0 rm x"]
)
def test_unwrap(line):
    assert unwrap(line.split()) == ["rm", "x"]


@pytest.mark.parametrize(
    ("line", "others"),
    [
        ("command -v rm", []),
        ("timeout 1.5m 7z x", ["7z x"]),
        ("sudo --user root stdbuf -oL rm x", ["rm x"]),
        ("find -exec rm {} + -ok a b + -exec", ["rm {}", "a b"]),
    ],
)
def test_a_command_is_also_read_as_what_it_runs(line, others):
    assert readings(line) == [line, *others]


def test_redirects_are_read_if_they_name_a_file():
    assert readings("a >'b c' 2>&1 </dev/null; sh -c 'a >>d'") == [
        "a",
        "sh -c a >>d",
        "> b c",
        ">> d",
    ]


@pytest.mark.parametrize(
    "line",
    [
        *(f"ls {rest}" for rest in ("$(a)", "`a`", '"$A"', ">a", "<a", "<(a)", "2>&1", "&", "*")),
        *(f"ls {rest}" for rest in ("~", "a=~", "{a,b}", "=a", "# a", "'a", "a\\\n", "\r", "\0")),
        *("A=1 ls", "(ls)", "time ls", "! ls", "; ls", ""),
    ],
)
def test_a_line_that_does_more_than_run_its_words_is_not_plain(line):
    assert plain_commands(line) == []


@pytest.mark.parametrize("opener", ["(", "$(", '"$(', "`", "eval ", "sh -c ", "<<a ", "$'\\"])
def test_deep_nesting_is_read_to_its_end(opener):
    assert plain_commands(opener * 5000 + "$") == []
    assert simple_commands(f"first; {opener * 5000}")[0] == ["first"]


_PIECES = [*" \t\n;&|'\"\\$`()<>#*?~={}!a-", " ", " b", "&&", "'; x'", '"\\a"', "; p ", "é", "\xa0"]
lines = st.lists(st.sampled_from(_PIECES), max_size=8).map("".join)


@given(lines | st.text())
def test_any_text_can_be_read_and_both_readings_agree(line):
    assert all(simple_commands(line))
    assert {" ".join(words) for words in simple_commands(line)} <= set(readings(line))
    if plain := plain_commands(line):
        assert simple_commands(line) == plain


@given(st.lists(st.text("a '\n\t", max_size=4), min_size=1))
def test_joining_keeps_words_apart(words):
    assert shlex.split(join(words)) == words


@settings(max_examples=40)
@given(st.lists(lines, min_size=40, max_size=40))
def test_bash_runs_exactly_the_words_of_a_plain_line(tmp_path_factory, rests):
    """No program is on the PATH, so bash hands each command to a function that records it."""
    folder = tmp_path_factory.mktemp("bash")
    (folder / "ab").touch()  # for a glob to find
    script = r"""
        command_not_found_handle() {  # in one write, as the commands of a pipeline run at once
            printf -v said '%s\1' "${@//$'\n'/$'\4'}"; printf '%s\2' "$said" >&3
        }
        exec 3>&1; for line; do eval "$line"; printf '\3'; done"""
    plain = [line for line in ("p " + rest for rest in rests) if plain_commands(line)]
    done = subprocess.run(
        ["/bin/bash", "-c", script, "bash", *plain],
        env={"PATH": str(folder), "HOME": str(folder), "LANG": "C.UTF-8"},
        cwd=folder,
        capture_output=True,
    )
    for line, output in zip(plain, done.stdout.decode().split("\3")[:-1], strict=True):
        ran = [one.split("\1")[:-1] for one in output.replace("\4", "\n").split("\2")[:-1]]
        expected = plain_commands(line)
        if "||" in line or line.rstrip().endswith(("|", "&&")):  # bash skips some, or all
            assert all(words in expected for words in ran), line
        else:
            assert sorted(ran) == sorted(expected), line
    assert os.listdir(folder) == ["ab"]


@given(st.lists(st.sampled_from(["a", "up", "abs", "chain", "..", ".", "", "none"]), max_size=6))
def test_resolve_agrees_with_realpath(tmp_path_factory, names):
    root = tmp_path_factory.getbasetemp() / "links"
    if not root.exists():
        (root / "a/a").mkdir(parents=True)
        for link, target in {"a/up": "..", "abs": root / "a/a", "chain": "abs/../up"}.items():
            (root / link).symlink_to(target)
    path = "/".join([str(root), *names])
    assert resolve(path) == os.path.realpath(path)
