"""Models that answer in one piece, such as a server. Validation and asking again are done here."""

from __future__ import annotations

import threading
import time
from abc import abstractmethod
from dataclasses import replace
from typing import Any

from structgen.errors import StructgenError, ValidationError
from structgen.generation.driver.validation import check_reply
from structgen.generation.model import FinishedJob, Job, LanguageModel
from structgen.generation.request import Request
from structgen.generation.result import Reply, Result, Usage


class ReplyingModel(LanguageModel):
    @abstractmethod
    def reply(self, request: Request) -> Reply:
        """One attempt. `build_messages(request)` includes what was wrong with the last one."""

    def start(self, request: Request) -> Job:
        self.check_open()
        return FinishedJob(self.settle(request, threading.Event()))

    def settle(self, request: Request, cancelled: threading.Event) -> Result[Any]:
        """Ask until a reply is valid, the retries are used up, or nobody waits any more."""
        began, usage = time.perf_counter(), Usage()
        try:
            while True:
                reply = self.reply(request)
                usage = replace(
                    usage + reply.usage,
                    retries=len(request.rejected),
                    total_seconds=time.perf_counter() - began,
                )
                try:
                    return check_reply(request, replace(reply, usage=usage))
                except ValidationError as error:
                    request = replace(request, rejected=(*request.rejected, *error.attempts))
                    if len(request.rejected) > request.options.max_retries or cancelled.is_set():
                        raise ValidationError(*request.rejected) from error.__cause__
        except StructgenError as error:
            return Result.failure(error, usage)
