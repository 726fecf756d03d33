name: marimo
url: http://127.0.0.1:8000/
timeoutMs: 30000
steps:
  - assert_exists: { role: heading, label: UI Elements }
  - press: { key: ArrowRight, target: { role: slider, index: 0 }, times: 2 }
  - assert_exists: "value: 3"
