name: Optuna Dashboard lists trials
url: http://127.0.0.1:8000/dashboard
timeoutMs: 15000
steps:
  - type: { field: Search study, value: wide }
  - assert_absent: { role: link, label: baseline }
  - tap: { role: link, label: wide search }
  - tap: { role: link, label: Trials (List) }
  - assert_exists: 12 Trials
