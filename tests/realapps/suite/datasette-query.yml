name: Datasette shows the SQL of a table
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: { role: link, label: countries }
  - tap: View and edit SQL
  - assert_exists: Custom SQL query
  - tap: Run SQL
  - assert_exists: Andorra
