import os

import pytest

from connector.pipeline.turns.files import safe_name
from connector.ports import File, Refused
from connector.rules.message import Attachment


def attached(*names):
    return tuple(Attachment(name, None, {}) for name in names)


async def test_attachments_stay_inside_the_requests_folder(pipeline, tmp_path):
    pipeline.chat.files = {"../../notes.txt": b"one", "notes.txt": b"two"}
    await pipeline.start()
    await pipeline.say(attachments=attached(*pipeline.chat.files))
    saved = {path: path.read_bytes() for path in tmp_path.parent.glob(f"{tmp_path.name}/**/*.txt")}
    folder = tmp_path / "files" / "1" / "in"
    assert saved == {folder / "notes.txt": b"one", folder / "2-notes.txt": b"two"}
    assert all(str(path) in pipeline.agent.calls[0].prompt for path in saved)


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("..", "file"),
        ("", "file"),
        ("C:\\x\\.bashrc", "bashrc"),
        ("-rf $(x)\n\0.png", "rf_x_.png"),
        ("é" * 300 + ".pdf", "é" * 75 + ".pdf"),
        ("बिक्री.csv", "बिक्री.csv"),
        ("cafe\u0301 \u202etxt.exe", "café_txt.exe"),
    ],
    ids=range(7),
)
def test_hostile_names_become_plain_ones(name, safe):
    assert safe_name(name) == safe


async def test_the_thread_learns_of_a_file_that_could_not_be_read(pipeline):
    await pipeline.start()
    await pipeline.say(attachments=attached("log.txt"))
    assert pipeline.chat.texts() == ["I could not read `log.txt`, and go on without.", "re: hello"]
    assert "could not be read" in pipeline.agent.calls[0].prompt


async def test_a_file_that_turns_out_too_large_gets_a_notice(pipeline):
    pipeline.chat.files = {"big": b"x" * 11}
    await pipeline.start(max_attachment=10)
    assert (
        pipeline.fate(await pipeline.say(thread="t", attachments=attached("big"))) == "over_limit"
    )
    assert pipeline.fate(await pipeline.say(thread="t")) == "answered"


async def test_only_plain_files_in_the_out_folder_are_sent(pipeline, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    await pipeline.start(max_attachment=10)
    await pipeline.say("slow")
    out = pipeline.agent.calls[0].turn.folder / "out"
    assert str(out) in pipeline.agent.calls[0].prompt
    (out / "report.txt").write_text("report")
    (out / "huge").write_text("x" * 11)
    (out / "soft").symlink_to(secret)
    (out / "hard").hardlink_to(secret)
    (out / "folder").mkdir()
    os.mkfifo(out / "pipe")
    await pipeline.end("Here.")
    assert [each.post.file for each in pipeline.chat.shown] == [
        None,
        File("report.txt", b"report"),
        None,
    ]
    assert pipeline.chat.texts()[-1].count("I did not send") == 5


async def test_an_out_folder_swapped_for_a_link_is_not_followed(pipeline, tmp_path):
    await pipeline.start()
    await pipeline.say("slow")
    out = pipeline.agent.calls[0].turn.folder / "out"
    out.rmdir()
    out.symlink_to(tmp_path)
    await pipeline.end("Here.")
    assert pipeline.chat.texts() == ["Here."]


async def test_a_refused_file_is_reported_and_the_answer_stands(pipeline):
    await pipeline.start()
    request = await pipeline.say("slow")
    (pipeline.agent.calls[0].turn.folder / "out" / "a.exe").write_text("x")
    pipeline.chat.faults["send"] += [None, Refused("not that type")]
    await pipeline.end("Here.")
    assert pipeline.chat.texts() == ["Here.", "The chat refused the file `a.exe`."]
    assert pipeline.fate(request) == "answered"


async def test_a_folder_that_cannot_be_made_fails_its_request_and_nothing_else(pipeline, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "1").write_text("in the way")
    await pipeline.start()
    assert [pipeline.fate(await pipeline.say(thread="t")) for _ in range(2)] == [
        "agent_failed",
        "answered",
    ]


async def test_a_turn_without_files_leaves_no_folder(pipeline, tmp_path):
    await pipeline.start()
    await pipeline.say()
    assert list((tmp_path / "files").iterdir()) == []
