name: Django renames a user
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: Password, value: correct-horse-42 }
  - tap: Log in
  - tap: { role: link, label: Users }
  - assert_exists: { role: heading, label: Select user to change }
  - type: { field: Search, value: user042 }
  - press: Enter
  - assert_exists: 1 result
  - tap: { role: link, label: user042 }
  - type: { field: First name, value: Ada }
  - tap: Save
  - assert_exists: was changed successfully
