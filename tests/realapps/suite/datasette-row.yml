name: Datasette follows a foreign key
url: http://127.0.0.1:8000/world/countries/AD
timeoutMs: 15000
steps:
  - assert_exists: Andorra
  - tap: { role: link, label: 7 rows }
  - assert_exists: Canillo
  - tap: { role: link, label: AD-02 }
  - assert_exists: { role: heading, label: "subdivisions: AD-02" }
