name: Django adds a redirect
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: Password, value: correct-horse-42 }
  - tap: Log in
  - open: /admin/redirects/redirect/add/
  - tap: { role: radio, label: example.com }
  - type: { field: Redirect from, value: /old/$UNIQUE/ }
  - type: { field: Redirect to, value: /admin/ }
  - tap: Save
  - assert_exists: was added successfully
