from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connector.agents.acp.profiles.opencode_rules import Rule, only_looking, spared_by, tightened

EVERYTHING = Rule(permission="*", pattern="*", action="allow")  # opencode's first rule
TOOLS = ("bash", "edit", "webfetch", "task", "read")
subjects = st.sampled_from(["git log", "git push", "notes", "config.toml"])
rule_lists = st.lists(
    st.builds(
        Rule,
        permission=st.sampled_from([*TOOLS, "*", "web*", "glob"]),
        pattern=st.sampled_from(["*", "git *", "git push", "*.toml"]),
        action=st.sampled_from(["allow", "ask", "deny"]),
    )
).map(lambda rules: [EVERYTHING, *rules])


def verdict(rules, tool, subject):
    return next(
        rule["action"]
        for rule in reversed(rules)
        if fnmatchcase(tool, rule["permission"]) and fnmatchcase(subject, rule["pattern"])
    )


@given(rule_lists, rule_lists, st.sets(st.sampled_from(TOOLS)), subjects)
def test_only_what_was_allowed_changes_whatever_the_session_held(rules, earlier, spared, subject):
    session = [*rules, *tightened(earlier, (), ()), *tightened(rules, spared, ())]
    for tool in TOOLS:
        expected = verdict(rules, tool, subject)
        if tool == "task" and tool not in spared:
            expected = "deny"
        elif expected == "allow" and tool not in {*spared, "read"}:
            expected = "ask"
        assert verdict(session, tool, subject) == expected


@given(rule_lists)
def test_a_private_file_is_never_read_unasked(rules):
    session = [*rules, *tightened(rules, TOOLS, ["config.toml"])]
    assert verdict(session, "read", "config.toml") != "allow"
    assert verdict(session, "read", "notes") == verdict(rules, "read", "notes")


def test_a_private_file_does_not_bring_back_a_denied_tool():
    rules = [EVERYTHING, Rule(permission="read", pattern="*", action="deny")]
    assert verdict(tightened(rules, (), ["config.toml"]), "read", "my-config.toml") == "deny"


@pytest.mark.parametrize(
    ("env", "spared"),
    [
        ({}, set()),
        ({"OPENCODE_CONFIG_CONTENT": "// not plain JSON"}, set()),
        ({"OPENCODE_CONFIG_CONTENT": '{"permission": {"bash": "allow"}}'}, {"bash"}),
        ({"OPENCODE_CONFIG_CONTENT": '{"permission": "allow"}'}, set(TOOLS) - {"read"}),
        ({"OPENCODE_PERMISSION": "{}"}, set(TOOLS) - {"read"}),
    ],
)
def test_rules_in_the_environment_stand(env, spared):
    assert set(spared_by(env)) == spared


def test_a_read_only_session_can_only_look_and_at_no_more_than_before():
    rules = [
        Rule(permission="*", pattern="*", action="allow"),
        Rule(permission="read", pattern="*.env", action="deny"),
    ]
    session = [*rules, *only_looking(rules)]
    calls = [("read", "a.py"), ("read", "a.env"), ("bash", "ls"), ("tracker_close", "*")]
    assert [verdict(session, *call) for call in calls] == ["allow", "deny", "deny", "deny"]
