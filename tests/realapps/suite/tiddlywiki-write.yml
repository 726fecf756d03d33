name: TiddlyWiki writes a note
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: { role: button, label: new tiddler }
  - type: { field: { css: input.tc-titlebar }, value: Note $UNIQUE }
  - type: { field: { role: textbox, within: { css: .tc-tiddler-edit-frame iframe } }, value: "Buy ''oat milk'' today" }
  - tap: Confirm changes to this tiddler
  - assert_exists: { css: strong, text: oat milk }
