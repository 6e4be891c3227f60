"""A run that solves the job of an output folder, and that can be resumed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..common.errors import WorkerError
from ..model.job import Job
from . import attempts
from .delivery import check_room, deliver, finish_delivery, result_patterns
from .folder import has_job, job_folder, load_job
from .run import Order, Run


class Solve(Run):
    def __init__(
        self,
        order: Order,
        job: Job | None,
        resume: bool = False,
        options: Mapping[str, Any] | None = None,
        delivers: bool = True,
    ) -> None:
        """Without a `job`, the folder's own is solved. The caller must have claimed the folder.

        Unless it `delivers`, the result waits for the caller to add its scene and deliver both.
        """
        self.delivers = delivers
        self.folder, self.resume, self.options = job_folder(Path(order.out)), resume, options or {}
        super().__init__(replace(order, job=str(self.folder)), job)

    def prepare(self, job: Job | None, scratch: Path) -> Order | None:
        finish_delivery(out := self.folder.parent)
        attempts.check_folder(self.folder)
        if not (self.resume and attempts.Attempt.read(self.folder).solved):
            own = job or load_job(self.folder)
            own = replace(own, settings=own.settings.changed(self.order.overrides))
            check_room(out, result_patterns(own))
        attempt = self._attempt(job)
        if attempt.solved:
            return None
        attempts.progress_folder(self.folder).mkdir(exist_ok=True)
        return replace(self.order, overrides=attempt.overrides)

    def conclude(self) -> None:
        if self.delivers:
            deliver(self.folder.parent)

    def supervise(self, order: Order, scratch: Path) -> Any:
        try:
            answer = super().supervise(order, scratch)
        except WorkerError as error:
            progress = attempts.progress_folder(self.folder)
            with suppress(OSError):  # The disk may be what is wrong.
                (progress / "worker.log").write_text(self.log, encoding="utf-8")
            if not attempts.has_progress(self.folder):
                raise
            raise WorkerError(
                f'{error} The best maps so far are in "{progress}", and the run can be resumed.'
            ) from error
        attempts.finish(self.folder, answer["cut_short_at"])
        return answer

    def _attempt(self, job: Job | None) -> attempts.Attempt:
        if self.resume and has_job(self.folder):
            attempt = attempts.resume(self.folder, self.order.overrides, job)
            if attempt.solved or attempts.has_progress(self.folder):
                self.notes.append("The job is solved." if attempt.solved else "Resuming.")
            return attempt
        if job is None:
            return attempts.restart(self.folder, self.order.overrides)
        attempts.start(job, self.folder, self.options)
        return attempts.Attempt()
