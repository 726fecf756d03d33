"""Scores a run: which planted faults it triggered, which of them its findings report, and which findings are left."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from planted.fault import Fault, InPage, Kind, OnRequest
from planted.proxy import is_aimed_at

ANNOUNCEMENT = "planted fault: "
NO_EFFECT = r"nothing|unresponsive|no (visible )?(effect|handler)|\bdead\b|unwired|not respond"
FAILURE = r"error|exception|fail|went wrong"
# Words for what a user would see. They are plain English, so that a new or renamed check needs no change here.
SYMPTOMS = {
    Kind.THROWS: r"exception|uncaught|TypeError",
    Kind.SERVER_ERROR: rf"\b50\d\b|{FAILURE}",
    Kind.MISSING_FILE: r"\b404\b|missing|not load|failed to (load|fetch)|broken",
    Kind.BROKEN_LINK: r"\b404\b|not found|broken",
    Kind.DEAD: NO_EFFECT,
    Kind.NO_ANSWER: r"never|no (answer|response)|not (answer|respond|load|finish)|unanswered|pending|\bhang|\bhung|"
    r"time[ds]? ?out|\bstall|stuck|failed to load",
    Kind.EMPTY: r"empty|blank|shows nothing|no content",
    Kind.RAW_TEXT: r"^(?!.*(exception|TypeError)).*"
    r"(undefined|\bNaN\b|\[object|template|translation|garbled|\braw\b|\{\{)",
    Kind.COVERED: r"\bcover|obscur|overlap|hidden (by|behind)|on top",
    Kind.CUT_OFF: r"cut.off|\bclip(ped|s)?\b|outside|off.?screen|out of (view|reach)",
    Kind.TRAP: rf"trap|(not|n't) (be )?(left|leave|close|dismiss)|no way (out|to)|stuck|{NO_EFFECT}",
    Kind.LOST_SAVE: r"lost|gone|not (saved|kept|stored|persist)|disappear",
    Kind.LOST_INPUT: r"\blos(t|es)|cleared|emptied|forg[eo]t|discard|wiped",
}


@dataclass(frozen=True)
class Finding:
    id: str
    summary: str
    is_advisory: bool
    #: What it says is wrong.
    claim: str
    #: The pages that it names, each as a path and query.
    pages: Sequence[str]
    #: The screen, and what was done there.
    circumstances: str
    step: int | None

    @staticmethod
    def parse(found: Mapping[str, Any]) -> "Finding":
        trigger = found.get("trigger") or {}
        pages = [path_and_query(url) for url in (found.get("url"), trigger.get("page")) if url]
        # A detail may say on which screens it was seen, and a screen's name may hold a planted word.
        detail = re.sub(r' on "[^"\n]*"$', "", found["detail"], flags=re.M)
        return Finding(
            id=found["id"],
            summary=f"{found['type']} ({found['authority']}) at {' '.join(pages[:1])}: {found['title']}",
            is_advisory=found["authority"] == "advisory",
            claim=" ".join([found["type"].replace("_", " "), found["title"], found.get("target") or "", detail]),
            pages=pages,
            circumstances=f"{found.get('screen') or ''} {trigger.get('action') or ''}",
            step=found.get("step"),
        )


@dataclass
class Run:
    """What scoring needs of a run's log."""

    findings: list[Finding]
    #: The names of the faults that were triggered.
    reached: set[str]
    #: By a fault's name, the steps in which it struck. A step that only examines the screen goes with the one before.
    steps: Mapping[str, Collection[int]]

    @staticmethod
    def parse(events: Sequence[Mapping[str, Any]], faults: Sequence[Fault], triggered: Collection[str]) -> "Run":
        """`triggered` has the faults that the proxy knows of. The others announce themselves in the log."""
        findings: list[Finding] = []
        reached, step = set(triggered), 0
        steps: defaultdict[str, set[int]] = defaultdict(set)
        for event in events:
            match event["kind"]:
                case "step":
                    if event["step"]["action"] == "assert_no_finding":
                        for struck in steps.values():
                            struck.update([event["index"]] if step in struck else [])
                    step = event["index"]
                case "console" if event["text"].startswith(ANNOUNCEMENT):
                    name = event["text"].removeprefix(ANNOUNCEMENT)
                    reached.add(name)
                    steps[name].add(step)
                case "request":
                    path = path_and_query(event["url"])
                    for fault in faults:
                        if isinstance(fault.plant, OnRequest) and is_aimed_at(fault.plant, event["method"], path):
                            steps[fault.name].add(step)
                case "findings":
                    findings = [Finding.parse(found) for found in event["findings"]]
        return Run(findings, reached, steps)


@dataclass
class Score:
    reached: list[Fault]
    #: By a fault's name, the findings that report it.
    reports: dict[str, list[Finding]]
    false: list[Finding]


def score(faults: Sequence[Fault], run: Run, unmodified: Collection[str] = ()) -> Score:
    """`unmodified` has the ids of the findings that the app gives with no fault planted. They count for nothing."""
    result = Score([fault for fault in faults if fault.name in run.reached], {}, [])
    for finding in run.findings:
        if finding.id in unmodified:
            continue
        alike = [fault for fault in result.reached if re.search(SYMPTOMS[fault.kind], finding.claim, re.I | re.S)]
        named = [fault for fault in alike if names(finding, fault)]
        coinciding = [fault for fault in alike if finding.step in run.steps.get(fault.name, ())]
        # A finding reports one fault at most.
        if candidates := [fault for fault in named if fault in coinciding] or named or coinciding:
            result.reports.setdefault(candidates[0].name, []).append(finding)
        else:
            result.false.append(finding)
    return result


def names(finding: Finding, fault: Fault) -> bool:
    """Whether the finding has the fault's subject, and is on the fault's page."""
    page = fault.plant.page if isinstance(fault.plant, InPage) else ""
    if page and not any(re.search(page, it) for it in finding.pages):
        return False
    return re.search(fault.subject, " ".join([finding.claim, finding.circumstances, *finding.pages]), re.I) is not None


def path_and_query(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()
