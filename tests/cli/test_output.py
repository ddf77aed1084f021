"""Tables on terminals of several widths."""

import sys

import pytest

from eventbus.cli import output

COLUMNS = ("id", "project", "why")
CAUSE = "the server answered that the token has expired, and that a new one is needed"
ROWS = [("06643c7b7815390bb1b537e5", "a-project-with-a-long-name", CAUSE), ("7", "店", "")]


@pytest.fixture
def table(monkeypatch, capsys):
    def lines(width, **options):
        monkeypatch.setattr(output, "screen_width", lambda: width)
        output.print_table(COLUMNS, ROWS, "None.", **options)
        return capsys.readouterr().out.splitlines()

    return lines


@pytest.mark.parametrize("whole", [False, True])
def test_no_line_is_wider_than_the_terminal_and_no_id_is_cut(table, whole):
    for width in range(30, 140):
        lines = table(width, whole=whole, spare=["project"])

        assert max(map(len, lines)) <= width
        assert lines[1].startswith(ROWS[0][0])
        assert (CAUSE in " ".join(" ".join(lines).split())) >= whole


def test_text_with_no_room_goes_below_its_row(table):
    assert table(60)[:3] == [
        "ID                        PROJECT",
        "06643c7b7815390bb1b537e5  a-project-with-a-long-name",
        "    the server answered that the token has expired, and tha…",
    ]


@pytest.mark.parametrize("whole", [False, True])
def test_a_pipe_gets_one_whole_line_for_each_row(table, whole):
    _, first, _ = table(sys.maxsize, whole=whole, spare=["project"])

    assert first == "  ".join(ROWS[0])
