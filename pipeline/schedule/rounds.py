"""One round of a schedule: look, and run the pipeline if anything has changed."""

import os
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from datetime import datetime

from filelock import Timeout

from convpipe.components.errors import ConvpipeError, InputError, Refused
from convpipe.components.files import read_cache
from convpipe.components.terminal import progress
from convpipe.pipeline.cleanup import collect
from convpipe.pipeline.config import Config, load_config, parse_overrides
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.result import FINDINGS, StoredFindings
from convpipe.pipeline.runs import Run, newest_first
from convpipe.pipeline.schedule.changes import is_settled
from convpipe.pipeline.schedule.settling import wait_until_settled
from convpipe.pipeline.workspace import Busy, Workspace

HOOK_SECONDS = 600
STOPPING_SECONDS = 20


@dataclass(frozen=True)
class Round:
    target: str
    assignments: list[str]
    workspace: Workspace
    keep: int
    settle: float
    on_push: str | None
    on_failure: str | None
    stop: threading.Event = field(default_factory=threading.Event)

    def config(self) -> Config:
        """Read afresh each time, so that an edit counts as a change."""
        config = load_config(self.target, parse_overrides(self.assignments))
        if config.push.override:
            raise InputError("push.override would lift the gate for every round. Give it once, to `convpipe run`.")
        return config

    def play(self) -> int:
        """The exit status. No failure escapes, since the schedule must go on."""
        try:
            config = self.config()
            name = config.title
            with self.workspace:
                self.workspace.create()
            with self.workspace.lock(f"schedule-{name}", waits=False):
                return self._alone(config, name)
        except Timeout:
            log("The round before is still running, so this one is left out.")
            return 0
        except Exception as error:
            log(f"Failed: {error}", "red")
            self._hook(self.on_failure, status="failed", message=str(error))
            return error.exit_status if isinstance(error, ConvpipeError) else 1

    def _alone(self, config: Config, name: str) -> int:
        wait_until_settled(config.data.path, self.settle, self.stop)
        if self.stop.is_set():
            return 0
        last = self._latest(name)
        with self.workspace:
            planned = freeze(config, self.workspace, quiet=True, will_split=False)
            if is_settled(planned, self.workspace):
                log("Nothing changed.")
                return 0
        log("Running the pipeline.")
        status = self._run()
        if self.stop.is_set() and status not in (0, Refused.exit_status):
            return 0
        run = self._latest(name)
        self._announce(status, None if run is None or (last and run.id == last.id) else run, last)
        try:
            collect(self.workspace, self.keep, self.keep, planned.config)
        except Busy:
            log("Another run is using the workspace, so old runs are removed later.")
        return status

    def _run(self) -> int:
        """Run the pipeline in its own process, which frees its memory and can crash without ending the schedule."""
        options = [f"--workspace={self.workspace.root}", *(f"--set={one}" for one in self.assignments)]
        # -P: a file of the user's in this folder must not stand in for one of our modules.
        with subprocess.Popen([sys.executable, "-P", "-m", "convpipe", "run", *options, "--", self.target]) as child:
            while child.poll() is None:
                if self.stop.wait(0.2):
                    child.terminate()
                    try:
                        child.wait(STOPPING_SECONDS)
                    except subprocess.TimeoutExpired:
                        child.kill()
        return child.returncode if child.returncode >= 0 else 1

    def _announce(self, status: int, run: Run | None, last: Run | None) -> None:
        files = {"report": "report.html", "findings": FINDINGS}
        paths = {fact: run.folder(self.workspace) / name for fact, name in files.items()} if run else {}
        facts = {"run": run.id if run else ""} | {fact: str(path) for fact, path in paths.items() if path.exists()}
        findings = self._findings(run)
        if status:
            verb = "refused" if status == Refused.exit_status else "failed"
            log(f"The {'model was' if verb == 'refused' else 'run'} {verb}. What was in service stays.", "red")
            message = (run and run.message) or f"The run ended with exit status {status}."
            self._hook(self.on_failure, status=verb, message="\n".join([message, *findings]), **facts)
        elif run and run.stages[-1].status == "ran":
            log(message := f"Pushed {run.pushed}.")
            facts |= {"pushed": str(run.pushed), "message": "\n".join([message, *findings])}
            self._hook(self.on_push, status="pushed", **facts)
        elif set(findings) - set(self._findings(last)):
            log(message := "The model is the one in service, but the data has new findings.", "red")
            self._hook(self.on_failure, status="unchanged", message="\n".join([message, *findings]), **facts)

    def _findings(self, run: Run | None) -> list[str]:
        """One line each. Changes of the classes come first, since a long message is cut."""
        stored = read_cache(run.folder(self.workspace) / FINDINGS, StoredFindings) if run else None
        findings = sorted(stored.findings if stored else [], key=lambda finding: finding["kind"] != "class_change")
        return ["{kind}: {path}: {message}".format_map(finding) for finding in findings]

    def _hook(self, command: str | None, **facts: str) -> None:
        """The facts go by the environment, where no class or file name can become part of the command."""
        if not command:
            return
        variables = {f"CONVPIPE_{name.upper()}": value.replace("\0", "")[:10_000] for name, value in facts.items()}
        try:
            subprocess.run(command, shell=True, check=True, env=os.environ | variables, timeout=HOOK_SECONDS)
        except (subprocess.SubprocessError, OSError) as error:
            log(str(error), "red")

    def _latest(self, name: str) -> Run | None:
        return next((run for run in newest_first(self.workspace) if run.config.name == name), None)


def log(text: str, style: str | None = None) -> None:
    progress.say(f"{datetime.now():%Y-%m-%d %H:%M:%S} {text}", style)
