# The steps of ../playwright/django.mjs.
name: Django admin
url: http://127.0.0.1:8000/admin/
steps:
  - type: { field: Username, value: qa@example.test }
  - type: { field: Password, value: correct-horse-42 }
  - tap: Log in
  - tap: { role: link, label: Groups }
  - tap: { role: link, label: Add group }
  - tap: Save
  - assert_exists: This field is required.
  - type: { field: Name, value: Reviewers }
  - tap: Save
  - assert_exists: was added successfully
  - tap: { role: link, label: Users }
  - assert_exists: { role: heading, label: Select user to change }
  - type: { field: Search, value: user042 }
  - press: Enter
  - assert_exists: 1 result
  - tap: { role: link, label: user042 }
  - type: { field: First name, value: Ada }
  - tap: Save
  - assert_exists: was changed successfully
  - assert_exists: { role: cell, label: Ada }
  - tap: Log out
  - assert_exists: { role: heading, label: Logged out }
