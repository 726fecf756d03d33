name: Optuna Dashboard
url: http://127.0.0.1:8000/dashboard
timeoutMs: 15000
steps:
  - tap: { role: button, label: Create }
  - type: { field: Study name, value: pruned }
  - tap: { role: button, label: Create, within: { role: dialog } }
  - assert_exists: { role: link, label: 4. pruned }
  - type: { field: Search study, value: wide }
  - assert_absent: { role: link, label: baseline }
  - tap: { role: button, label: rename study }
  - type: { field: { role: textbox, within: { role: dialog } }, value: wide search again }
  - tap: { role: button, label: Rename, within: { role: dialog } }
  - tap: { role: link, label: wide search again }
  - assert_url: /dashboard/studies/5
  - tap: { role: link, label: Trials (List) }
  - assert_url: /dashboard/studies/5/trials
  - assert_exists: 12 Trials
  - reload: true
  - assert_exists: wide search again (id=5)
  - tap: Return to the top page
  - assert_exists: { role: link, label: 4. pruned }
