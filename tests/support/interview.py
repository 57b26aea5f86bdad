"""Someone who answers `connector init`'s questions."""

from connector.setup.interview import Interview


class Typist(Interview):
    """Answers in order. With no answers, it is a script."""

    def __init__(self, answers):
        super().__init__(at_terminal=bool(answers))
        self.answers = list(answers)
        self.screen = ""

    def say(self, text=""):
        self.screen += f"{text}\n"

    def _read(self, question, default, secret):
        answer = self.answers.pop(0) or default
        self.say(f"{question}: {'' if secret else answer}")
        return answer
