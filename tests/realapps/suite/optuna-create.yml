name: Optuna Dashboard creates a study
url: http://127.0.0.1:8000/dashboard
timeoutMs: 15000
steps:
  - tap: { role: button, label: Create }
  - type: { field: Study name, value: study $UNIQUE }
  - tap: { role: button, label: Create, within: { role: dialog } }
  - assert_exists: { role: link, label: study $UNIQUE }
