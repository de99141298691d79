import re

import click
import pytest
from click.testing import CliRunner

from gpfdask.cli.commands import main
from gpfdask.cli.topics import TOPICS


def flags_by_heading(command):
    text = CliRunner().invoke(main, [command, "--help"]).output
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {name: re.findall(r"^  (-[\w-]+)", body, re.MULTILINE) for name, body in sections}


def shown_options(command):
    return [one for one in command.params if isinstance(one, click.Option) and not one.hidden]


def test_each_flag_of_run_stands_under_a_topic():
    found = flags_by_heading("run")
    assert list(found) == list(TOPICS)
    assert found["Input"][:3] == ["-r", "-1", "-2"]
    assert found["Annotation"] == ["--genes", "--annotate"]


@pytest.mark.parametrize("name", main.commands)
def test_the_help_lists_each_flag_once_and_explains_it(name):
    options = shown_options(main.commands[name])
    listed = [flag for flags in flags_by_heading(name).values() for flag in flags]
    assert sorted(listed) == sorted(["-h", *(one.opts[0] for one in options)])
    assert [one.name for one in options if not one.help] == []


def test_the_topics_name_only_flags_that_exist():
    options = [one for command in main.commands.values() for one in shown_options(command)]
    known = {"--help", *(flag for one in options for flag in one.opts)}
    assert set(" ".join(TOPICS.values()).split()) <= known
