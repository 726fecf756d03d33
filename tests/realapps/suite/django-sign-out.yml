name: Django signs in and out
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: Password, value: correct-horse-42 }
  - tap: Log in
  - assert_exists: { role: heading, label: Site administration }
  - tap: Log out
  - assert_exists: { role: heading, label: Logged out }
