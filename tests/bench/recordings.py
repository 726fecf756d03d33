"""The Flow and the exploration of each real app. `RETAP_APPS` picks some of the apps, with commas between them."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness import REALAPPS, VIEWPORT

REAL_APPS = os.environ.get("RETAP_APPS", "django,datasette,swagger,tiddlywiki,marimo,wagtail,optuna").split(",")
START_PAGES = {"wagtail": "/admin/", "optuna": "/dashboard"}
SIGNS_IN = ("django", "wagtail")
LOGIN = ("--email", "qa@example.test", "--password", "correct-horse-42")


def login(app: str) -> Sequence[str]:
    return LOGIN if app in SIGNS_IN else ()


def recording(app: str, kind: str, url: str) -> Sequence[str | Path]:
    """Returns the arguments that record the app's "Flow" or its "exploration"."""
    if kind == "Flow":
        return ["run", REALAPPS / f"flows/{app}.yml", "--url", url, "--viewport", VIEWPORT]
    start = url + START_PAGES.get(app, "")
    return ["explore", start, "--actions", "100", "--timeout", "900", *login(app), "--viewport", VIEWPORT]
