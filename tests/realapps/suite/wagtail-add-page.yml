name: Wagtail adds a draft
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: { css: "#id_password" }, value: correct-horse-42 }
  - tap: { role: button, label: Sign in }
  - assert_url: /admin/
  - tap: { role: link, label: Documents }
  - open: /admin/pages/add/home/homepage/3/
  - type: { field: { css: "#id_title" }, value: Draft $UNIQUE }
  - tap: { role: button, label: Save draft }
  - assert_exists: created
