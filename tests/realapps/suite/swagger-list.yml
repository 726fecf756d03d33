name: Swagger UI lists books
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: List books
  - tap: { role: button, label: Try it out, within: &operation { id: operations-books-list_books } }
  - tap: { role: button, label: Execute, within: *operation }
  - assert_text: { of: { css: .live-responses-table, within: *operation }, contains: books 3 }
  - tap: { role: button, label: Clear, within: *operation }
  - assert_absent: { css: .live-responses-table }
