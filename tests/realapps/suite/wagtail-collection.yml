name: Wagtail adds a collection
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: { css: "#id_password" }, value: correct-horse-42 }
  - tap: { role: button, label: Sign in }
  - tap: { role: button, label: Settings }
  - tap: { role: link, label: Collections }
  - tap: { role: link, label: Add a collection }
  - type: { field: { css: "#id_name" }, value: Photos $UNIQUE }
  - tap: { role: button, label: Create }
  - assert_exists: created
