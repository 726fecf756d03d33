name: Django refuses a wrong password
url: http://127.0.0.1:8000/admin/
timeoutMs: 15000
steps:
  - type: { field: Username, value: nobody@example.test }
  - type: { field: Password, value: correct-horse-42 }
  - tap: Log in
  - assert_exists: Please enter the correct username and password
