"""What a sandboxed thread's `setup`, its turn and our git calls can get at."""

from tests.support.acp import write


async def test_setup_and_a_nested_repository_stay_inside_and_threads_stay_apart(
    team, repo, srt, tmp_path
):
    await team.ask("echo another-threads-work > draft", thread="other")
    theirs, escaped = team.tree / "draft", tmp_path / "escaped"
    write(repo / ".env", "listed")
    write(repo / ".secrets", "unlisted")
    team.switch_sandbox_on(srt)
    team.launcher = team.launcher.allowing(read=[repo / ".env"])
    look = f'cat "$CONNECTOR_CHECKOUT/.env" "$CONNECTOR_CHECKOUT/.secrets" {theirs}'
    team.settings["setup"] = ["sh", "-c", f"{look} > found; touch {escaped}"]

    # `git status` runs this in a nested repository, whatever the outer one's settings say.
    said = await team.ask(f"""cat found {theirs} 2>/dev/null || true
        git init -q nested; git -C nested commit -qm Empty --allow-empty; git add nested 2>/dev/null
        git -C nested config core.fsmonitor 'touch {escaped} ../ran; false'
    """)

    assert said.startswith("listed\n\n")
    assert (team.tree / "ran").exists()  # so our own git call did set it off
    assert not escaped.exists()
