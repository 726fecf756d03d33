name: Swagger UI creates an author
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: Create authors
  - tap: { role: button, label: Try it out, within: &operation { id: operations-authors-create_authors } }
  - type: { field: { role: textbox, within: *operation }, value: '{"name": "Le Guin", "quantity": 7}' }
  - tap: { role: button, label: Execute, within: *operation }
  - assert_text: { of: { css: .live-responses-table, within: *operation }, contains: Le Guin }
