"""Every string of a result is made hostile, and must come out as plain text in every format."""

import argparse
import dataclasses
import enum
import os
import re
import subprocess
import sys
import typing
from collections.abc import Mapping
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from coimport.cli.output import report_error, report_result, showing_progress
from coimport.errors import BuildError
from coimport.model.results import Result
from coimport.report.html import render_html
from coimport.report.junit import render_junit
from coimport.report.markdown import render_markdown
from coimport.support.files import write_json
from coimport.support.progress import announce

HOSTILE = (
    '::error::one "><script>alert(1)</script> [bold red]x[/nope] ![i](//e.invalid) **loud** | `` </pre>]]>\n'
    "  ::error::two\r::error::three ##[error]four \x1b[31m\x1b]0;title\x07\x00\x9b\udc80\u202e\uffff\n```\n# <blink>"
)


def filled(kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Mapping:
        return {HOSTILE: HOSTILE}
    if origin:
        return (filled(arguments[0]),) if origin is tuple else filled(arguments[0])
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{field.name: filled(hints[field.name]) for field in dataclasses.fields(kind) if field.init})
    if issubclass(kind, enum.Enum):
        return list(kind)[1]
    return HOSTILE if kind is str else kind(1)


RESULT = dataclasses.replace(filled(Result), command="scan")


def assert_inert(text):
    assert not re.search(r"^\s*::|##\[", text, re.MULTILINE)
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202e\uffff]", text)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_html():
    html = render_html(RESULT)
    assert_inert(html)
    assert not Page(html).tags & {"script", "blink", "img", "link"}
    assert '::error::one "><script>alert(1)</script>' in Page(html).text


def test_markdown():
    markdown = render_markdown(RESULT)
    assert_inert(markdown)
    page = Page(MarkdownIt("commonmark").enable("table").render(markdown))
    assert not page.tags & {"script", "blink", "img", "a", "h1", "em"}
    assert page.text.count("loud") == page.text.count("**loud** |") > 20


def test_junit():
    xml = render_junit(RESULT)
    assert_inert(xml)
    assert "<script>alert(1)</script>" in ElementTree.fromstring(xml).find(".//error").text


@pytest.mark.parametrize("columns", ["31", "52", "120"])
def test_a_log(capsys, monkeypatch, columns):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.setenv("COLUMNS", columns)
    with showing_progress():
        announce(HOSTILE)
    report_result(RESULT, argparse.Namespace())
    assert report_error(BuildError(HOSTILE, HOSTILE, HOSTILE), "build", argparse.Namespace()) == 3
    for text in capsys.readouterr():
        assert_inert(text)
        assert "[bold red]x[/nope]" in text


def test_github_sees_only_our_own_commands(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "output"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    report_result(RESULT, argparse.Namespace())
    out = capsys.readouterr().out
    assert re.findall(r"^\s*::(\w+)", out, re.MULTILINE) == ["group", "endgroup", "error", "warning", "notice"]
    assert_inert(re.sub(r"(?m)^::", "", out))
    assert "<script>" not in (tmp_path / "summary").read_text(encoding="utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_colour_and_no_other_escape(tmp_path):
    write_json(tmp_path / "result.json", RESULT)
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "coimport", "report", tmp_path / "result.json"]
    with subprocess.Popen(command, stdout=theirs, env={"TERM": "xterm", "PYTHONUTF8": "1"}), open(ours, "rb") as screen:
        os.close(theirs)
        shown = b""
        while b"not checked" not in shown:
            shown += screen.read1()
    text, colours = re.subn(r"\x1b\[[\d;]*m", "", shown.decode().replace("\r\n", "\n"))
    assert colours
    assert "[bold red]x[/nope]" in text
    assert_inert(text.rpartition("\n")[0])
