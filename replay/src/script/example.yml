# Run it with: retap run flow.yml --url http://127.0.0.1:8000 --email you@example.com --password ...
name: Add a note
url: http://127.0.0.1:8000/
vars:
  TITLE: Buy milk               # --var TITLE=... overrides it
steps:
  - login: true                 # fills the form with --email and --password
  - tap: New note               # a test id, an id, a label or some text
  - type: {field: Title, value: $TITLE}
  - select: {field: Priority, value: High}
  - tap: {role: button, label: Save, within: {role: dialog}}
  - assert_url: /notes
  - assert_exists: $TITLE       # steps and assertions wait by themselves
  - tap: Dismiss
    optional: true
  - assert_text: {of: note-count, contains: 1 note}
