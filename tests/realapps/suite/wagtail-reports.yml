name: Wagtail shows its reports
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: { css: "#id_password" }, value: correct-horse-42 }
  - tap: { role: button, label: Sign in }
  - tap: { role: button, label: Reports }
  - tap: { role: link, label: Aging pages }
  - tap: { role: link, label: Pricing }
  - assert_value: { of: { css: "#id_title" }, equals: Pricing }
