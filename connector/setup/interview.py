"""Questions for the operator. Without a terminal, each takes its default or names its flag."""

from collections.abc import Mapping

import typer

from connector.errors import UsageError
from connector.setup.report import printable


class Interview:
    def __init__(self, *, at_terminal: bool) -> None:
        self.at_terminal = at_terminal

    def say(self, text: str = "") -> None:
        typer.echo(text, err=True)

    def ask(
        self, question: str, flag: str, default: str | None = None, *, secret: bool = False
    ) -> str:
        if self.at_terminal:
            return self._read(question, default, secret)
        if default is None:
            raise UsageError(f"{question}: there is nobody to ask, so give it with {flag}.")
        return default

    def confirm(self, question: str, *, default: bool) -> bool:
        options = {"y": True, "yes": True, "n": False, "no": False}
        while True:
            answer = self.ask(f"{question} (y/n)", "", "y" if default else "n").lower()
            if answer in options:
                return options[answer]

    def choose(
        self, question: str, flag: str, options: Mapping[str, str], default: str | None = None
    ) -> str:
        """Offer a menu, and return the key that is typed or picked by number."""
        if not self.at_terminal:
            return self.ask(question, f"{flag} {'|'.join(options)}", default)
        self.say()
        width = max(map(len, options))
        for number, (key, about) in enumerate(options.items(), 1):
            self.say(f"  {number}. {printable(key):<{width}}  {printable(about)}")
        answers = {key.lower(): key for key in options}
        answers |= {str(number): key for number, key in enumerate(options, 1)}
        while (answer := self.ask(question, flag, default).lower()) not in answers:
            self.say(f"Type a number from 1 to {len(options)}.")
        return answers[answer]

    def _read(self, question: str, default: str | None, secret: bool) -> str:
        answer: str = typer.prompt(
            question, default, hide_input=secret, show_default=bool(default), err=True
        )
        return answer if secret else answer.strip()
