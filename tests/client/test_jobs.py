import pytest

from tests.harness.api import Reply, call
from tests.sandbox import eventually

pytestmark = pytest.mark.client


def test_a_slow_check_runs_behind_the_session_and_its_failure_follows_the_next_prompt(bus, claude):
    bus.configure("""
        [sinks.check]
        type = "command"
        command = ["sh", "-c", '''
            touch started
            until [ -e release ]; do sleep 0.05; done
            echo "verdict: $(cat "$1") is wrong"; exit 1
        ''', "sh", "{file}"]
        tools = ["Edit", "Write"]
        feedback = true
    """)
    bus.run("install")
    claude.allow("Write")
    write = call("Write", file_path=str(bus.project / "cart.py"), content="total = 0")
    claude.api.script("Write the cart", write, Reply("The cart is written."))
    claude.api.script("Anything else", Reply("Nothing so far."))
    claude.api.script("Carry on", Reply("I will mend it."))

    terminal = claude.open_terminal()
    terminal.submit("Write the cart")
    terminal.expect("The cart is written.")
    eventually((bus.project / "started").exists)
    terminal.submit("Anything else")  # a whole turn passes while the check cannot end
    terminal.expect("Nothing so far.")
    (bus.project / "release").touch()
    bus.flush()
    terminal.submit("Carry on")
    terminal.expect("I will mend it.")
    terminal.exit()

    verdict = "verdict: total = 0 is wrong"
    assert verdict not in claude.api.requests_for("Anything else")[0].text
    assert verdict in claude.api.requests_for("Carry on")[0].text
    assert [run["exit_code"] for run in bus.json("jobs")] == [1]


def test_the_claude_that_a_job_starts_starts_no_job(bus, claude):
    bus.configure(f"""
        [sinks.review]
        type = "command"
        command = ["claude", "--permission-mode", "default", "-p", "Review the work"]
        secret_env = {{ ANTHROPIC_API_KEY = "{claude.env["ANTHROPIC_API_KEY"]}" }}

        [sinks.review.env]
        ANTHROPIC_BASE_URL = "{claude.api.url}"
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1"
        DISABLE_AUTOUPDATER = "1"
    """)
    bus.run("install")
    # This one first: the review also reads the event on its stdin, which holds the other prompt.
    claude.api.script("Review the work", Reply("It looks right."))
    claude.api.script("Do the work", Reply("It is done."))

    claude.print("Do the work")
    bus.flush()

    assert [run["output"] for run in bus.json("jobs")] == ["It looks right."]
    assert len(claude.api.requests_for("Review the work")) == 1
    assert sorted(stop["nested"] for stop in bus.json("events", "--type", "Stop")) == [False, True]
