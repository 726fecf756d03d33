"""Twenty short Flows as one suite, beside twenty commands."""

from harness import REPOSITORY, Bench
from table import Row

FLOWS = 20
FLOW = """steps:
  - type: {{field: Name, value: Flow {number}}}
  - tap: Save
  - assert_text: {{of: said, contains: saved}}
"""


def run(bench: Bench) -> None:
    folder = bench.new_folder()
    flows = [folder / f"flow-{number:02}.yml" for number in range(FLOWS)]
    for number, flow in enumerate(flows):
        flow.write_text(FLOW.format(number=number))
    with bench.static_site(REPOSITORY / "tests/fixtures/flows") as url:
        together, apart = bench.alternate(
            lambda: bench.milliseconds(bench.retap("run", folder, "--url", url, "--jobs", "2")),
            lambda: sum(bench.milliseconds(bench.retap("run", flow, "--url", url)) for flow in flows),
        )
    bench.report(Row(f"{FLOWS} Flows with --jobs 2", "ms", together, f"{FLOWS} run commands", apart, at_most=0.5))
