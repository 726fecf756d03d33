name: Wagtail
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: { css: "#id_password" }, value: correct-horse-42 }
  - tap: { role: button, label: Sign in }
  - open: /admin/pages/3/
  - tap: { role: link, label: About, exact: true }
  - wait: 3000 # the editor begins to watch for changes two seconds after it loads, and shows no sign of it
  - type: { field: { css: "#id_title" }, value: About us }
  - assert_exists: { text: Saved, exact: true } # by the autosave
  - reload: true
  - assert_exists: { role: link, label: About us }
  - tap: More actions
  - tap: { role: button, label: Publish, exact: true }
  - assert_exists: Page 'About us' has been published.
  - tap: More options for 'Contact'
  - tap: { role: link, label: Unpublish }
  - tap: Yes, unpublish it
  - assert_exists: Page 'Contact' unpublished.
teardown:
  - request: { method: GET, path: /contact/, status: 404 }
  - request: { method: GET, path: /contact-sales/, status: 200 }
