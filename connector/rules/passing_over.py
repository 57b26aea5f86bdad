"""The rules by which a message in a thread of ours, which does not mention us, is left alone."""

from enum import StrEnum


class PassedOver(StrEnum):
    BEFORE_US = "before_us"  # it is older than the thread's first request
    FROM_BOT = "from_bot"
    NOT_ALLOWED = "not_allowed"
    TO_OTHER = "to_other"
    NO_FOLLOW_UPS = "no_follow_ups"  # its chat wants a mention every time
    NOT_ALONE = "not_alone"


# Anyone at all can bring these about, so only so many of each are recorded in a thread.
CAPPED = (PassedOver.BEFORE_US, PassedOver.FROM_BOT, PassedOver.NOT_ALLOWED)
CAP = 100
