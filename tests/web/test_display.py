import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventbus.approvals.channel import Request
from eventbus.approvals.display import card_of, reveal

NOW = datetime(2027, 1, 4, tzinfo=UTC)


def card(tool, **tool_input):
    return card_of(Request(id="1", tool_name=tool, tool_input=tool_input, since=NOW, until=NOW))


def test_every_field_is_shown_with_the_command_first():
    shown = card("Bash", description="List", dangerouslyDisableSandbox=True, command="ls\n-l")

    assert [(field.name, field.text) for field in shown.fields] == [
        ("command", "ls\n-l"),
        ("description", "List"),
        ("dangerouslyDisableSandbox", "true"),
    ]
    assert (shown.allowable, shown.cautions) == (True, [])


def test_padding_that_could_hide_a_part_gets_a_caution():
    for padding in ("\n" * 40, " \n" * 40, " " * 2000):
        assert "out of view" in card("Bash", command=f"rm x;{padding}ls").cautions[0]
    assert card("Write", content="def a():\n    pass\n\n\ndef b(): ...").cautions == []


HIDDEN = "0000 0008 000D 001B 007F 0085 00A0 00AD 200B 200F 2028 202E 2066 3164 D800 FE0F E0041"


@pytest.mark.parametrize("code", HIDDEN.split())
def test_a_hidden_character_is_spelled_out_with_a_caution(code):
    hidden = chr(int(code, 16))
    shown = card("mcp__a__b", **{f"k{hidden}": f"a{hidden}b"})

    assert (shown.fields[0].name, shown.fields[0].text) == (f"k⟨U+{code}⟩", f"a⟨U+{code}⟩b")
    assert "invisible" in shown.cautions[0]


def test_ordinary_text_of_any_script_is_left_alone():
    text = "echo\t'héllo 日本語 שלום 🙂'\n"
    assert reveal(text) == text


@given(st.text(st.characters(exclude_characters="⟨")))
def test_revealing_loses_nothing_and_leaves_only_what_prints(text):
    shown = reveal(text)

    assert re.sub(r"⟨U\+(\w+)⟩", lambda code: chr(int(code[1], 16)), shown) == text
    assert re.sub("[\t\n]", "", shown).isprintable()


texts = st.lists(st.text("ab +-", max_size=3), max_size=8).map("\n".join)


@given(texts, texts, st.sampled_from([1, 200]))
def test_both_sides_of_an_edit_can_be_read_back_from_its_diff(old, new, repeats):
    old, new = old * repeats, new * repeats
    _, change = card("Edit", file_path="a.py", old_string=old, new_string=new).fields

    def side(mark):
        return "\n".join(line[2:] for line in change.text.split("\n") if line[0] in (mark, " "))

    assert (side("-"), side("+")) == (old, new)
