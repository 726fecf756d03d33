name: Django adds a group
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: Password, value: correct-horse-42 }
  - tap: Log in
  - tap: { role: link, label: Groups }
  - tap: { role: link, label: Add group }
  - tap: Save
  - assert_exists: This field is required.
  - type: { field: Name, value: Group $UNIQUE }
  - tap: Save
  - assert_exists: was added successfully
