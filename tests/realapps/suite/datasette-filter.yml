name: Datasette filters a table
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: { role: link, label: countries }
  - assert_exists: 249 rows
  - select: { field: { css: "select[name=_filter_column]" }, value: name }
  - select: { field: { css: "select[name=_filter_op]" }, value: contains }
  - type: { field: { css: "input[name=_filter_value]" }, value: land }
  - tap: Apply
  - assert_exists: rows where name contains "land"
  - tap: { role: link, label: FI }
  - assert_exists: Finland
