# The steps of ../playwright/swagger.mjs.
name: Swagger UI
url: http://127.0.0.1:8000/
steps:
  - type: { field: Filter by tag, value: books }
  - assert_absent: List authors
  - tap: List books
  - tap: { role: button, label: Try it out, within: &list { id: operations-books-list_books } }
  - tap: { role: button, label: Execute, within: *list }
  - assert_text: { of: &listed { css: .live-responses-table, within: *list }, contains: books 3 }
  - tap: Create books
  - tap: { role: button, label: Try it out, within: &create { id: operations-books-create_books } }
  - type: { field: { role: textbox, within: *create }, value: '{"name": "Dune", "quantity": 7}' }
  - tap: { role: button, label: Execute, within: *create }
  - assert_exists: { role: cell, label: "201", within: { css: .live-responses-table, within: *create } }
  - tap: { role: button, label: Execute, within: *list }
  - assert_text: { of: *listed, contains: Dune }
  - tap: { role: button, label: Clear, within: *list }
  - assert_absent: *listed
