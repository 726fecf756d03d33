name: TiddlyWiki lists its tools
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: { role: tab, label: Tools }
  - assert_exists: Open tag manager
  - tap: { role: tab, label: More }
  - assert_exists: { role: tab, label: Orphans }
