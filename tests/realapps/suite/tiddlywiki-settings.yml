name: TiddlyWiki opens its control panel
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: { role: button, label: control panel }
  - assert_exists: Information about this TiddlyWiki
  - tap: { role: tab, label: Plugins }
  - assert_exists: Get more plugins
