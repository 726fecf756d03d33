name: Wagtail has no images yet
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: { css: "#id_password" }, value: correct-horse-42 }
  - tap: { role: button, label: Sign in }
  - tap: { role: link, label: Images }
  - tap: { role: link, label: Add an image }
  - assert_exists: Drag and drop images into this area
