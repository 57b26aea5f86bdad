from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline.stages import Stages


async def run(ledger: ThreadedLedger, stages: Stages, sources: Sources, settings: Settings) -> None:
    pass
