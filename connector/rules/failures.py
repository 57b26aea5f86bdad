"""Tells an agent's failures apart: those that its asker can mend, and a failure to start.

An agent's error may name a host, a path or an account. So none of it is quoted in a chat: it only
picks one of these sentences.
"""

import re

_MENDABLE = {
    r"image.{0,40}(too large|exceed|too big)": "an image was too large. Please send a smaller one",
    r"(could not|unable to) (process|resize) image|invalid image|unsupported image": (
        "an image could not be read. Please send it as a PNG or a JPEG"
    ),
    r"pdf.{0,40}password": "a PDF is protected by a password. Please send it without one",
    r"pdf.{0,40}(too large|too many pages|exceed)": "a PDF was too large. Please send a part of it",
    r"pdf.{0,40}(not valid|invalid)": "a PDF could not be read. Please send it in another form",
    r"(prompt|request|input).{0,10}too (long|large)|context window|context length": (
        "this is more than the model can take in. Please say `new`, and ask with less"
    ),
    r"issue with the selected model|model.{0,60}(not found|does not exist)": (
        "the model is not available. Say `model` to see the others"
    ),
    r"usage policy|content (policy|filter)|the model declined": (
        "the model declined this request. Please put it another way"
    ),
}
# A shell, such as the sandbox's, exits with 126 or 127 when it cannot run a program.
_UNSTARTED = r"the agent (could not be started|exited with code 12[67]\b|did not open a session)"


def did_not_start(detail: str) -> bool:
    return re.match(_UNSTARTED, detail) is not None


def mendable(detail: str) -> str | None:
    """Say what went wrong and what to do, if the error is one of those that we know."""
    return next((said for sign, said in _MENDABLE.items() if re.search(sign, detail, re.I)), None)
