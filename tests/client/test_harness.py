import socket

import psutil
import pytest

from tests.harness.api import Reply, call

pytestmark = pytest.mark.client


def test_the_client_follows_a_script_in_print_mode(bus, claude):
    claude.allow("Bash")
    claude.api.script("Make a file", call("Bash", command="touch made"), Reply("It is made."))

    assert claude.print("Make a file")["result"] == "It is made."
    assert (bus.project / "made").exists()


def test_the_client_follows_a_script_in_a_terminal(claude):
    claude.api.script("Say hello", Reply("Hello there."))

    terminal = claude.open_terminal()
    terminal.submit("Say hello")
    terminal.expect("Hello there.")
    terminal.exit()

    assert len(claude.api.requests_for("Say hello")) == 1


def test_the_only_interface_with_an_address_is_loopback(claude):
    addresses = psutil.net_if_addrs()
    assert [
        name for name in addresses if any(a.family == socket.AF_INET for a in addresses[name])
    ] == ["lo"]


def test_the_browser_shares_the_loopback_of_the_client(claude, browser):
    response = browser.new_page().goto(claude.api.url)
    assert response.status == 501  # the scripted API answered, and it serves no pages
