from connector.config.values import Section


class ScheduleSettings(Section):
    name: str
    cron: str
    timezone: str
    channel: str  # "chat:channel"; the prefix is optional when one chat is configured
    prompt: str
