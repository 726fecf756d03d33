"""Shrinking a 150-action run whose failure needs three steps."""

import random

from harness import Bench, BenchmarkFailed
from table import Row

BUTTONS = [f"Key {number}" for number in range(30)]
NEEDED = {20: "Arm", 75: "Load", 130: "Fire"}
SCRIPT = """let stage = 0;
function press(name) {
  pressed.textContent += ".";
  if (name === ["Arm", "Load", "Fire"][stage] && ++stage === 3) state.textContent = "jammed";
}"""


def run(bench: Bench) -> None:
    site = bench.new_folder()
    buttons = "".join(f"<button onclick=\"press('{name}')\">{name}</button>" for name in [*BUTTONS, *NEEDED.values()])
    page = f"<h1>Machine</h1>{buttons}<p id=state>running</p><p id=pressed></p><script>{SCRIPT}</script>"
    (site / "index.html").write_text(page)
    choices = random.Random(1)
    taps = "".join(f"  - tap: {NEEDED.get(step) or choices.choice(BUTTONS)}\n" for step in range(150))
    with bench.static_site(site) as url:
        check = "  - assert_text: {of: state, contains: running, timeoutMs: 500}\n"
        (bench.folder / "long.yml").write_text(f"url: {url}\nsteps:\n{taps}{check}")
        bench.json("run", "long.yml", exits=(1,))
        shrink = bench.retap("shrink", "latest", "--out", "short.yml")
        seconds = [bench.milliseconds(shrink) / 1000 for _ in range(bench.rounds)]
    if (bench.folder / "short.yml").read_text().count("- tap:") != len(NEEDED):
        raise BenchmarkFailed("the Flow does not have exactly the three steps")
    bench.report(Row("150 steps to 3", "s", seconds, at_most=60))
