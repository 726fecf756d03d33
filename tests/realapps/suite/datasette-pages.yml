name: Datasette pages through a table
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: { role: link, label: countries }
  - assert_exists: Andorra
  - tap: { role: link, label: Next page }
  - assert_absent: Andorra
  - tap: { role: link, label: Next page }
  - assert_exists: Zimbabwe
