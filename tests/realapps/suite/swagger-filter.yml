name: Swagger UI filters by tag
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - assert_exists: List authors
  - type: { field: Filter by tag, value: stores }
  - assert_absent: List authors
  - tap: List stores
  - assert_exists: Try it out
