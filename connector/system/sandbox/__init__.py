"""Confines a program with Anthropic's sandbox-runtime, `srt`. docs/security.md has the promises.

`policy` says what is allowed, `command` builds the command line, `running` starts and watches it,
and `probe` proves that it works on this machine. Programs are started through the `Launcher`.
"""
