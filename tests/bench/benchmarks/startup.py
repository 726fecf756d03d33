"""Starting up."""

from harness import VIEWPORT, Bench
from table import Row


def run(bench: Bench) -> None:
    [version] = bench.alternate(lambda: bench.milliseconds(bench.retap("--version")), rounds=bench.rounds * 10)
    bench.report(Row("`retap --version`", "ms", version, at_most=10))

    with bench.real_app("django") as url:
        look, peer = bench.retap("look", url, "--tree", "--viewport", VIEWPORT), bench.playwright("look", url)
        # The app's first answer is slow, and neither contender should pay for it.
        bench.output(look)
        ours, theirs = bench.alternate(lambda: bench.milliseconds(look), lambda: bench.milliseconds(peer))
    work = "`look URL` on Django's login page, cold"
    bench.report(Row(work, "ms", ours, "Playwright: launch, open, snapshot, screenshot", theirs, at_most=0.6))
