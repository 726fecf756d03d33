name: Django filters users
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: Password, value: correct-horse-42 }
  - tap: Log in
  - tap: { role: link, label: Users }
  - assert_exists: { role: heading, label: Select user to change }
  - tap: { role: link, label: Finance }
  - assert_exists: 40 results
  - tap: { role: link, label: user001 }
  - assert_exists: { role: heading, label: Change user }
